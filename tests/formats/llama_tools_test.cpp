#include "core/gguf_names.h"
#include "tests/formats/imported.h"

namespace nightbench {
namespace {

constexpr const char* kBenchHeader =
    "| model | backend | ngl | test | t/s |\n| --- | --- | --: | ---: | ---: |\n";

std::string bench_row(const std::string& rate, const std::string& test = "tg64") {
  return "| tiny 2B Q5_K - Small | CUDA | 99 | " + test + " | " + rate + " ± 0.25 |\n";
}

std::vector<double> decode_rates(const std::string& bytes) {
  return imported_figures(bytes, "decode.throughput");
}

constexpr const char* kBatchedHeader =
    "| PP | TG | B | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s | T s | S t/s "
    "|\n|--|--|--|--|--|--|--|--|--|--|\n";
constexpr const char* kBatchedRow =
    "| 200 | 20 | 4 | 880 | 0.500 | 1600.00 | 2.000 | 40.00 | 2.500 | 352.00 |\n";

}  // namespace

TEST(GgufTypes, HaveTheNamesOfTheirFiles) {
  const std::map<std::string, std::string> names = {{"llama 1B Q4_K - Medium", "Q4_K_M"},
                                                    {"llama 7B mostly Q3_K - Large (guessed)", "Q3_K_L"},
                                                    {"qwen3 4B Q2_K - Medium", "Q2_K"},
                                                    {"qwen3 4B Q2_K - Small", "Q2_K_S"},
                                                    {"gemma3 1B IQ4_XS - 4.25 bpw", "IQ4_XS"},
                                                    {"gemma3 1B IQ3_S mix - 3.66 bpw", "IQ3_M"},
                                                    {"gpt-oss 20B MXFP4 MoE", "MXFP4_MOE"},
                                                    {"llama ?B all F32", "F32"},
                                                    {"qwen3moe 30B.A3B unknown, may not work", ""}};
  for (const auto& [description, name] : names) EXPECT_EQ(gguf_type_in(description), name);
  EXPECT_EQ(precision_of_gguf_type("IQ4_XS"), Precision::int4);
  EXPECT_EQ(precision_of_gguf_type("BF16"), Precision::bf16);
  EXPECT_FALSE(precision_of_gguf_type("Q5_K_M"));
  EXPECT_EQ(imported(kBenchHeader + bench_row("7.00")).at(0).types.quantization, "Q5_K_S");
}

TEST(LlamaPastes, EachTableHasTheGpusOfItsOwnLog) {
  const auto table_of = [](const char* backend, const char* log = "") {
    return fmt::format("{}{}| m | {} | 99 | tg64 | 7.00 ± 0.25 |\n", kBenchHeader, log, backend);
  };
  const std::string vulkan = "ggml_vulkan: 0 = Blue (X 1) (driver) | uma: 0 | fp16: 1\n";
  const std::vector<Result> results = imported(
      "  Device 0: Red 1, compute capability 9.0, VMM: yes\n  Device 1: Red 2, compute capability 9.0\n" +
      vulkan + table_of("CUDA,Vulkan") + vulkan + table_of("Vulkan") +
      "  Device 0: Late, compute capability 9.0\n" + table_of("Vulkan") +
      table_of("MTL,BLAS", "ggml_metal_device_init: GPU name:   MTL0 (Green Max)\n"));
  EXPECT_THAT(mapped(results, [](const Result& result) { return spelled(result.origin->hardware, "name"); }),
              ElementsAre("Red 1, Red 2, Blue (X 1)", "Blue (X 1)", "", "Green Max"));
  EXPECT_EQ(distinct(results, &Result::series_id).size(), 4);
  EXPECT_FALSE(results.at(0).params.contains("section"));
}

TEST(LlamaPastes, ABuildLineBelowTheNextLogIsNotOfTheTableAbove) {
  const std::string log = "  Device 0: Red, compute capability 9.0\nbuild: 0a1b2c3d (7)\n";
  const std::string table = kBenchHeader + bench_row("7.00");
  for (const Result& result : imported(log + table + log + table)) {
    EXPECT_FALSE(result.code.commit);
    EXPECT_EQ(spelled(result.origin->hardware, "name"), "Red");
  }
}

TEST(LlamaPastes, RowsOfTablesAreNeverRepeats) {
  const std::string before = kBenchHeader + bench_row("90.00", "pp64") + bench_row("7.00");
  const std::vector<Result> results = imported(before + "\nAfter:\n" + kBenchHeader + bench_row("9.00"));
  EXPECT_THAT(mapped(results, [](const Result& result) { return spelled(result.params, "section"); }),
              ElementsAre("", "1", "2"));
  EXPECT_EQ(results[1].id, imported(before).at(1).id);
  // Two models of one shape have one description.
  EXPECT_EQ(imported_series(before + bench_row("8.00")), 3);
  const std::string line = R"({"model_filename": "m.gguf", "n_gen": 8, "avg_ts": 2})";
  EXPECT_EQ(imported_series(line + "\n" + line), 1);
  EXPECT_EQ(imported_series("[" + line + "]\n[" + line + "]"), 2);
}

TEST(LlamaPastes, OtherTablesArePassedOverAloud) {
  const std::string devices = "|  |  | Max |\n|ID| Name | units |\n|--|---|---|\n| 0| Blue | 512 |\n";
  const std::string as_wide =
      "\n| model | backend | ngl | test | watts |\n|-|-|-|-|-|\n" + bench_row("300.00");
  const std::string paste = kBenchHeader + devices + bench_row("7.00") + as_wide;
  EXPECT_THAT(decode_rates(paste), ElementsAre(7));
  EXPECT_THAT(import_notes(paste), HasSubstr("passed over 2 tables"));
  EXPECT_EQ(read_import(paste, "f").results.size(), 1);
}

TEST(LlamaPastes, ATableReadsTheSameHoweverItWasRetyped) {
  const ResultId id = imported(kBenchHeader + bench_row("7.50")).at(0).id;
  const std::string start = std::string(kBenchHeader) + "| tiny 2B Q5_K - Small | CUDA | 99 | tg64 | ";
  for (const std::string& paste : std::vector<std::string>{
           ("model | backend | ngl | test | t/s\n-- | -- | -- | -- | --\ntiny 2B Q5_K - Small | CUDA | 99 | "
            "tg64 | 7.50 ± 0.25"),
           "Model\tBackend\tNGL\tTest\tt/s\ntiny 2B Q5_K - Small\tCUDA\t99\ttg64\t7,50 ± 0,25\n",
           start + "**7.50 ± 0.25** |", start + "7.50 Â± 0.25 |", start + "7.50 +/- 0.25 | <- the best",
           start + "7.50 ± 0.25 |ggml_free: done"})
    EXPECT_THAT(mapped(imported(paste), &Result::id), ElementsAre(id)) << paste;
}

TEST(LlamaPastes, AnExpressionKeepsItsBars) {
  for (const std::string written : {"a_(x|y|z)=CPU", R"(a_(x\|y\|z)=CPU)"}) {
    const Result result =
        imported("| model | ot | test | t/s |\n| m | " + written + " | tg8 | 3.00 ± 0.10 |\n").at(0);
    EXPECT_EQ(result.params.at("tensor_buft_overrides"), Value("a_(x|y|z)=CPU"));
    EXPECT_EQ(trial_value(result, "decode.throughput"), 3);
  }
}

TEST(LlamaPastes, DamagedRowsAreLeftOutAloudButFailAJob) {
  for (const std::string damaged :
       {"| tiny 2B Q5_K - Small | CUDA | 99 | tg64 | 1", "| tiny 2B", "| tiny | CUDA | 99 | tg64 | OOM |",
        "| tiny | CUDA | 99 | tg64 | 7.00 -> 9.00 |", "| tiny | CUDA | 99 | 1 | tg64 | 9.00 ± 0.10 |",
        "warning| tiny | CUDA | 99 | tg64 | 9.00 ± 0.10 |"}) {
    const std::string paste = kBenchHeader + bench_row("7.00") + damaged;
    EXPECT_THAT(decode_rates(paste), ElementsAre(7)) << damaged;
    EXPECT_THAT(import_notes(paste), HasSubstr("line 4: this row")) << damaged;
    EXPECT_THAT(error_of([&] { read_import(paste, "f"); }), HasSubstr("f:4: this row")) << damaged;
    EXPECT_THAT(import_error(kBenchHeader + damaged), HasSubstr(":3: this row")) << damaged;
  }
}

TEST(LlamaPastes, JsonThatEndsEarlyGivesItsFinishedRows) {
  const std::string row = R"({"n_gen": 8, "avg_ts": 2, "samples_ns": [4000000000]})";
  for (const std::string& cut :
       {"[\n" + row, "[\n" + row + "\n/src/a.cpp:7: out of memory\n", "[" + row + ",\n" + row.substr(0, 22),
        row + "\n" + row.substr(0, 17), row.substr(0, 17) + "\n" + row}) {
    EXPECT_THAT(decode_rates(cut), ElementsAre(2)) << cut;
    EXPECT_THAT(import_notes(cut), HasSubstr("cut off")) << cut;
  }
  EXPECT_THAT(import_error("[\n" + row.substr(0, 22)), HasSubstr("cut off"));
}

TEST(LlamaPastes, ARunThatIsPrintedAndWrittenCountsOnce) {
  const std::string paste =
      kBenchHeader + bench_row("7.00") + R"({"n_gen": 64, "avg_ts": 7} {"name": "my config"})";
  EXPECT_THAT(decode_rates(paste), ElementsAre(7));
  EXPECT_THAT(decode_rates(paste + "\n" + kBatchedHeader + kBatchedRow), ElementsAre(7, 40));
  EXPECT_THAT(decode_rates(paste + R"( {"n_gen": 64, "avg_ts": 9})"), ElementsAre(7, 9));
}

TEST(LlamaPastes, APromptThatWasNotTimedIsADepth) {
  const std::string row = R"({"n_prompt": 2048, "n_gen": 128, "avg_ts": 100, "avg_ns": 1280000000)";
  for (const std::string& bytes : {kBenchHeader + bench_row("100.00", "tg128@pp2048"), row + "}",
                                   row + R"(, "samples_ns": [1280000000], "test": "tg128@pp2048"})"}) {
    EXPECT_THAT(decode_rates(bytes), ElementsAre(100));
    EXPECT_EQ(imported(bytes).at(0).params.at("n_depth"), Value(2048));
  }
}

TEST(LlamaPastes, OneOddRowOrFooterOrTableCostsNoOther) {
  for (const std::string& odd : {bench_row("8.00", "tg64 (FA)"), std::string("build: Debian (5882)"),
                                 std::string("build: 0a1b2c3d-dirty (7)"),
                                 std::string("\n| test | t/s | t/s |\n|-|-|-|\n| tg64 | 1 | 2 |\n"),
                                 std::string(kBatchedHeader) +
                                     "| 200 | 20 | 8 | 880 | 0.500 | 3200.00 | 2.000 | OOM | 2.500 | 1.00 |"})
    EXPECT_THAT(decode_rates(kBenchHeader + bench_row("7.00") + odd), ElementsAre(7)) << odd;
  EXPECT_THAT(decode_rates("build_commit,model_type,n_gen,avg_ts\n0a1b2c3d,m,8,7\nSumme,,8,7\n"),
              ElementsAre(7));
}

TEST(LlamaPastes, AddedColumnsOfFiguresAreNoSettings) {
  const Result result =
      imported("| model | test | t/s | t/s PR | speedup | VRAM |\n| m | tg8 | 5.00 | 6.00 | 1.2 | 4 ± 1 |")
          .at(0);
  EXPECT_EQ(describe(result.params), "engine=llama.cpp model=m model_type=m n_gen=8 n_prompt=0");
}

TEST(BatchedBench, ATableWithItsLogAndAJsonLineAreOneSeries) {
  const Result table = imported(std::string("main: n_kv_max = 900, is_pp_shared = 0, n_threads = 2\n\n") +
                                kBatchedHeader + kBatchedRow)
                           .at(0);
  const Result line =
      imported(
          R"({"n_kv_max": 900, "is_pp_shared": 0, "n_threads": 2, "pp": 200, "tg": 20, "pl": 4, "n_kv": 880,
      "t_pp": 0.5, "speed_pp": 1600, "t_tg": 2, "speed_tg": 40, "t": 2.5, "speed": 352})")
          .at(0);
  EXPECT_EQ(table.id, line.id);
  EXPECT_EQ(
      describe(line.params),
      "batch=4 engine=llama.cpp is_pp_shared=0 n_gen=20 n_kv_max=900 new_tokens=21 prompt_len=200 threads=2");
  EXPECT_THAT(line.metrics.at("prefill.latency").values, ElementsAre(0.5));
  EXPECT_THAT(line.metrics.at("prefill.throughput").values, ElementsAre(1600));
  EXPECT_THAT(line.metrics.at("decode.latency").values, ElementsAre(2));
  EXPECT_THAT(line.metrics.at("decode.throughput").values, ElementsAre(40));
}

