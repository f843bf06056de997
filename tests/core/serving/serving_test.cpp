#include "core/metrics.h"
#include "core/serving/request_metrics.h"
#include "core/serving/server_address.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {
namespace {

Result served(Params params, const std::vector<RequestRow>& requests, std::optional<double> joules = {}) {
  params.insert({{"engine", "server"}, {"url", "http://a"}});
  Result result{.status = Status::ok, .params = with_defaults(params)};
  add_requests(result, {requests, {0.01, 0.03}, joules});
  return result;
}

std::string serving_sweep(const std::string& params, const std::string& more = "") {
  return fmt::format("params: {{engine: server, {}}}\n{}", params, more);
}

}  // namespace

TEST(ServingMetrics, CoverCompletedRequestsOverTheMeasuredWindow) {
  const RequestRow quick{.due = 0,
                         .ttft = 0.1,
                         .tpot = 0.01,
                         .e2el = 1,
                         .chunks = 9,
                         .prompt_tokens = 30,
                         .output_tokens = 10,
                         .cached_tokens = 15};
  RequestRow slow = quick;
  slow.due = 2, slow.ttft = 0.9, slow.e2el = 2, slow.cached_tokens = 0;
  RequestRow warmup = slow;
  warmup.warmup = true, warmup.e2el = 50;
  RequestRow failed = quick;
  failed.error = "HTTP 429";
  const Result result = served({{"slo", "ttft <= 500ms"}, {"max_error_rate", "50%"}},
                               {warmup, quick, failed, slow, failed}, 40);
  EXPECT_EQ(result.status, Status::ok);
  for (const auto& [metric, value] : std::map<std::string, double>{{"ttft", 0.5},
                                                                   {"itl", 0.02},
                                                                   {"request_throughput", 0.5},
                                                                   {"output_throughput", 5},
                                                                   {"total_token_throughput", 20},
                                                                   {"error_rate", 0.5},
                                                                   {"slo_attainment", 0.25},
                                                                   {"goodput", 0.25},
                                                                   {"cached_share", 0.25},
                                                                   {"serving.efficiency", 0.5},
                                                                   {"e2el.p90", 1.9}})
    EXPECT_DOUBLE_EQ(trial_value(result, metric).value_or(-1), value) << metric;
  EXPECT_EQ(result.better.at("error_rate"), Better::lower);
  EXPECT_EQ(served({}, {quick, failed}).error, "1 of 2 requests failed; most often: HTTP 429");
}

TEST(ServingMetrics, WhatNeedsACountThatTheServerDidNotGiveIsAbsent) {
  const RequestRow uncounted{.ttft = 0.1, .e2el = 1, .chunks = 9};
  const Result result = served({{"slo", "ttft <= 1s and tpot <= 50ms"}}, {uncounted});
  for (const char* metric :
       {"tpot", "output_throughput", "total_token_throughput", "slo_attainment", "goodput", "cached_share"})
    EXPECT_FALSE(result.metrics.contains(metric)) << metric;
  EXPECT_EQ(trial_value(served({{"slo", "ttft <= 1s"}}, {uncounted}), "slo_attainment"), 1);
  const RequestRow all_at_once{.ttft = 1, .e2el = 1, .chunks = 1, .output_tokens = 32};
  EXPECT_FALSE(served({{"slo", "tpot <= 1us"}}, {all_at_once}).metrics.contains("slo_attainment"));
}

TEST(ServerAddresses, AreTakenWithOrWithoutARoute) {
  for (const char* url : {"http://u:p@Host:80/x", "http://u:p@Host:80/x/", "http://u:p@Host:80/x/v1/",
                          " http://u:p@Host:80/x/v1/chat/completions"}) {
    EXPECT_EQ(ServerAddress::parse(url).value().root, "http://u:p@Host:80/x");
    EXPECT_EQ(ServerAddress::parse(url).value().host, "host:80");
  }
  EXPECT_EQ(ServerAddress::parse("https://chat").value().root, "https://chat");
  for (const char* url : {"https://127.0.0.1", "http://[::1]:443", "http://LocalHost:443"})
    EXPECT_EQ(ServerAddress::parse(url).value().host, "localhost:443");
  for (const char* url : {"host:80", "file:///etc/passwd", "http://", "http://a?b"})
    EXPECT_FALSE(ServerAddress::parse(url)) << url;
}

