#include <algorithm>
#include <csignal>

#include "agent/adapters/server_startup.h"
#include "base/digest.h"
#include "base/json.h"
#include "checkpoints/hashing.h"
#include "core/metrics.h"
#include "engine/model/presets.h"
#include "tests/agent/running.h"
#include "tests/support/program.h"

namespace nightbench {

using testing::Each;
using testing::Field;
using testing::Ge;

// Jobs against tests/fakes/token_server.cpp. A time is held only to a lower bound, which no busy machine can
// break: ops/benchmarks/serving measures how exact they are.
class Serving : public Running {
 protected:
  Job serve(const std::string& options, Params params = {}) const {
    Value::List command = {(program_folder() / "token-server").native(),
                           "--port",
                           "{port}",
                           "--log",
                           "requests",
                           "--pids",
                           "pids"};
    for (const std::string& word : options.empty() ? std::vector<std::string>() : split(options, ' '))
      command.emplace_back(word);
    params.insert(
        {{"engine", "server"}, {"command", command}, {"requests", 8}, {"prompt_len", 40}, {"new_tokens", 4}});
    return {{}, with_defaults(canonical_params(params)), 60, folder.path(), std::nullopt};
  }

  Job with_workload(const std::string& text, const std::string& options, Params params = {}) const {
    const Path file = folder.path() / "w.jsonl";
    write_file(file, text);
    params["workload"] = "w.jsonl";
    Job job = serve(options, params);
    job.workload = {.path = file, .checkpoint = rehash_checkpoint(file)};
    return job;
  }

  Result measure(const Job& job) const {
    const Attempt attempt = run(job);
    EXPECT_EQ(attempt.result.status, Status::ok) << attempt.result.error.value_or("") << "\n" << attempt.log;
    return attempt.result;
  }

