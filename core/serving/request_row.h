#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/clock.h"
#include "base/fields.h"

namespace nightbench {

inline constexpr size_t kMaxRequests = 50'000;   // that one job measures; it may have as many warm-ups
inline constexpr size_t kMaxTokens = 1'000'000;  // in one prompt, or one reply
inline constexpr size_t kMaxOpenRequests = 10'000;

// One request to a server: a row of the `requests` view. docs/serving.md defines the times. A "chunk" is one
// with content, reasoning or a tool call.
struct RequestRow {
  Seconds due = 0;  // from the start of the warm-up, or of the measured load
  Seconds lag = 0;  // from when the client could have sent it to when it did
  std::optional<Seconds> ttft{}, tpot{}, e2el{};
  std::optional<Seconds> max_itl{};  // its longest gap between chunks
  int64_t chunks = 0;
  std::optional<int64_t> prompt_tokens{}, output_tokens{}, cached_tokens{};  // as the server counts them
  int64_t max_tokens = 0;                                                    // that it asked for
  int64_t conversation = 0, turn = 0;                                        // each from 0
  bool warmup = false;
  std::optional<int64_t> http_status{};
  std::optional<std::string> error{};  // none if it completed
  std::optional<bool> meets_slo{};
  std::optional<std::string> reply{};  // only with `keep_replies`

  NIGHTBENCH_FIELDS(due, lag, ttft, tpot, e2el, max_itl, chunks, prompt_tokens, output_tokens, cached_tokens,
                    max_tokens, conversation, turn, warmup, http_status, error, meets_slo, reply)
};

}  // namespace nightbench