TEST(ServingSweeps, SpellingsAndParametersThatDoNotApplyMakeNoNewPoint) {
  const auto id = [](const std::string& params) {
    return plan_from(serving_sweep("model: m, " + params))->id(0);
  };
  EXPECT_EQ(id("server: vllm, duration: 1m, slo_share: 95%, slo: ttft < 1s"),
            id("server: vLLM, duration: 60, slo_share: 0.95, slo: ttft < 1s"));
  EXPECT_EQ(id("server: vllm"),
            id("server: vllm, concurrency: 1, arrivals: gamma, batch: 8, threads: 2, api: auto"));
  EXPECT_NE(id("server: vllm"), id("server: vllm, precision: fp32"));
  EXPECT_EQ(
      plan_from(
          serving_sweep(
              "server: vllm, model: m",
              "matrix: {server.max-num-seqs: [1, 2, 3], seed: [1]}\nwhere: server.max-num-seqs-seed > 1"))
          ->size(),
      1);
  EXPECT_NE(id("server: llama.cpp"), id("server: llama.cpp, threads: 2"));
  EXPECT_EQ(
      plan_from(
          serving_sweep("url: 'http://a'",
                        "matrix: {duration: [10s, 1m, 2m]}\nexclude: {duration: 1m}\nwhere: duration > 30s"))
          ->size(),
      1);
  EXPECT_EQ(plan_from(serving_sweep("url: 'http://a', slo: ttft < 1s",
                                    "matrix: {request_rate: [1, 5, max]}\nwhere: not request_rate > 2"))
                ->size(),
            2);
  // Under a command the same names stay free.
  EXPECT_EQ(param(plan_from("params: {engine: command, command: [a], duration: 1m}")->params(0), "duration"),
            Value("1m"));
}

TEST(ServingSweeps, MistakesAreRefusedWithTheirCause) {
  for (const auto& [params, cause] : std::vector<std::pair<std::string, std::string>>{
           {"model: m", "needs a server"},
           {"server: vlm, model: m", "did you mean 'vllm'"},
           {"server: vllm", "vllm needs a model"},
           {"server: url", "needs a url"},
           {"url: localhost", "url must be an address"},
           {"command: [serve]", "{port}"},
           {"server: vllm, model: m, server.port: 80", "is set by nightbench"},
           {"url: 'http://a', request_rate: max", "needs an slo"},
           {"url: 'http://a', request_rate: 0", "max or a number above 0"},
           {"url: 'http://a', slo: tftt < 1s", "did you mean 'ttft'"},
           {"url: 'http://a', slo: ttft <= 500 and tpot <= 50ms", "write 500ms or 500s"},
           {"url: 'http://a', slo_share: 99, slo: ttft < 1s", "from 0 to 1"},
           {"url: 'http://a', requests: 8, concurrency: 9", "at least concurrency"},
           {"url: 'http://a', shared_prefix: 128", "shorter than the shortest prompt"},
           {"url: 'http://a', request_rate: 1000, duration: 1h", "up to 50000 requests"},
           {"url: 'http://a', request_rat: 1", "did you mean 'request_rate'"}})
    EXPECT_THAT(error_of([&, &own = params] { plan_from(serving_sweep(own)); }), HasSubstr(cause));
}

TEST(ServingSweeps, OnlyWhatCouldNameAProgramAFileOrAHostNeedsAnAgentThatAllowsCommands) {
  const auto needs_leave = [](const std::string& params) {
    return plan_from(serving_sweep("model: m, " + params))->runs_user_code(0);
  };
  EXPECT_FALSE(needs_leave(
      "server: llama.cpp, server.parallel: 4, request_rate: 2, slo: ttft < 1s, workload: w.jsonl"));
  for (const char* params : {"server: vllm, server.trust-remote-code: true", "server: vllm, program: x",
                             "url: 'http://a'", "command: [a, '{port}']", "server: vllm, env.A: 1"})
    EXPECT_TRUE(needs_leave(params)) << params;
}

}  // namespace nightbench
