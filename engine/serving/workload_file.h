#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fields.h"
#include "base/files.h"
#include "core/serving/request_row.h"

namespace nightbench {

inline constexpr size_t kMaxWorkloadBytes = size_t{1} << 30;

struct ChatMessage {
  std::string role;
  std::string content;
  NIGHTBENCH_FIELDS(role, content)
};

// One request of a conversation.
struct Turn {
  std::vector<ChatMessage> messages;  // that it adds to those before, and to the server's replies
  std::optional<size_t> max_tokens{};
};

// A request of a Mooncake trace. Equal leading blocks are a prefix in common.
struct TracedRequest {
  static constexpr size_t kBlockTokens = 512;
  Seconds time = 0;
  size_t prompt_tokens = 0;
  std::vector<int64_t> blocks{};
};

struct Conversation {
  std::vector<Turn> turns;                // never empty
  std::optional<TracedRequest> traced{};  // then its one turn has no messages yet
};

struct WorkloadFile {
  std::vector<Conversation> conversations;  // never empty; a trace's are in order of time, from 0
  bool is_trace = false;
  bool is_chat = false;  // some have roles or several turns
  bool was_cut = false;  // it has more than kMaxRequests entries, and these are the first
};

struct WorkloadChoice {
  size_t sample = 10'000;  // how many of ShareGPT's conversations are drawn, in a seeded order
  uint64_t seed = 0;
  size_t max_conversation_len = kMaxTokens;  // ShareGPT's turns past this many tokens are left out
};

// Reads ShareGPT, a Mooncake trace, or JSON Lines: see docs/serving.md#workloads. Throws an input error that
// names `file` and the line.
WorkloadFile parse_workload(std::string_view bytes, const std::string& file,
                            const WorkloadChoice& choice = {});
WorkloadFile read_workload(const Path& file, const WorkloadChoice& choice = {});

}  // namespace nightbench