  static std::vector<double> samples(const Result& result, const std::string& metric) {
    return lookup(result.metrics, metric).value_or(Samples{}).measured();
  }
  std::vector<Json> bodies() const { return mapped(split(trim(read("requests")), '\n'), parse_json); }
  std::vector<std::string> processes() const { return split(trim(read("pids")), '\n'); }
};

TEST_F(Serving, ARequestIsTimedToItsFirstTokenAndByTheServersCounts) {
  const Result result = measure(serve("--ttft 200 --itl 30 --bundle 2 --startup 150",
                                      {{"api", "chat"}, {"concurrency", 4}, {"new_tokens", 6}}));
  EXPECT_THAT(samples(result, "ttft"), AllOf(testing::SizeIs(8), Each(Ge(0.2))));
  EXPECT_THAT(samples(result, "e2el"), Each(Ge(0.26)));
  EXPECT_THAT(samples(result, "itl"), testing::SizeIs(16));
  EXPECT_THAT(samples(result, "output_tokens"), Each(6));
  EXPECT_THAT(samples(result, "startup.latency"), ElementsAre(Ge(0.15)));
  EXPECT_THAT(samples(result, "peak_memory_bytes"), ElementsAre(Ge(1e6)));
  EXPECT_EQ(result.metrics.at("ttft").warmups.size(), 4);
  for (const RequestRow& row : result.requests)
    EXPECT_NEAR(row.tpot.value(), (*row.e2el - *row.ttft) / 5, 1e-6);
  EXPECT_EQ(result.code.libraries.at("custom"), "b7-test");
  EXPECT_THAT(result.setup.value().server.at("command"), HasSubstr("--port {port} --log requests"));
  EXPECT_FALSE(result.params.contains("batch"));
  EXPECT_THAT(result.requests, Each(Field(&RequestRow::reply, std::nullopt)));
  EXPECT_EQ(measure(serve("", {{"keep_replies", true}})).requests.back().reply, " word word word word");
}

TEST_F(Serving, AWaitUnderTheCapOnConcurrencyIsInTtft) {
  const Result result = measure(serve(
      "--ttft 100", {{"request_rate", 100}, {"arrivals", "constant"}, {"concurrency", 1}, {"warmup", 0}}));
  for (size_t at = 0; at < 8; ++at) {
    EXPECT_DOUBLE_EQ(result.requests.at(at).due, static_cast<double>(at) / 100);
    EXPECT_GE(result.requests[at].ttft, 0.1 + 0.09 * static_cast<double>(at));
  }
  EXPECT_LT(result.requests.back().lag, *result.requests.back().ttft - 0.6);
}

TEST_F(Serving, PromptsHaveTheirTrueLength) {
  for (const char* options : {"", "--long-words", "--chat-only --no-ignore-eos --no-tokenize"})
    EXPECT_THAT(samples(measure(serve(options)), "prompt_tokens"), AllOf(testing::SizeIs(8), Each(40)))
        << options;
  EXPECT_NEAR(
      trial_value(measure(serve("--long-words --no-tokenize", {{"prompt_len", 512}})), "prompt_tokens")
          .value(),
      512, 25);
  EXPECT_THAT(outcome(serve("--context 100", {{"prompt_len", 128}})),
              HasSubstr("failed: the server counted 100 tokens a prompt, and not 128"));
}

TEST_F(Serving, ThePrefixCacheHitsOnlyWhereThatWasAskedFor) {
  const Result shared = measure(serve("--cache", {{"shared_prefix", 20}}));
  EXPECT_NEAR(trial_value(shared, "cached_share").value(), 21.0 / 40, 0.03);
  EXPECT_FALSE(shared.flags.contains(Flag::cached));
  EXPECT_TRUE(measure(serve("--claim-cached")).flags.contains(Flag::cached));
}

TEST_F(Serving, JobsWithOneKeyShareAServerButNoPromptAndTheLastEndsItsWholeTree) {
  JobControl control(cancel);
  for (const bool goes_on : {true, true, false}) {
    Job job = serve("--cache --daemon");
    job.process_key = "k";
    job.process_goes_on = goes_on;
    const Attempt attempt = runner.run(job, 0, control).value();
    EXPECT_LT(trial_value(attempt.result, "cached_share").value(), 0.1);
    EXPECT_EQ(attempt.log.find("token server:") == std::string::npos, goes_on);
    EXPECT_THAT(processes(), AllOf(testing::SizeIs(2), Each(testing::ResultOf(process_exists, goes_on))));
  }
}

TEST_F(Serving, AJobWithAnotherKeyOrAfterACrashGetsANewServer) {
  JobControl control(cancel);
  for (const char* key : {"a", "b", "b"}) {
    Job job = serve("");
    job.process_key = key;
    job.process_goes_on = true;
    EXPECT_EQ(runner.run(job, 0, control).value().result.status, Status::ok);
    if (processes().size() != 2) continue;
    ::kill(std::stoi(processes().back()), SIGKILL);
    ASSERT_TRUE(dynamic_cast<ServerProcess&>(*control.handover->process).has_ended(100));
  }
  EXPECT_THAT(mapped(processes(), process_exists), ElementsAre(false, false, true));
}

TEST_F(Serving, ShortRepliesHaveTheirRealLengthAndMissingCountsAreAbsent) {
  const Result early = measure(serve("--stop-after 2"));
  EXPECT_THAT(samples(early, "output_tokens"), Each(2));
  EXPECT_TRUE(early.flags.contains(Flag::stopped_early));
  const Result uncounted = measure(serve("--no-usage"));
  for (const char* metric : {"output_tokens", "tpot", "output_throughput"})
    EXPECT_FALSE(uncounted.metrics.contains(metric)) << metric;
  EXPECT_THAT(samples(uncounted, "ttft"), testing::SizeIs(8));
}

TEST_F(Serving, BadRepliesAreErrorsAndFailTheJobAboveItsLimit) {
  for (const auto& [fault, cause] :
       std::map<std::string, std::string>{{"429", "HTTP 429"},
                                          {"error", "engine fell over"},
                                          {"garbage", "no JSON object"},
                                          {"cut", "ended before"},
                                          {"endless-line", "longer than 256 KiB"},
                                          {"endless-chunks", "far more chunks"}})
    EXPECT_THAT(outcome(serve("--every 4 --fault " + fault, {{"warmup", 0}})),
                AllOf(testing::StartsWith("failed: 2 of 8 requests failed"), HasSubstr(cause)));
  const Result tolerated = measure(
      serve("--every 4 --fault 429", {{"warmup", 0}, {"max_error_rate", 0.25}, {"slo", "ttft < 1h"}}));
  EXPECT_EQ(trial_value(tolerated, "error_rate"), 0.25);
  EXPECT_EQ(trial_value(tolerated, "slo_attainment"), 0.75);
  EXPECT_THAT(samples(tolerated, "ttft"), testing::SizeIs(6));
}

TEST_F(Serving, AServerThatCrashesHangsOrRunsOutOfMemoryGivesThatCauseAndItsLog) {
  const auto ending = [&](const std::string& options, Seconds timeout = 60) {
    Job job = serve(options + " --daemon", {{"stall_timeout", timeout == 60 ? 1 : 100}, {"warmup", 0}});
    job.timeout = timeout;
    const Attempt attempt = run(job);
    EXPECT_THAT(attempt.log, HasSubstr("token server:"));
    return name_of(attempt.result.status) + ": " + attempt.result.error.value_or("");
  };
  EXPECT_THAT(ending("--fault crash"), testing::StartsWith("failed: the server ended: killed by signal 9"));
  EXPECT_EQ(ending("--fault oom"),
            "oom: the server ended: exited with status 1: failed to allocate a buffer");
  EXPECT_EQ(ending("--fault oom-at-start"),
            "oom: the server ended: exited with status 1: CUDA error: out of memory");
  EXPECT_THAT(ending("--fault pings"), testing::StartsWith("timeout: the server sent no token for 1"));
  EXPECT_THAT(ending("--fault silent", 3), testing::StartsWith("timeout: the job's timeout came"));
  EXPECT_THAT(ending("--startup 1e9", 2),
              AllOf(testing::StartsWith("timeout: the server was not ready"), HasSubstr("503")));
  EXPECT_THAT(processes(), AllOf(testing::SizeIs(12), Each(testing::ResultOf(process_exists, false))));
}

TEST(ToolLogs, AdviceAboutMemoryIsNoLackOfIt) {
  EXPECT_FALSE(
      says_out_of_memory("lower it to avoid out of memory errors\nwarning: failed to allocate 9 MB\nfailed"));
  EXPECT_TRUE(says_out_of_memory(
      "WARNING: slow\ntorch.OutOfMemoryError: CUDA out of memory\nSee the root cause above."));
}

TEST_F(Serving, AConversationGoesOnWithTheServersOwnReplies) {
  const Result result = measure(with_workload(R"({"turns": ["one", "two"], "max_tokens": 2})", "--ttft 20",
                                              {{"requests", 3}, {"warmup", 0}}));
  EXPECT_THAT(mapped(result.requests, &RequestRow::turn), ElementsAre(0, 1, 0));
  EXPECT_GE(result.requests[1].due, result.requests[0].e2el);
  const std::vector<Json> sent = bodies();
  const Json& second = sent.at(sent.size() - 2).at("messages");
  ASSERT_EQ(second.size(), 3);
  EXPECT_THAT(second[0].at("content").get<std::string>(), testing::EndsWith("\none"));
  EXPECT_EQ(second[1], Json({{"role", "assistant"}, {"content", " word word"}}));
  EXPECT_NE(sent.back().at("messages")[0], second[0]);
  EXPECT_EQ(result.setup.value().files.at("workload"), sha256(read("w.jsonl")));
}

TEST_F(Serving, ATraceIsReplayedOnItsOwnClockWithItsPrefixes) {
  const Result result =
      measure(with_workload(R"({"timestamp": 100, "input_length": 700, "output_length": 2, "hash_ids": [1, 2]}
{"timestamp": 350, "input_length": 900, "output_length": 3, "hash_ids": [1, 3]}
{"timestamp": 400, "input_length": 600, "output_length": 5, "hash_ids": [4, 2]})",
                            "--cache"));
  std::vector<std::string> rows;
  for (const RequestRow& row : result.requests) {
    if (!row.warmup)
      rows.push_back(fmt::format("{} {} {} {}", row.due, *row.prompt_tokens, *row.output_tokens,
                                 *row.cached_tokens / 100));
  }
  EXPECT_THAT(rows, ElementsAre("0 700 2 0", "0.25 900 3 5", "0.3 600 5 0"));
}

