#include "agent/adapters/server_scoring.h"

#include <httplib.h>

#include <numeric>

#include "base/json.h"
#include "tests/engine/quality/toy_model.h"
#include "tests/support/expect.h"

namespace nightbench {

// A toy model behind each server's API. Like llama-server, it reports on no forced token that is not a whole
// character, which here is an odd one.
class ServerScoring : public testing::Test {
 protected:
  ServerScoring() {
    const auto route = [&](const char* path, const std::function<Json(const Json&)>& answer) {
      server.Post(path, [answer](const httplib::Request& request, httplib::Response& response) {
        response.set_content(answer(parse_json(request.body)).dump(), "application/json");
      });
    };
    server.Get("/v1/models", [](const httplib::Request&, httplib::Response& response) {
      response.set_content(R"({"data": [{"meta": {"n_vocab": 600}}]})", "application/json");
    });
    route("/tokenize", [](const Json&) { return Json{{"tokens", {2}}}; });
    route("/completion", [&](const Json& body) { return llama_server(body); });
    route("/v1/completions", [&](const Json& body) { return vllm(body); });
    route("/generate", [&](const Json& body) { return sglang(body); });
    root = fmt::format("http://127.0.0.1:{}", server.bind_to_any_port("127.0.0.1"));
    thread = std::thread([&] { server.listen_after_bind(); });
    eventually([&] { return server.is_running(); });
  }
  void TearDown() override {
    server.stop();
    thread.join();
  }

  // Each token's log-probability, the likeliest first.
  std::vector<std::pair<double, size_t>> ranked(const Json& last) const {
    const std::vector<float> logits = model.logits(last.get<int32_t>());
    const Softmax softmax(logits);
    std::vector<std::pair<double, size_t>> all;
    for (size_t token = 0; token < logits.size(); ++token)
      all.emplace_back(softmax.log_probability(token), token);
    std::ranges::sort(all, std::greater{});
    return all;
  }

  Json llama_server(const Json& body) const {
    const Json& forced = body.at("logit_bias").at(0).at(0);
    if (forced.get<int>() % 2 == 1) return Json::object();
    Json entry = {{"id", forced}, {"top_logprobs", Json::array()}};
    for (const auto& [logprob, token] : ranked(body.at("prompt").back())) {
      if (token == forced) entry["logprob"] = logprob;
      if (entry["top_logprobs"].size() < body.at("n_probs"))
        entry["top_logprobs"].push_back({{"id", token}, {"logprob", logprob}});
    }
    return {{"completion_probabilities", Json::array({entry})}};
  }

  Json vllm(const Json& body) const {
    const Json& prompt = body.at("prompt");
    Json positions = Json::array({nullptr});
    for (size_t at = 1; at < prompt.size() && gives_logprobs; ++at) {
      Json& told = positions.emplace_back();
      for (size_t rank = 1; const auto& [logprob, token] : ranked(prompt[at - 1])) {
        if (rank <= body.at("prompt_logprobs") || token == prompt[at])
          told[std::to_string(token)] = {{"logprob", logprob}, {"rank", rank}};
        ++rank;
      }
    }
    return {
        {"choices", Json::array({gives_logprobs ? Json{{"prompt_logprobs", positions}} : Json::object()})}};
  }

  Json sglang(const Json& body) const {
    const Json& prompt = body.at("input_ids");
    Json own = Json::array({Json::array({nullptr, prompt[0], nullptr})}), tops = Json::array({nullptr});
    for (size_t at = 1; at < prompt.size(); ++at) {
      Json& top = tops.emplace_back(Json::array());
      for (const auto& [logprob, token] : ranked(prompt[at - 1])) {
        if (top.size() < body.at("top_logprobs_num")) top.push_back({logprob, token, nullptr});
        if (token == prompt[at]) own.push_back({logprob, token, nullptr});
      }
    }
    return {{"meta_info", {{"input_token_logprobs", own}, {"input_top_logprobs", tops}}}};
  }

  QualityScore score(LogprobApi api, const QualityOrder& order) const {
    const Wakeup never;
    return score_server({.cancel = never, .timeout = 600}, {root, std::nullopt}, api, "toy", order);
  }

  const ToyModel model{0.3};
  std::atomic<bool> gives_logprobs = true;
  httplib::Server server;
  std::string root;
  std::thread thread;
};

TEST_F(ServerScoring, ThePromptsLogprobsGiveTheDivergenceWithinItsStatedBound) {
  const QualityOrder order{ToyModel().score({}).distributions};
  const auto truth = model.true_figures(*order.distributions);
  for (const LogprobApi api : {LogprobApi::prompt_logprobs, LogprobApi::input_logprobs}) {
    const QualityScore found = score(api, order);
    EXPECT_NEAR(found.value(kQualityKl), truth.at(kQualityKl), 1.5 * found.kl_bound.value());
    EXPECT_LT(found.kl_bound.value(), 0.1 * truth.at(kQualityKl));
    EXPECT_NEAR(found.value(kQualityTop1), truth.at(kQualityTop1), 1e-4);
  }
}

TEST_F(ServerScoring, OnATextOnlyLlamaServerTellsEnoughForADivergence) {
  const QualityOrder order{ToyModel().score({.text = ToyModel::text(2, 48)}).distributions};
  const auto truth = model.true_figures(*order.distributions);
  const QualityScore whole = score(LogprobApi::n_probs, order),
                     partial = score(LogprobApi::prompt_logprobs, order);
  EXPECT_NEAR(whole.value(kQualityKl), truth.at(kQualityKl), 1.5 * whole.kl_bound.value());
  for (const QualityScore& found : {whole, partial})
    EXPECT_NEAR(found.value(kQualityPerplexity) / truth.at(kQualityPerplexity), 1, 1e-3);
  EXPECT_FALSE(partial.windows.contains(kQualityKl));
  EXPECT_THAT(partial.absent.value(), HasSubstr("too little"));
  gives_logprobs = false;
  EXPECT_THAT(error_of([&] { score(LogprobApi::prompt_logprobs, order); }),
              HasSubstr("lacks the log-probabilities"));
}

}  // namespace nightbench
