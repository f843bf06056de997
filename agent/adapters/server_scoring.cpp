#include "agent/adapters/server_scoring.h"

#include <algorithm>

#include "base/json.h"
#include "base/quick_json.h"
#include "engine/quality/score_sheet.h"

namespace nightbench {
namespace {

using Logprobs = std::map<int32_t, double>;  // by token

// JSON has no minus infinity, so servers write null.
double logprob_in(const Json& number) { return number.is_null() ? -HUGE_VAL : number.get<double>(); }

Prediction prediction_from(Logprobs top, std::optional<double> of_drawn, double of_next) {
  if (top.empty()) throw unsupported_error("the server gave no log-probabilities");
  const int32_t likeliest = std::ranges::max_element(top, {}, &Logprobs::value_type::second)->first;
  return {likeliest, [told = std::move(top)](int32_t token) { return lookup(told, token); }, of_drawn,
          of_next};
}

class ServerScorer {
 public:
  ServerScorer(const EngineSite& site, const Endpoint& endpoint, std::string model, const QualityOrder& order)
      : site_(site),
        endpoint_(endpoint),
        model_(std::move(model)),
        reference_(read_distributions(order.distributions.value())),
        sheet_(reference_, order) {}

  QualityScore score(LogprobApi api) {
    if (api == LogprobApi::n_probs) meet_llama_server();
    for (size_t window = 0; window < reference_.windows.size() && !sheet_.repeats_earlier(); ++window)
      api == LogprobApi::n_probs ? add_by_position(window) : add_whole(window, api);
    return sheet_.score();
  }

 private:
  static constexpr size_t kTopOfPrompt = 20;  // the most that vLLM gives by default

  HttpAnswer exchange(const std::string& path, const std::optional<Json>& body) const {
    constexpr size_t kWholeVocabularyBytes = size_t{64} << 20;
    if (steady_now() > deadline_) throw environment_error("scoring took longer than its timeout");
    HttpAnswer answer =
        endpoint_.ask(path, deadline_ - steady_now(), site_.cancel,
                      body ? std::optional(canonical_json(*body)) : std::nullopt, kWholeVocabularyBytes);
    if (site_.cancel.raised()) throw Stopped();
    return answer;
  }

  Json ask(const std::string& path, const std::optional<Json>& body = {}) const {
    const HttpAnswer answer = exchange(path, body);
    if (!answer.is_ok()) throw environment_error("the server answered {} with {}", path, answer.describe());
    return parse_json_quickly(answer.body).value_or(Json());
  }

  // vLLM and SGLang tell of every position of a prompt: the likeliest tokens, and the prompt's own.
  void add_whole(size_t index, LogprobApi api) {
    const ReferenceWindow& window = reference_.windows[index];
    const bool is_vllm = api == LogprobApi::prompt_logprobs;
    const Json answer = is_vllm ? ask("/v1/completions", Json{{"model", model_},
                                                              {"prompt", window.tokens},
                                                              {"max_tokens", 1},
                                                              {"add_special_tokens", false},
                                                              {"prompt_logprobs", kTopOfPrompt}})
                                      .at("choices")
                                      .at(0)
                                      .at("prompt_logprobs")
                                : ask("/generate", Json{{"input_ids", window.tokens},
                                                        {"sampling_params", {{"max_new_tokens", 1}}},
                                                        {"return_logprob", true},
                                                        {"logprob_start_len", 0},
                                                        {"top_logprobs_num", kTopOfPrompt}})
                                      .at("meta_info");
    if ((is_vllm ? answer : answer.at("input_token_logprobs")).size() != window.tokens.size())
      throw unsupported_error("the server did not take the prompt's tokens as they are");
    for (size_t position = 0; position < window.positions.size(); ++position) {
      const size_t at = window.context() + position;
      Logprobs top;
      double of_next = 0;
      if (is_vllm) {
        for (const auto& [token, entry] : answer.at(at).items()) {
          if (entry.at("rank").get<size_t>() <= kTopOfPrompt)
            top[decoded<int32_t>(parse_json(token))] = logprob_in(entry.at("logprob"));
        }
        of_next = logprob_in(answer.at(at).at(std::to_string(window.tokens[at])).at("logprob"));
      } else {
        for (const Json& entry : answer.at("input_top_logprobs").at(at))
          top[entry.at(1).get<int32_t>()] = logprob_in(entry.at(0));
        of_next = logprob_in(answer.at("input_token_logprobs").at(at).at(0));
      }
      sheet_.add(index, position,
                 prediction_from(std::move(top),
                                 reference_.is_of_text ? std::nullopt : std::optional(of_next), of_next));
    }
  }