TEST_F(Serving, TheWorkOfFilesAndTracesIsCheckedToo) {
  const std::string trace =
      R"({"timestamp": 0, "input_length": 900, "output_length": 9, "hash_ids": [1, 2]})";
  EXPECT_THAT(outcome(with_workload(trace, "--context 512")),
              HasSubstr("counted 512 tokens a prompt, and not 900"));
  EXPECT_THAT(measure(with_workload(trace, "--claim-cached --stop-after 2")).flags,
              testing::IsSupersetOf({Flag::cached, Flag::stopped_early}));
  const std::string text =
      to_json_text(Params{{"prompt", join(std::vector<std::string>(2000, "word"), " ")}});
  EXPECT_THAT(outcome(with_workload(text, "--context 100")), HasSubstr("is its context too short?"));
  EXPECT_TRUE(measure(with_workload(text, "--stop-after 2")).flags.contains(Flag::stopped_early));
}

TEST_F(Serving, AFewRequestsThatHangOrAreEmptyDoNotPassForServed) {
  const Result hung =
      measure(serve("--every 8 --fault silent",
                    {{"warmup", 0}, {"stall_timeout", 1}, {"max_error_rate", 0.2}, {"slo", "ttft < 1h"}}));
  EXPECT_EQ(trial_value(hung, "slo_attainment"), 0.875);
  EXPECT_THAT(hung.requests.back().error.value_or(""), testing::StartsWith("unfinished"));
  EXPECT_TRUE(measure(serve("--every 2 --fault empty --no-usage")).flags.contains(Flag::stopped_early));
}

