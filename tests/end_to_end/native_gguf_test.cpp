#include "base/digest.h"
#include "tests/end_to_end/own_benchmarks.h"
#include "tests/support/gguf_bytes.h"

namespace nightbench {

class NativeGguf : public OwnBenchmarks {
 protected:
  Ended run_native(const std::string& model, const std::string& more = "") {
    return run(fmt::format(
        "params: {{engine: native, model: {}, prompt_len: 8, new_tokens: 3, warmup: 0, repeats: 1}}\n"
        "trials: 2\nreruns: 0\n{}",
        model, more));
  }
};

TEST_F(NativeGguf, IsRecordedWithItsOwnTypeAndCanBeAuditedAndReproduced) {
  const std::string bytes = TinyGguf("qwen35moe").bytes();
  write("m.gguf", bytes);
  const Ended ended = run_native("m.gguf");
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT DISTINCT status, precision, checkpoint_sha256 FROM results"),
              ElementsAre("ok|int8|" + sha256(bytes)));
  EXPECT_THAT(rows("SELECT DISTINCT metric FROM metrics WHERE metric LIKE 'quality%' OR metric LIKE "
                   "'%experts' ORDER BY 1"),
              ElementsAre("decode.distinct_experts", "prefill.distinct_experts"));
  EXPECT_THAT(nightbench({"show", "last"}).out, HasSubstr("Q8_0"));
  EXPECT_EQ(json({"audit", "./m.gguf"}).at(0).at("verdict"), "reproducible");
  EXPECT_THAT(nightbench({"reproduce", rows("SELECT result_id FROM results").at(0)}).out,
              HasSubstr("identical"));
  EXPECT_THAT(rows("SELECT count(DISTINCT series_id) FROM results"), ElementsAre("1"));
}

TEST_F(NativeGguf, RunsAtNoPrecisionButItsOwn) {
  write("m.gguf", TinyGguf("llama").bytes());
  run_native("m.gguf", "matrix: {precision: [fp32, int8]}");
  EXPECT_THAT(
      rows("SELECT DISTINCT precision, status, error FROM results ORDER BY 1"),
      ElementsAre("fp32|unsupported|the GGUF file is Q8_0, and the native engine cannot run it as fp32",
                  "int8|ok|NULL"));
  const Json checks = json({"engine", "check", "--model", "m.gguf"});
  ASSERT_EQ(checks.size(), 1);
  EXPECT_EQ(checks.at(0).at("status"), "ok");
  const std::vector<std::string> logits = {"engine", "logits", "--model", "m.gguf", "--tokens", "1,2"};
  EXPECT_EQ(parse_json(nightbench(logits).out).size(), 11);
  EXPECT_THAT(
      nightbench({"engine", "logits", "--model", "m.gguf", "--tokens", "1", "--set", "precision=bf16"}).err,
      HasSubstr("cannot run it as bf16"));
}

TEST_F(NativeGguf, OfAnotherTypeIsUnsupportedAndADamagedOneFails) {
  TinyGguf gguf("llama");
  const std::string whole = gguf.bytes();
  write("cut.gguf", whole.substr(0, whole.size() - 1));
  write("empty.gguf", "");
  gguf.tensors["blk.0.ffn_up.weight"] = {16, {6, 256}, std::string(6 * 66, 0)};
  write("iq2.gguf", gguf.bytes());
  EXPECT_THAT(
      run("params: {engine: native}\nmatrix: {model: [cut.gguf, empty.gguf, iq2.gguf]}\ntrials: 1").err,
      HasSubstr("the native engine will refuse"));
  EXPECT_THAT(
      rows("SELECT DISTINCT status, precision, error FROM results WHERE status != 'skipped' ORDER BY model"),
      ElementsAre(
          AllOf(HasSubstr("failed|NULL|"), HasSubstr("truncated")),
          AllOf(HasSubstr("failed|NULL|"), HasSubstr("no GGUF file")),
          AllOf(HasSubstr("unsupported|NULL|"), HasSubstr("IQ2_XXS"), HasSubstr("try engine: llama.cpp"))));
}

}  // namespace nightbench
