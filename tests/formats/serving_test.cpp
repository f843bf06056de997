#include "analysis/compare.h"
#include "base/spill.h"
#include "storage/imports.h"
#include "tests/analysis/stored_results.h"
#include "tests/formats/imported.h"

namespace nightbench {
namespace {

// Each of these is a run of 8 clients whose ttft is 40 ms and whose tpot is 10 ms, at 500 tokens/s.

Json vllm_run() {
  return parse_json(
      R"({"model_id": "m", "num_prompts": 20, "request_rate": "inf", "burstiness": 1.0, "max_concurrency": 8,
      "duration": 2, "completed": 20, "total_input_tokens": 2000, "total_output_tokens": 1000, "output_throughput": 500,
      "median_ttft_ms": 40, "p99_ttft_ms": 70, "median_tpot_ms": 10})");
}

Json sglang_run() {
  return parse_json(
      R"({"dataset_name": "random", "request_rate": "inf", "max_concurrency": 8, "random_input_len": 100,
      "random_output_len": 50, "random_range_ratio": 1.0, "completed": 20, "total_output_tokens_retokenized": 998,
      "server_info": {"model_path": "m", "tp_size": 2, "random_seed": 5, "internal_states": [{"last_gen_throughput": 3}]},
      "output_throughput": 500, "total_throughput": 1500, "concurrency": 7.5, "mean_e2e_latency_ms": 530,
      "median_ttft_ms": 40, "p99_ttft_ms": 70, "median_tpot_ms": 10})");
}

std::string printed_run(const std::string& load) {
  return "=== Serving Benchmark Result ===\n" + load +
         "Successful requests:   20\nBenchmark duration (s):   2.00\nOutput token throughput (tok/s):  "
         "500.00\n"
         "---Time to First Token---\nMedian TTFT (ms):  40.00\nINFO 01:02:03 engine: 7\nP99 TTFT (ms):  "
         "70.00\n"
         "Median TPOT (ms):  10.00\nAcceptance rate (%):  55.00\n========\n";
}

Json guidellm_run() {
  return parse_json(
      R"({"config": {"spec": {"data": [{"kind": "synthetic_text", "prompt_tokens": 100, "output_tokens": 50}]}},
      "benchmarks": [{"config": {"strategy": {"type_": "concurrent", "streams": 8}, "backend": {"model": "m"}},
        "metrics": {"request_totals": {"successful": 20, "errored": 0, "incomplete": 3},
          "requests_per_second": {"successful": {"mean": 10, "median": 2}},
          "output_tokens_per_second": {"successful": {"mean": 500, "median": 90}, "total": {"mean": 520}},
          "time_to_first_token_ms": {"successful": {"mean": 45, "median": 40, "percentiles": {"p99": 70}}},
          "inter_token_latency_ms": {"successful": {"mean": 11, "median": 10}},
          "time_per_output_token_ms": {"successful": {"mean": 13, "median": 12}}}}]})");
}

Json aiperf_run() {
  return parse_json(R"({"aiperf_version": "0.13.0", "request_count": {"unit": "requests", "avg": 20},
      "output_token_throughput": {"unit": "tokens/sec", "avg": 500},
      "time_to_first_token": {"unit": "ms", "avg": 45, "p50": 40, "p99": 70},
      "inter_token_latency": {"unit": "ms", "avg": 11, "p50": 10}, "inter_chunk_latency": {"unit": "us", "avg": 30000},
      "input_config": {"models": {"items": [{"name": "m"}]},
        "datasets": [{"type": "synthetic", "prompts": {"isl": {"mean": 100}, "osl": 50}}],
        "phases": [{"name": "warmup", "type": "concurrency", "concurrency": 1}, {"type": "concurrency", "concurrency": 8}]}})");
}

std::string changed_run(Json run, const char* patch) {
  run.merge_patch(parse_json(patch));
  return run.dump() + "\n";
}

