#pragma once

#include <string>
#include <vector>

#include "core/serving/presets.h"
#include "engine/serving/workload_file.h"

namespace nightbench {

// How requests are put to one server.
struct Dialect {
  Api api = Api::completions;  // never `automatic`
  std::string model;
  std::string full_length{};  // see ServerPreset

  std::string path() const { return api == Api::chat ? "/v1/chat/completions" : "/v1/completions"; }
  // A greedy, streamed request that asks for usage. For the completions API the messages are joined, a line
  // each.
  std::string body(const std::vector<ChatMessage>& messages, size_t max_tokens) const;
};

}  // namespace nightbench
