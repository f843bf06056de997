#include "formats/imports.h"

#include "base/digest.h"
#include "base/json.h"
#include "core/metrics.h"
#include "formats/exports.h"
#include "formats/jsonl.h"
#include "tests/formats/imported.h"
#include "tests/support/fixtures.h"

namespace nightbench {
namespace {

constexpr const char* kLlamaCsv =
    "build_commit,build_number,cpu_info,backends,model_filename,model_size,n_threads,flash_attn,tensor_split,"
    "n_prompt,n_gen,test_time,avg_ns,stddev_ns,avg_ts,stddev_ts\n"
    R"("0a1b2c3d","5000","Chip, 8 cores","CPU","m.gguf","1200300400","8","1","0.00","0","64","2026-02-03T04:05:06Z","2000000000","1000","32.125000","0.250000")"
    "\n";

}  // namespace

TEST(Imports, BareTimesAreMillisecondsFromColdAndComeBackAsTheyWere) {
  const std::string file =
      R"j({"(dim=64, max_sequence_len=32, dynamic=True, dynamic_length_multiplier=4, attn_map=math)":
      {"compile_32_steps": [9100.055, 70.5, 20.25, 20.5, 20.125], "decode_8_steps": [5.1, 5.3]}})j";
  const std::vector<Result> results = imported(file);
  const Samples& runs = results.at(0).metrics.at("generate.latency");
  EXPECT_EQ(runs.values[0], 9.100055);
  EXPECT_THAT(runs.warmups, ElementsAre(0, 1));
  EXPECT_EQ(describe(results[0].params),
            "attn_backend=math decode_steps=[8] dim=64 dynamic=true dynamic_length_multiplier=4 "
            "max_sequence_len=32 new_tokens=32");
  EXPECT_FALSE(results[0].started_at || results[0].hardware || results[0].code.commit ||
               !results[0].job.hardware_class.empty());
  EXPECT_EQ(parse_json(steps_ms_json(results)), parse_json(file));
  const Result in_microseconds = imported(file, {{}, "us"}).at(0);
  EXPECT_EQ(in_microseconds.metrics.at("generate.latency").values[0], 0.009100055);
  EXPECT_EQ(in_microseconds.origin->measurement, results[0].origin->measurement);
}

TEST(Imports, ThroughputsLineUpWithTheLastTimes) {
  const std::string file =
      R"j({"(max_new_tokens=8, dynamic=False, dynamic_length_multiplier=0, attn_backend=flash)":
      {"compile_8_steps": {"time": [30.5, 1.0, 2.0, 4.0], "throughput": [4.0, 2.0]}}})j";
  const std::vector<Result> results = imported(file);
  EXPECT_EQ(trial_value(results.at(0), "generate.latency"), 3);
  EXPECT_EQ(parse_json(steps_json(results)), parse_json(file));
}

TEST(Imports, PoliciesHaveSummariesAndNoSamples) {
  const std::string file = R"({"config": "c.yaml", "checkpoint_sha256": ")" + std::string(64, 'a') +
                           R"(", "device": "mps", "torch": "2.9.0",
      "precision": "fp32", "prompt_len": 8, "n_new": 4, "code_commit": "unknown", "peak_memory_bytes": 5000, "analytic_ops_per_token": {"2_k1": 77},
      "records": [{"policy": "forced_single", "batch": 2, "budget": 2, "forced_k": 1, "median_ms": 3.25, "p95_ms": 4.1, "mean_ms": 3.3, "n": 9, "cache_bytes": 640},
                  {"policy": "controller", "batch": 2, "budget": 2, "median_ms": 2.25, "p95_ms": 4.7, "mean_ms": 2.3, "n": 9, "cache_bytes": 640}]})";
  const std::vector<Result> results = imported(file);
  EXPECT_TRUE(results.at(0).metrics.empty());
  EXPECT_EQ(trial_value(results[0], "per_token.latency"), 0.00325);
  EXPECT_FALSE(trial_value(results.at(1), "ops_per_token") || results[1].code.commit);
  EXPECT_EQ(results[0].params.at("device"), Value("metal"));
  EXPECT_EQ(parse_json(policy_json(results)), parse_json(file));
}

