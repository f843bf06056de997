#include "engine/load/handshake.h"

#include <algorithm>

#include "base/json.h"
#include "base/quick_json.h"
#include "base/text.h"

namespace nightbench {
namespace {

constexpr const char* kShortPrompt = " time";

bool is_wrongly_put(const RequestRow& row) {
  return row.http_status == 400 || row.http_status == 404 || row.http_status == 405 || row.http_status == 422;
}

}  // namespace

// A server that fails now and then is still worth measuring.
RequestRow Handshake::ask(const Dialect& dialect, const std::string& prompt) const {
  constexpr int kTries = 3;
  const LoadSource source{dialect, [&](size_t /*index*/) { return Conversation{{{{{"user", prompt}}, 1}}}; }};
  for (int tries = 1;; ++tries) {
    const LoadRun run = generate_load(transfers_, {.requests = 1, .concurrency = 1}, source, limits_);
    if (run.given_up) throw GivenUp(*run.given_up);
    const RequestRow& row = run.requests.at(0);
    if (!row.error || is_wrongly_put(row) || tries == kTries) return row;
  }
}

Dialect Handshake::choose(const std::vector<Dialect>& dialects) const {
  std::string error;
  for (const Dialect& dialect : dialects) {
    const RequestRow row = ask(dialect, kShortPrompt);
    if (!row.error) return dialect;
    // That a route is missing says less than why another refused.
    if (error.empty() || row.http_status != 404) error = *row.error;
    if (!is_wrongly_put(row)) break;
  }
  throw environment_error("the server failed a first request: {}", error);
}

std::optional<size_t> Handshake::count_tokens(const Dialect& dialect, const std::string& text) const {
  // llama-server reads `content`, and vLLM and SGLang `prompt`.
  const Json request = {
      {"model", dialect.model}, {"content", text}, {"prompt", text}, {"add_special_tokens", false}};
  const HttpAnswer answer =
      endpoint_.ask("/tokenize", limits_.stall_timeout, Wakeup(), canonical_json(request));
  const Json json = parse_json_quickly(answer.body).value_or(Json());
  if (!answer.is_ok() || !json.contains("tokens") || !json.at("tokens").is_array()) return std::nullopt;
  return json.at("tokens").size();
}

PromptScale Handshake::measure_scale(const Dialect& dialect, bool may_tokenize, size_t prompt_len) const {
  constexpr size_t kFewestWords = 32;
  PromptScale scale;
  const auto first_alone = may_tokenize ? count_tokens(dialect, kShortPrompt) : std::nullopt;
  const auto are_single_tokens = [&](const std::vector<std::string>& words) {
    return count_tokens(dialect, kShortPrompt + (" " + join(words, " "))) ==
           first_alone.value_or(0) + words.size();
  };
  if (first_alone && !are_single_tokens(scale.words)) {
    std::vector<std::string> single = scale.words;
    std::erase_if(single, [&](const std::string& word) { return !are_single_tokens({word}); });
    if (single.size() >= kFewestWords) scale.words = single;
  }

  std::vector<std::string> sample = scale.words;
  sample.resize(std::clamp(prompt_len / 2, kFewestWords, sample.size()));
  const auto shorter = ask(dialect, kShortPrompt).prompt_tokens;
  const auto longer =
      shorter ? ask(dialect, kShortPrompt + (" " + join(sample, " "))).prompt_tokens : std::nullopt;
  if (!shorter || !longer || *longer <= *shorter) return scale;
  scale.tokens_a_word = static_cast<double>(*longer - *shorter) / static_cast<double>(sample.size());
  scale.overhead = static_cast<double>(*shorter - 1);
  // The mean is known only of the words that were counted.
  if (scale.tokens_a_word != 1) scale.words = sample;
  return scale;
}

}  // namespace nightbench