TEST(BatchedBench, APromptThatTheBatchSharesIsNoPrefillOfTheBatch) {
  const auto row = [](const std::string& rate) {
    return kBatchedHeader +
           ("| 200 | 20 | 4 | 280 | 0.500 | " + rate + " | 2.000 | 40.00 | 2.500 | 112.00 |\n");
  };
  const Result shared = imported(row("400.00")).at(0);
  EXPECT_FALSE(trial_value(shared, "prefill.throughput"));
  EXPECT_EQ(trial_value(shared, "shared_prefill.throughput"), 400);
  EXPECT_EQ(shared.params.at("is_pp_shared"), Value(1));
  EXPECT_THAT(import_error(row("40000")), HasSubstr("moved a point"));
}

TEST(SweepBench, EachDepthIsAPoint) {
  const std::string table =
      "llm_load_print_meta: model ftype      = IQ4_XS - 4.25 bpw\n"
      "| PP | TG | N_KV | T_PP s | S_PP t/s | T_TG s | S_TG t/s | RSS HWM | VRAM delta "
      "|\n|-|-|-|-|-|-|-|-|-|\n"
      "| 64 | 16 | 0 | 0.250 | 256.00 | 0.500 | 32.00 | 2.0 | n/a |\n| 64 | 16 | 64 | 0.500 | 128.00 | 1.000 "
      "| 16.00 | 3.0 | n/a |\n";
  const Result deep = imported(table).at(1);
  EXPECT_THAT(decode_rates(table), ElementsAre(32, 16));
  EXPECT_EQ(describe(deep.params), "batch=1 engine=llama.cpp n_depth=64 n_gen=16 prompt_len=64");
  EXPECT_EQ(trial_value(deep, "peak_memory_bytes"), 3 << 20);
  EXPECT_EQ(deep.types.quantization, "IQ4_XS");
  EXPECT_EQ(
      imported(R"({"pp": 64, "tg": 16, "n_kv": 64, "t_pp": 0.5, "speed_pp": 128, "t_tg": 1, "speed_tg": 16})")
          .at(0)
          .series_id,
      deep.series_id);
}

}  // namespace nightbench