class ImportedServing : public StoredResults {
 protected:
  ImportCounts store(const std::string& bytes, const std::string& file) {
    return store_import(database, {file, "", in_pieces(bytes)}, read_import(bytes, file, {}).results, false);
  }

  // Stores the file as a release would have that read it otherwise.
  void store_as_read_before(const std::string& bytes, const Change& change) {
    const auto stored = [&](Result result) {
      change(result);
      return StoredResult{to_record(result), sha256(to_record(result)), ""};
    };
    store_import(database, {"old", "", in_pieces(bytes)}, mapped(imported(bytes), stored), false);
  }

  int64_t current_results() {
    return database.integer("SELECT count(*) - count(supersedes) FROM result_rows");
  }

  void add_own(Params load, double speed) {
    load.insert(
        {{"engine", "server"}, {"server", "vllm"}, {"model", "m"}, {"prompt_len", 100}, {"new_tokens", 50}});
    add_trials(load, 0, [&](Result& result) {
      result.metrics = {{"output_throughput", {"tokens/s", {speed}, {}}},
                        {"ttft", {"s", {0.08}, {}}},
                        {"tpot", {"s", {0.01}, {}}}};
    });
  }

  std::vector<std::string> ratios_to(const std::string& sweep) {
    const Comparison comparison = compare_results(
        database, {.base = "engine=server", .candidate = "sweep=" + sweep, .ignored = {"hardware"}});
    std::vector<std::string> ratios;
    for (const Comparison::Row& row : comparison.rows)
      ratios.push_back(fmt::format("{} {:.2f}", row.metric,
                                   comparison.candidates.at(row.candidate)->figures.at(row.metric).median /
                                       comparison.bases.at(row.base)->figures.at(row.metric).median));
    return ratios;
  }
};

}  // namespace

TEST_F(ImportedServing, EveryToolIsComparedWithOurOwnRunOfTheSameLoad) {
  add_own({{"concurrency", 8}}, 250);
  add_own({{"concurrency", 2}}, 100);
  add_own({{"request_rate", 4}}, 200);
  add_own({{"request_rate", 4}, {"concurrency", 8}}, 125);
  const std::map<std::string, std::string> files = {
      {"vllm", vllm_run().dump()},
      {"sglang", sglang_run().dump()},
      {"guidellm", guidellm_run().dump()},
      {"aiperf", aiperf_run().dump()},
      {"vllm_printed", printed_run("Maximum request concurrency:  8\n")},
      {"sglang_printed", printed_run("Traffic request rate:  inf\nMax reqeuest concurrency:  8\n")}};
  for (const auto& [name, bytes] : files) {
    store(bytes, name);
    EXPECT_THAT(ratios_to(name), ElementsAre("output_throughput 2.00", "ttft 0.50", "tpot 1.00")) << name;
    EXPECT_THAT(imported_figures(bytes, "ttft.p99"), ElementsAre(0.07)) << name;
  }
  store(changed_run(vllm_run(), R"({"request_rate": 4, "max_concurrency": null})"), "open");
  EXPECT_THAT(ratios_to("open"), ElementsAre("output_throughput 2.50", "ttft 0.50", "tpot 1.00"));
}

TEST_F(ImportedServing, AFileThatAnEarlierReleaseReadOtherwiseIsSupersededOnce) {
  const std::string renamed = changed_run(vllm_run(), "{}");
  store_as_read_before(renamed, [](Result& result) { result.series_id = {"0123456789abcdef"}; });
  const std::string reread =
      changed_run(sglang_run(), "{}") + changed_run(sglang_run(), R"({"completed": 21})");
  store_as_read_before(reread,
                       [](Result& result) { result.origin->measurement = short_hash(result.id.text); });
  EXPECT_EQ(store(renamed, "f").corrected, 1);
  EXPECT_EQ(store(reread, "f").corrected, 2);
  EXPECT_EQ(store(renamed, "f").added + store(reread, "f").added, 0);
  EXPECT_EQ(current_results(), 3);
}

