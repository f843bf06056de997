#pragma once

#include "engine/load/generator.h"
#include "engine/load/prompts.h"

namespace nightbench {

// Small requests that find out, before any is measured, how to talk to a server.
class Handshake {
 public:
  Handshake(const Endpoint& endpoint, Transfers& transfers, const LoadLimits& limits)
      : endpoint_(endpoint), transfers_(transfers), limits_(limits) {}

  // Returns the first of the dialects that the server accepts. Throws if it accepts none.
  Dialect choose(const std::vector<Dialect>& dialects) const;
  // With /tokenize, prompts get only words that are one token. Then the server's usage counts, if it gives
  // any, say how many tokens a word is, and how many it adds. `prompt_len` bounds the prompts that this
  // sends.
  PromptScale measure_scale(const Dialect& dialect, bool may_tokenize, size_t prompt_len) const;

 private:
  RequestRow ask(const Dialect& dialect, const std::string& prompt) const;
  std::optional<size_t> count_tokens(const Dialect& dialect, const std::string& text) const;

  const Endpoint& endpoint_;
  Transfers& transfers_;
  const LoadLimits& limits_;
};

// Thrown when the load has to be given up.
struct GivenUp : std::exception {
  explicit GivenUp(StatusEvent why) : status(std::move(why)) {}
  StatusEvent status;
};

}  // namespace nightbench