TEST(Imports, AnOptimumReportGivesItsSizesAndKeepsSampleRatesApart) {
  const auto target = [](double seconds, const char* unit, double rate) {
    return Json{{"memory", nullptr},
                {"latency", {{"unit", "s"}, {"mean", seconds}, {"stdev", 0}, {"values", {seconds}}}},
                {"throughput", {{"unit", unit}, {"value", rate}}},
                {"energy", nullptr},
                {"efficiency", nullptr}};
  };
  const Json old = {{"prefill", target(0.5, "tokens/s", 60)},
                    {"decode", target(2, "tokens/s", 12)},
                    {"per_token", target(0.25, "tokens/s", 12)}};
  EXPECT_EQ(describe(imported(old.dump()).at(0).params), "batch=3 new_tokens=9 prompt_len=10");
  EXPECT_EQ(parse_json(optimum_benchmark_json(imported(old.dump()))), old);

  Json recent = {{"prefill", target(0.5, "samples/s", 6)},
                 {"generate", target(3, "samples/s", 9)},
                 {"load_model", target(7, "samples/s", 1)}};
  recent["prefill"]["memory"] = {{"unit", "MB"}, {"max_global_vram", 7134.511104}, {"max_process_vram", 1.5}};
  recent["prefill"]["energy"] = {{"unit", "kWh"}, {"total", 0.5}};
  const Json config = {
      {"backend", {{"name", "pytorch"}, {"model", "m"}, {"device", "cuda"}, {"torch_dtype", "float16"}}},
      {"environment", {{"gpu", {"G 1"}}}}};
  const Result result = imported(Json{{"config", config}, {"report", recent}}.dump()).at(0);
  EXPECT_FALSE(trial_value(result, "prefill.throughput"));
  EXPECT_EQ(trial_value(result, "prefill.sample_throughput"), 6);
  EXPECT_EQ(trial_value(result, "generate.throughput"), 9);
  EXPECT_EQ(trial_value(result, "load.latency"), 7);
  EXPECT_EQ(trial_value(result, "prefill.max_vram"), 7134511104);
  EXPECT_EQ(trial_value(result, "prefill.energy"), 1.8e6);
  EXPECT_EQ(describe(result.params), "backend.name=pytorch device=cuda model=m precision=fp16");
  EXPECT_EQ(describe(result.origin->hardware), "name=G 1");
}

TEST(Imports, LlamaBenchIsOneSeriesAsJsonAndAsCsvThatASpreadsheetSaved) {
  const Result json =
      imported(
          R"([{"build_commit": "0a1b2c3d", "build_number": 5000, "cpu_info": "Chip, 8 cores", "backends": "CPU", "model_filename": "m.gguf",
      "model_size": 1200300400, "n_threads": 8, "flash_attn": true, "tensor_split": "0.00", "n_prompt": 0, "n_gen": 64, "test_time": "2026-02-03T04:05:06Z",
      "avg_ns": 2500000000, "avg_ts": 40.0, "stddev_ts": 33.9, "samples_ns": [1000000000, 4000000000]}])")
          .at(0);
  EXPECT_THAT(json.metrics.at("decode.throughput").values, ElementsAre(64, 16));
  EXPECT_EQ(json.started_at, "2026-02-03T04:05:06.000Z");
  const Result csv = imported(kLlamaCsv).at(0);
  EXPECT_EQ(csv.series_id, json.series_id);
  EXPECT_TRUE(csv.metrics.empty());
  EXPECT_EQ(summaries_of(csv).at("decode.throughput").mean, 32.125);
  EXPECT_FALSE(summaries_of(csv).at("decode.throughput").median);

  const std::string header = "My runs;;;\r\n" + join(split(split(kLlamaCsv, '\n')[0], ','), ";") + "\r\n";
  const auto resaved = [&](const std::string& commit, const std::string& figures) {
    return header + commit +
           ";5000;Chip, 8 cores;CPU;m.gguf;1.200.300.400;8;TRUE;0;0;64;2026-02-03T04:05:06Z;" + figures +
           "\r\n;;;;\r\n";
  };
  EXPECT_EQ(imported(resaved("0a1b2c3d", "2.000.000.000;1000;32,125;0,25")).at(0).id, csv.id);
  EXPECT_FALSE(
      trial_value(imported(resaved("0a1b2c3d", "2,00E+09;1000;32,125;0,25")).at(0), "decode.latency"));
  EXPECT_THAT(import_error(resaved("0a1b2c3d", "2000000000;1000;32.125.000;0,25")),
              HasSubstr("night.txt:3: avg_ts is '32.125.000'"));
  EXPECT_THAT(import_error(resaved("0a1b2c3d", "2000000000;1000;32125000;0,25")),
              HasSubstr("moved its point"));
  EXPECT_THAT(import_error(resaved("1,23E+59", "2000000000;1000;32,125;0,25")), HasSubstr("--set commit="));
  EXPECT_THAT(import_error(split(kLlamaCsv, '\n')[0]), HasSubstr("has no rows"));
}