TEST(ServingImports, AppendedRunsAreRepeatsWhateverTheyMeasured) {
  const std::string sglang =
      changed_run(sglang_run(), "{}") +
      changed_run(sglang_run(),
                  R"({"concurrency": 7.9, "total_output_tokens_retokenized": 1000, "mean_e2e_latency_ms": 550,
          "accept_length": 2, "server_info": {"random_seed": 6, "internal_states": []}})");
  EXPECT_EQ(imported_series(sglang), 1);
  EXPECT_THAT(imported_figures(sglang, "e2el"), ElementsAre(0.53, 0.55));
  EXPECT_THAT(imported_figures(sglang, "mean_concurrency"), ElementsAre(7.5, 7.9));
  const std::string vllm =
      changed_run(vllm_run(), "{}") +
      changed_run(vllm_run(),
                  R"({"latencies": [0.5, 9], "queue_times": [0, 1], "rtfx": 0, "spec_decode_num_drafts": 9,
          "spec_decode_per_position_acceptance_rates": [0.5], "mean_client_queue_time_ms": 250, "probe_max_e2el_ms": 3})");
  EXPECT_EQ(imported_series(vllm), 1);
  EXPECT_THAT(imported_figures(vllm, "client_queue_time"), ElementsAre(-1, 0.25));
}

TEST(ServingImports, RunsOfOtherSettingsOrLengthsStayApart) {
  EXPECT_EQ(imported_series(changed_run(sglang_run(), "{}") +
                            changed_run(sglang_run(), R"({"server_info": {"tp_size": 4}})")),
            2);
  EXPECT_EQ(imported_series(changed_run(vllm_run(), "{}") +
                            changed_run(vllm_run(), R"({"total_input_tokens": 8000})")),
            2);
  EXPECT_EQ(imported_series(printed_run("") + printed_run("")), 2);
  EXPECT_EQ(imported(printed_run("") + vllm_run().dump()).size(), 1);
}

TEST_F(ImportedServing, AFileThatGrowsByANamesakeHasBothNumbered) {
  store(printed_run(""), "f");
  store(printed_run("") + "After:\n" + printed_run("Failed requests:  0\n"), "f");
  EXPECT_THAT(compare_results(database, {"section=1", "section=2"}).rows, Not(testing::IsEmpty()));
  EXPECT_EQ(store(printed_run(""), "f").present, 1);
}

TEST(ServingImports, OnlyWhatWasAskedForTellsRunsApart) {
  const auto series = [](const Json& run, const char* one, const char* other) {
    return imported_series(changed_run(run, one) + changed_run(run, other));
  };
  EXPECT_EQ(series(sglang_run(), "{}", R"({"completed": 1000})"), 2);
  for (const char* key : {"max_latency_ms", "mean_input_len", "peak_request_rate"})
    EXPECT_EQ(series(vllm_run(), Json{{key, 1}}.dump().c_str(), Json{{key, 2}}.dump().c_str()), 2) << key;
  for (const char* key : {"run_number", "min_ttft_ms", "cache_hit_rate", "gpu_power_w"})
    EXPECT_EQ(series(vllm_run(), Json{{key, 1}}.dump().c_str(), Json{{key, 2}}.dump().c_str()), 1) << key;
}

TEST(ServingImports, ASummaryHasTheLoadAboveItAndMayHaveAPrefixOnEachLine) {
  std::string paste;
  for (const std::string& line : split("Traffic request rate: 4.0\nBurstiness factor: 1.0 (Poisson process)\n"
                                       "Maximum request concurrency: None\n" +
                                           printed_run(""),
                                       '\n'))
    paste += "bench-1  | " + line + "\n";
  EXPECT_EQ(describe(imported(paste).at(0).params), "arrivals=poisson request_rate=4");
  EXPECT_THAT(imported_figures(paste, "ttft"), ElementsAre(0.04));
}

