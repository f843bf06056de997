#pragma once

// Lists a struct's members for base/json.h, each under its own name:
//
//   struct Commit {
//     std::string hash;
//     int64_t number = 0;
//     NIGHTBENCH_FIELDS(hash, number)
//   };
//
// So renaming such a member changes a stored or sent format. The macro defines fields(self, field), which
// calls field("hash", self.hash) for each member. If a key differs from its member's name, write that
// function out, and use NIGHTBENCH_EACH_FIELD in it for the other members.
#define NIGHTBENCH_FIELDS(...)                                                     \
  static void fields([[maybe_unused]] auto& self, [[maybe_unused]] auto&& field) { \
    NIGHTBENCH_EACH_FIELD(__VA_ARGS__);                                            \
  }

// The preprocessor has no loop. Each rescan of the text handles one more member, up to about 40.
#define NIGHTBENCH_EACH_FIELD(...) __VA_OPT__(NIGHTBENCH_RESCAN(NIGHTBENCH_FIRST_FIELD(__VA_ARGS__)))
#define NIGHTBENCH_FIRST_FIELD(first, ...) \
  field(#first, self.first) __VA_OPT__(; NIGHTBENCH_NEXT NIGHTBENCH_LATER(__VA_ARGS__))
#define NIGHTBENCH_NEXT() NIGHTBENCH_FIRST_FIELD
#define NIGHTBENCH_LATER ()
#define NIGHTBENCH_RESCAN(...) NIGHTBENCH_RESCAN_9(NIGHTBENCH_RESCAN_9(NIGHTBENCH_RESCAN_9(__VA_ARGS__)))
#define NIGHTBENCH_RESCAN_9(...) NIGHTBENCH_RESCAN_3(NIGHTBENCH_RESCAN_3(NIGHTBENCH_RESCAN_3(__VA_ARGS__)))
#define NIGHTBENCH_RESCAN_3(...) NIGHTBENCH_AS_IS(NIGHTBENCH_AS_IS(NIGHTBENCH_AS_IS(__VA_ARGS__)))
#define NIGHTBENCH_AS_IS(...) __VA_ARGS__
