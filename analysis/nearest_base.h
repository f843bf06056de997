#pragma once

// Finds which of many measurements of one setting is most like another, without looking at each.

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace nightbench {

// How a point was measured. Each value is a number that stands for a text, and 0 if it is not known.
struct Measured {
  // In the order in which they count.
  enum Aspect : uint8_t { checkpoint, sweep, environment, code_commit, commit_parameter, aspect_count };
  using Values = std::array<uint32_t, aspect_count>;

  // Whether the two have the same known value. For `sweep`, whether they have any in common.
  bool shares(const Measured& other, Aspect aspect) const;

  Values values{};               // that of `sweep` is unused
  std::vector<uint32_t> sweeps;  // of its ok trials, sorted
  int64_t position = 0;
};

class NearestBase {
 public:
  // `members` index `all`, which must outlive this object.
  NearestBase(const std::vector<Measured>& all, std::vector<uint32_t> members)
      : all_(&all), members_(std::move(members)) {}

  // Prefers the members that share the first aspect with the candidate, among those the ones that share the
  // next, and so on. Returns the newest of what is left.
  uint32_t nearest_to(const Measured& candidate);

 private:
  using Aspects = std::array<bool, Measured::aspect_count>;
  std::optional<uint32_t> newest_sharing(const Measured& candidate, const Aspects& aspects);

  const std::vector<Measured>* all_;
  std::vector<uint32_t> members_;
  // For each set of aspects that was asked about, the newest member with each combination of their values.
  std::map<Aspects, std::map<Measured::Values, uint32_t>> newest_;
};

}  // namespace nightbench