TEST(Imports, LlamaBenchMarkdownSitsAmongLogLines) {
  const std::vector<Result> results = imported(
      "ggml_cuda_init: found 1 device\n| model | size | backend | ngl | test | t/s |\n| --- | ---: | --- | "
      "--: | ---: | ---: |\n"
      "| tiny Q8_0 | 1.10 GiB | CUDA | 99 | pp 512 | 900.50 ± 3.25 |\nwarning: something\n| tiny Q8_0 | 1.10 "
      "GiB | CUDA | 99 | tg32 @ d4096 | 41.00 ± 0.10 |\n"
      "| tiny Q8_0 | 1.10 GiB | CUDA | 99 | pp8+tg4 | 70.00 ± 0.10 |\n\nbuild: 9f8e7d6c (6001)\n");
  ASSERT_EQ(results.size(), 3);
  EXPECT_EQ(summaries_of(results[0]).at("prefill.throughput").stdev, 3.25);
  EXPECT_EQ(trial_value(results[1], "decode.throughput"), 41);
  EXPECT_EQ(results[1].params.at("n_depth"), Value(4096));
  EXPECT_EQ(trial_value(results[2], "total_token_throughput"), 70);
  EXPECT_EQ(results[0].code.commit, "9f8e7d6c");
  EXPECT_FALSE(results[0].started_at);
}

TEST(Imports, ALlamaBenchTableKeepsToWhatItSays) {
  const auto table = [](const std::string& backend, const std::string& rate) {
    return "| model | backend | test | t/s |\n|---|---|---|---|\n| m | " + backend + " | pp8 | " + rate +
           " ± 1.00 |\n";
  };
  EXPECT_EQ(imported(table("BLAS,Metal", "5.00")).at(0).params.at("device"), Value("metal"));
  EXPECT_THAT(import_error(table("CPU", "5,212")), HasSubstr("could be two numbers"));
  const auto two = imported(table("CPU", "5.00") + table("CPU", "6.00") + "build: 9f8e7d6c (6001)\n");
  EXPECT_FALSE(two.at(0).code.commit);
  EXPECT_EQ(two.at(1).code.commit, "9f8e7d6c");
  EXPECT_EQ(imported("Build_Commit" + std::string(kLlamaCsv).substr(12)).at(0).id,
            imported(kLlamaCsv).at(0).id);
}

TEST(Imports, ALogsJsonIsPassedOverButNoResultIsTakenForIt) {
  const std::string run = R"({"avg_latency": 2, "latencies": [1, 3], "message": "done"})";
  EXPECT_EQ(imported(R"({"level": "info"})"
                     "\nINFO got " +
                     run + " in 3s\nINFO {\"port\": 1}\n")
                .size(),
            1);
  EXPECT_EQ(imported(run).size(), 1);
}

TEST(Imports, ACommitOrATimestampIsNoParameter) {
  const Result result =
      imported(R"({"model_id": "m", "output_throughput": 5, "commit": "0a1b2c3d", "timestamp": 17})").at(0);
  EXPECT_EQ(describe(result.params), "model=m");
  EXPECT_EQ(result.code.commit, "0a1b2c3d");
}