  void meet_llama_server() {
    const auto vocabulary = ask("/v1/models").at("data").at(0).at("meta").at("n_vocab").get<size_t>();
    if (vocabulary != reference_.vocabulary)
      throw unsupported_error("its vocabulary has {} tokens, and the reference's {}", vocabulary,
                              reference_.vocabulary);
    letter_ = ask("/tokenize", Json{{"content", "a"}}).at("tokens").at(0).get<int32_t>();
  }

  // llama-server tells only of the token after its prompt. The bias decides which token it reports on beside
  // the likeliest, and leaves the probabilities alone.
  static Json completion(const std::vector<int32_t>& prompt, size_t top, int32_t forced) {
    return {{"prompt", prompt},
            {"n_predict", 1},
            {"n_probs", top},
            {"temperature", 0},
            {"cache_prompt", true},
            {"logit_bias", Json::array({Json::array({forced, 1000})})},
            {"response_fields", {"completion_probabilities"}}};
  }

  Logprobs top_after(const std::vector<int32_t>& prompt, size_t count) const {
    const Json answer = ask("/completion", completion(prompt, count, letter_));
    Logprobs top;
    for (const Json& entry : answer.at("completion_probabilities").at(0).at("top_logprobs"))
      top[entry.at("id").get<int32_t>()] = logprob_in(entry.at("logprob"));
    return top;
  }

  double logprob_after(const std::vector<int32_t>& prompt, int32_t token) const {
    const Json forced =
        parse_json_quickly(exchange("/completion", completion(prompt, 1, token)).body).value_or(Json());
    if (const Json::json_pointer id("/completion_probabilities/0/id");
        forced.contains(id) && forced.at(id) == token)
      return logprob_in(forced.at(id.parent_pointer()).at("logprob"));
    // It reports on no token that is only a part of a character.
    for (const size_t count : {size_t{8192}, reference_.vocabulary}) {
      if (const auto found = lookup(top_after(prompt, count), token)) return *found;
    }
    throw unsupported_error("the server does not tell the probability of token {}", token);
  }

  void add_by_position(size_t index) {
    constexpr size_t kTopOfCompletion = 512;
    const ReferenceWindow& window = reference_.windows[index];
    const std::span context = std::span(window.tokens).first(window.context());
    std::vector<int32_t> prompt(context.begin(), context.end());
    for (size_t position = 0; position < window.positions.size() && !sheet_.repeats_earlier(); ++position) {
      Logprobs top = top_after(prompt, kTopOfCompletion);
      const auto logprob = [&](int32_t token) {
        return top.contains(token) ? top.at(token) : logprob_after(prompt, token);
      };
      const int32_t next = window.tokens[prompt.size()];
      const int32_t drawn = window.positions[position].drawn;
      const double of_next = logprob(next);
      const double of_drawn = drawn == next ? of_next : logprob(drawn);
      sheet_.add(index, position, prediction_from(std::move(top), of_drawn, of_next));
      prompt.push_back(next);
    }
  }

  const EngineSite& site_;
  const Endpoint& endpoint_;
  std::string model_;
  ReferenceDistributions reference_;
  ScoreSheet sheet_;
  Seconds deadline_ = steady_now() + site_.timeout;
  int32_t letter_ = 0;  // a token that is a whole character
};

}  // namespace

QualityScore score_server(const EngineSite& site, const Endpoint& endpoint, LogprobApi api,
                          const std::string& model, const QualityOrder& order) try {
  return ServerScorer(site, endpoint, model, order).score(api);
} catch (const Json::exception& error) {
  throw unsupported_error("the server's answer lacks the log-probabilities that were asked for ({})",
                          shorten(error.what(), 120));
}

}  // namespace nightbench