TEST_F(Serving, TheTimeoutStartsWhereTheScheduleEnds) {
  Job job = serve("", {{"request_rate", 0.2}, {"arrivals", "constant"}, {"requests", 2}});
  job.timeout = 4.5;
  EXPECT_EQ(measure(job).requests.back().due, 5);
}

TEST_F(Serving, ARateAboveTheCapacityIsNotMetHoweverLooseTheSlo) {
  const Result result = measure(
      serve("--ttft 20 --slots 2", {{"request_rate", "max"}, {"slo", "ttft <= 1h"}, {"requests", 24}}));
  const double low = trial_value(result, "max_request_rate").value();
  const double high = trial_value(result, "max_request_rate.upper_bound").value();
  EXPECT_LE(high, 100);
  EXPECT_THAT(low, AllOf(Ge(0.95 * high), testing::Lt(high)));
  EXPECT_EQ(trial_value(measure(serve("--ttft 20", {{"request_rate", "max"}, {"slo", "ttft <= 10ms"}})),
                        "max_request_rate"),
            0);
  EXPECT_THAT(outcome(serve("--no-usage", {{"request_rate", "max"}, {"slo", "tpot <= 1s"}})),
              HasSubstr("cannot be judged"));
}

TEST_F(Serving, TheQueueAndTheCacheAreReadFromItsMetrics) {
  const Result result =
      measure(serve("--ttft 400 --slots 1", {{"concurrency", 4}, {"requests", 5}, {"warmup", 0}}));
  EXPECT_THAT(samples(result, "serving.queue_length"), AllOf(testing::Contains(Ge(1)), Each(testing::Le(3))));
  EXPECT_EQ(trial_value(result, "serving.cache_use"), 0.25);
}

TEST_F(Serving, AGeneratorThatCannotKeepUpIsFlagged) {
  const Result result = measure(serve("", {{"request_rate", 100'000},
                                           {"requests", 100},
                                           {"prompt_len", 20'000},
                                           {"concurrency", 1000},
                                           {"warmup", 0}}));
  EXPECT_TRUE(result.flags.contains(Flag::client_bound));
}

TEST_F(Serving, APresetMakesTheCommandAndOptionsBecomeFlags) {
  const auto recorded = [&](const char* server, Params params) {
    params.insert({{"engine", "server"}, {"server", server}, {"device", "cpu"}, {"threads", 3}});
    const EngineSite site{.cancel = cancel};
    return ServerCommand(site, {.params = with_defaults(params), .model_path = "/m"}, 99).as_recorded();
  };
  EXPECT_EQ(recorded("llama.cpp", {{"server.n_gpu_layers", 5},
                                   {"server.mmap", false},
                                   {"server.mlock", true},
                                   {"server.api-key", "a1b2c3d4e5f6"}}),
            "llama-server --model {model} --host 127.0.0.1 --port {port} --threads 3 --metrics --device none "
            "--api-key *** --mlock --no-mmap --n-gpu-layers 5");
  EXPECT_THAT(recorded("sglang", {{"precision", "bf16"}, {"server.disable-radix-cache", false}}),
              testing::EndsWith("--device cpu --dtype bfloat16"));
  EXPECT_THAT(recorded("ollama", {{"server.num-parallel", 4}}),
              AllOf(HasSubstr("OLLAMA_NUM_PARALLEL=4 "), testing::EndsWith(" ollama serve")));
}

TEST_F(Serving, APresetRefusesWhatItCannotRun) {
  const auto with = [&](Params params) {
    params.insert({{"engine", "server"}, {"model", "m"}});
    return outcome(
        {{}, with_defaults(params), 60, folder.path(), PinnedModel{.random_config = presets().at("tiny")}});
  };
  EXPECT_THAT(with({{"server", "llama.cpp"}}),
              testing::StartsWith("unsupported: llama.cpp needs a GGUF file"));
  EXPECT_EQ(with({{"server", "vllm"}}), "unsupported: vllm needs a tokenizer, and this model has none");
  EXPECT_THAT(with({{"server", "mlx-lm"}, {"precision", "bf16"}}),
              testing::StartsWith("unsupported: mlx-lm cannot be"));
}

}  // namespace nightbench