TEST(Imports, VllmRunsMayBeAppendedAndNeverSeenFieldsSplitSeries) {
  const std::string run =
      R"({"date": "20260203-040506", "model_id": "m", "request_rate": "inf", "completed": 2, "output_throughput": 50.5,
      "mean_itl_ms": 12.5, "p99_itl_ms": 30, "ttfts": [0.25, 0, 0.75], "errors": ["", "refused", ""], "novelty": )";
  const std::vector<Result> results = imported(run + "1}" + run + "2}", {{"timezone=+02:00"}, {}});
  ASSERT_EQ(results.size(), 2);
  EXPECT_NE(results[0].series_id, results[1].series_id);
  EXPECT_THAT(results[0].metrics.at("ttft").values, ElementsAre(0.25, 0.75));
  EXPECT_EQ(trial_value(results[0], "itl"), 0.0125);
  EXPECT_EQ(trial_value(results[0], "itl.p99"), 0.03);
  EXPECT_EQ(results[0].started_at, "2026-02-03T02:05:06.000Z");
  EXPECT_TRUE(
      imported(R"({"avg_latency": 2, "latencies": [1, 3], "percentiles": {"50": 2}})").at(0).params.empty());
  const Result offline = imported(R"({"elapsed_time": 2, "num_requests": 4, "tokens_per_second": 99})").at(0);
  EXPECT_EQ(trial_value(offline, "tokens_per_second"), 99);
  EXPECT_FALSE(trial_value(offline, "generate.throughput"));
}

TEST(Imports, GoogleBenchmarksAggregatesAreNotSamples) {
  const std::vector<Result> results =
      imported(R"({"context": {"date": "2026-02-03T04:05:06-05:00", "host_name": "h"}, "benchmarks": [
      {"name": "a", "real_time": 2, "time_unit": "ms", "hits": NaN}, {"name": "a", "real_time": 4000, "time_unit": "us", "hits": 7},
      {"name": "a_mean", "real_time": 3, "time_unit": "ms"}, {"name": "a_stddev", "real_time": 1.4, "time_unit": "ms"},
      {"name": "rolling_mean", "real_time": 5},
      {"name": "b_median", "run_name": "b", "run_type": "aggregate", "aggregate_name": "median", "repetitions": 9, "real_time": 8, "time_unit": "s"},
      {"name": "b_BigO", "run_name": "b", "run_type": "aggregate", "aggregate_name": "BigO", "real_coefficient": 1},
      {"name": "c", "error_occurred": true, "error_message": "no input", "real_time": 0}, {"name": "d", "skipped": true, "skip_message": "later"}]})");
  ASSERT_EQ(results.size(), 5);
  EXPECT_THAT(results[0].metrics.at("real_time").values, ElementsAre(0.002, 0.004));
  EXPECT_THAT(results[0].metrics.at("hits").values, ElementsAre(7));
  EXPECT_EQ(results[0].started_at, "2026-02-03T09:05:06.000Z");
  EXPECT_EQ(results[1].params.at("benchmark"), Value("rolling_mean"));
  EXPECT_TRUE(results[2].metrics.empty());
  EXPECT_EQ(summaries_of(results[2]).at("real_time").n, 9);
  EXPECT_EQ(results[3].error, "no input");
  EXPECT_EQ(results[4].status, Status::skipped);
}

TEST(Imports, BenchmarksThatShareANameStayApart) {
  const auto google = [](const std::string& first, const std::string& second) {
    return R"({"context": {}, "benchmarks": [{"name": "a", "real_time": 1, "time_unit": "s", )" + first +
           R"(}, {"name": "a", "real_time": 9, "time_unit": "s", )" + second + "}]}";
  };
  EXPECT_EQ(imported_series(google(R"("family_index": 0)", R"("family_index": 1)")), 2);
  EXPECT_EQ(imported_series(google(R"("repetition_index": 0)", R"("repetition_index": 0)")), 2);
  EXPECT_THAT(imported_figures(google(R"("repetition_index": 0)", R"("repetition_index": 1)"), "real_time"),
              ElementsAre(5));

  const std::string twice =
      R"({"results": [{"command": "x", "times": [1]}, {"command": "x", "times": [9]}]})";
  EXPECT_EQ(describe(imported(twice).at(1).params), "benchmark=x occurrence=2");
  EXPECT_EQ(imported_series(twice + twice), 2);
  EXPECT_EQ(imported_series(twice + "\nafter the change:\n" + twice), 4);
}

TEST(Imports, AnUnknownNumberIsAMetricOnlyIfItsNameSaysThatItWasMeasured) {
  const std::string more = R"("mean_watts": 7, "p99_stall": 2, "total_gpus": 2, "latency_target": 5)";
  for (const std::string& file :
       {R"({"n_gen": 8, "avg_ts": 2, )" + more + "}", R"({"output_throughput": 2, )" + more + "}",
        R"({"avg_latency": 2, )" + more + "}",
        R"({"results": [{"command": "x", "times": [1], )" + more + "}]}"}) {
    const Result result = imported(file).at(0);
    EXPECT_EQ(trial_value(result, "mean_watts"), 7) << file;
    EXPECT_FALSE(result.params.contains("mean_watts") || result.params.contains("p99_stall")) << file;
    EXPECT_TRUE(result.params.contains("total_gpus") && result.params.contains("latency_target")) << file;
  }
}