TEST(ServingImports, LoadsHaveOurNames) {
  const auto settings = [](const std::string& bytes) { return describe(imported(bytes).at(0).params); };
  EXPECT_EQ(settings(vllm_run().dump()), "concurrency=8 model=m requests=20");
  EXPECT_EQ(settings(changed_run(vllm_run(), R"({"max_concurrency": null})")),
            "model=m request_rate=inf requests=20");
  EXPECT_EQ(settings(changed_run(vllm_run(), R"({"request_rate": 2.5, "burstiness": 0.5})")),
            "arrivals=gamma burstiness=0.5 concurrency=8 model=m request_rate=2.5 requests=20");
  EXPECT_THAT(settings(changed_run(sglang_run(), R"({"random_range_ratio": 0.6})")),
              HasSubstr("length_spread=0.25 model=m new_tokens=40 prompt_len=80"));
  EXPECT_THAT(settings(changed_run(sglang_run(), R"({"dataset_name": "sharegpt"})")),
              AllOf(HasSubstr("workload=sharegpt"), testing::Not(HasSubstr("prompt_len"))));
  EXPECT_EQ(
      settings(
          changed_run(aiperf_run(),
                      R"({"input_config": {"phases": [{"type": "constant", "rate": 3, "duration": 60}]}})")),
      "arrivals=constant duration=60 model=m new_tokens=50 prompt_len=100 request_rate=3 workload=random");
  Json poisson = guidellm_run();
  poisson["benchmarks"][0]["config"]["strategy"] = {{"type_", "poisson"}, {"rate", 3}};
  EXPECT_EQ(settings(poisson.dump()),
            "arrivals=poisson model=m new_tokens=50 prompt_len=100 request_rate=3 workload=random");
}

TEST(ServingImports, MetricsMapByDefinitionAndNotByName) {
  EXPECT_THAT(imported_figures(aiperf_run().dump(), "itl"), ElementsAre(0.03));
  const Result guidellm = imported(guidellm_run().dump()).at(0);
  EXPECT_FALSE(trial_value(guidellm, "itl"));
  EXPECT_EQ(trial_value(guidellm, "e2el_per_token"), 0.012);
  EXPECT_EQ(trial_value(guidellm, "request_throughput"), 10);
  EXPECT_EQ(trial_value(guidellm, "with_unfinished.output_throughput"), 520);
  EXPECT_THAT(
      imported_figures(changed_run(vllm_run(), R"({"mean_tpot_ms": 0, "median_tpot_ms": 0})"), "tpot"),
      ElementsAre(-1));
  EXPECT_THAT(imported_figures(printed_run(""), "acceptance_rate_percent"), ElementsAre(55));
}

TEST(ServingImports, ARunWithTooManyFailedRequestsIsFailed) {
  Json guidellm = guidellm_run();
  EXPECT_EQ(imported(guidellm.dump()).at(0).status, Status::ok);
  guidellm["benchmarks"][0]["metrics"]["request_totals"]["errored"] = 5;
  for (const std::string& bytes :
       {guidellm.dump(),
        changed_run(aiperf_run(), R"({"error_request_count": {"unit": "requests", "avg": 5}})"),
        changed_run(vllm_run(), R"({"num_prompts": 25})"), printed_run("Failed requests:  5\n")}) {
    EXPECT_EQ(imported(bytes).at(0).error, "5 of 25 requests failed") << bytes;
    EXPECT_THAT(imported_figures(bytes, "error_rate"), ElementsAre(0.2)) << bytes;
  }
  EXPECT_EQ(imported(changed_run(aiperf_run(), R"({"was_cancelled": true})")).at(0).status,
            Status::cancelled);
  EXPECT_THAT(import_notes(sglang_run().dump()), HasSubstr("does not say how many requests failed"));
}

}  // namespace nightbench