TEST(Imports, CsvMayGroupDigitsWithAnySpaceAndEndInTotals) {
  const std::string csv = kLlamaCsv;
  for (const std::string space : {"\u00A0", "\u202F", "\u2009", " "}) {
    std::string grouped = csv;
    grouped.replace(grouped.find("2000000000"), 10, join({"2", "000", "000", "000"}, space));
    const std::vector<Result> results =
        imported(grouped + "Total,,,,,,,,,0,64,,2000000000,1000,32.125,0.25\n");
    EXPECT_THAT(mapped(results, &Result::id), ElementsAre(imported(csv).at(0).id));
  }
}

TEST(Imports, OurOwnLinesAreNeverImportedInPart) {
  const std::string record = to_record(fake_result("j", {}, {}));
  const std::string line = jsonl_line({record, sha256(record), ""});
  EXPECT_THAT(import_error(line + line.substr(0, 80)), HasSubstr("cut off"));
}

TEST(Imports, HyperfineFailsOnAnExitCodeAndKeepsVersionsAsText) {
  const std::vector<Result> results = imported(R"({"results": [
      {"command": "x", "mean": 1, "stddev": null, "times": [1], "exit_codes": [0], "parameters": {"n": "4", "python": "3.10", "batch": "big"}},
      {"command": "y", "measurements": [{"time_wall_clock": {"value": 0.5, "unit": "second"}, "exit_code": 3}]}]})");
  EXPECT_EQ(to_json_text(results.at(0).params),
            R"({"benchmark":"x","n":4,"python":"3.10","source.batch":"big"})");
  EXPECT_EQ(results.at(1).error, "exited with status 3");
  EXPECT_EQ(trial_value(results[1], "wall.latency"), 0.5);
}

TEST(Imports, SetSuppliesOnlyWhatTheFileLacks) {
  const Result result =
      imported(
          kLlamaCsv,
          {{"precision=INT8", "machine=lab 1", "hardware.memory=16GiB", "name=old", "commit=0a1b2c3d"}, {}})
          .at(0);
  EXPECT_EQ(result.params.at("precision"), Value("int8"));
  EXPECT_EQ(result.machine_name, "lab 1");
  EXPECT_EQ(result.origin->hardware.at("memory"), Value(0x1p34));
  EXPECT_EQ(result.job.sweep_name, "old");
  EXPECT_EQ(result.origin->sha256, sha256(kLlamaCsv));
  for (const auto& entry :
       std::map<std::string, std::string>{{"commit=ffff", "the file says 0a1b2c3d"},
                                          {"threads=2", "the file says 8"},
                                          {"date=2026-02-30", "expected a date"},
                                          {"hardware.nmae=x", "did you mean 'hardware.name'"},
                                          {"batch", "KEY=VALUE"},
                                          {"checkpoint=abc", "64 hex digits"}})
    EXPECT_THAT(import_error(kLlamaCsv, {{entry.first}, {}}), HasSubstr(entry.second));
}

TEST(Imports, OurOwnLinesKeepTheirBytesAndAnEditIsRefused) {
  const std::string record = to_record(fake_result("j", {}, {{"m", {"s", {0.1, 1e21, 100}, {}}}}));
  const std::string line = jsonl_line({record, sha256(record), "log"});
  EXPECT_EQ(read_import(parse_json(line).dump(2), "f").results.at(0).record, record);
  std::string edited = line;
  EXPECT_THAT(import_error(edited.replace(edited.find("0.1,"), 3, "0.2")), HasSubstr("has been edited"));
  EXPECT_THAT(import_error(line, {{"batch=2"}, {}}), HasSubstr("cannot change them"));
  Result odd = fake_result("j", {}, {});
  odd.params["engine"] = 3;
  EXPECT_THAT(import_error(jsonl_line({to_record(odd), sha256(to_record(odd)), ""})),
              HasSubstr("engine must be one of"));
  EXPECT_THAT(import_error("\n{\"speed\": 3}"), HasSubstr("night.txt:2: this is in none of the formats"));
}

}  // namespace nightbench
