#include "base/digest.h"
#include "tests/end_to_end/own_benchmarks.h"
#include "tests/support/gguf_bytes.h"

namespace nightbench {

// Each tool adds its arguments to `calls`, and answers as the real one does.
class LlamaCpp : public OwnBenchmarks {
 protected:
  LlamaCpp() {
    write("m.gguf", "GGUF weights");
    write_program("llama-bench", R"(echo "$@" >> calls
[ $(wc -l < calls) -ne "${CRASH_AT:-0}" ] || exit 1
while [ $# -gt 0 ]; do
  case $1 in -p) p=$2;; -n) n=$2;; -v) v=1;; "$REFUSES") echo "error: invalid parameter for argument: $1" >&2; exit 1;; esac
  shift
done
if [ "$REASON" ]; then [ -z "$v" ] || echo "$REASON" >&2; echo "main: error: failed to load model" >&2; exit 1; fi
echo 'load_backend: loaded CPU' >&2
echo '{"build_commit": "0a1b2c3d", "build_number": 77, "cpu_info": "C", "backends": "CPU", "model_type": "llama 1B '"${TYPE:-Q8_0}"'",
  "type_k": "f16", "type_v": "f16", "n_prompt": '$p', "n_gen": '$n', "avg_ts": 1, "samples_ns": [500000000, 250000000]}'
)");
    write_program("llama-batched-bench", R"([ "$1" != --version ] || exec echo 'version: 77 (0a1b2c3d)' >&2
echo "$@" >> calls
for t in 4 2 1; do
  echo '{"pp": 8, "tg": 4, "pl": 2, "t_pp": '$t', "speed_pp": '$((16 / t))', "t_tg": '$t', "speed_tg": '$((8 / t))'}'
done
)");
  }

  Ended run_llama(const std::string& params, const std::string& model = "m.gguf") {
    return run(fmt::format("params: {{model: {}, prompt_len: 8, new_tokens: 5, repeats: 2, threads: 1{}}}\n"
                           "trials: 1\nreruns: 0",
                           model, params),
               {"--llama-bench", "./llama-bench"});
  }
  std::vector<std::string> samples_of(const std::string& metric) const {
    return rows("SELECT value FROM samples WHERE NOT warmup AND metric = '" + metric + "' ORDER BY position");
  }
};

TEST_F(LlamaCpp, LlamaBenchRunsPrefillAndThenDecodeAtTheDepthOfThePrompt) {
  const Ended ended = run_llama(", ubatch_size: 4, mmap: false, progress: true, verbose: false");
  ASSERT_EQ(ended.code, 0) << ended.err;
  const std::string common =
      "m.gguf -o jsonl -t 1 -r 2 -fa 1 --mmap 0 --progress --ubatch-size 4 -dev none -ngl 0 ";
  EXPECT_THAT(split(trim(read("calls")), '\n'), ElementsAre(testing::EndsWith(common + "-p 8 -n 0"),
                                                            testing::EndsWith(common + "-p 0 -n 4 -d 8")));
  EXPECT_THAT(samples_of("prefill.throughput"), ElementsAre("16", "32"));
  EXPECT_THAT(samples_of("decode.throughput"), ElementsAre("8", "16"));
  EXPECT_THAT(samples_of("per_token.latency"), ElementsAre());
  EXPECT_THAT(rows("SELECT precision, code_commit, checkpoint_sha256, output_sha256 FROM results"),
              ElementsAre("int8|0a1b2c3d|" + sha256("GGUF weights") + "|NULL"));
  EXPECT_THAT(nightbench({"show", "last"}).out, HasSubstr("Q8_0"));
}

TEST_F(LlamaCpp, ALlamaBenchThatCrashesCountsAgainstItsPoint) {
  run_llama(", env.CRASH_AT: 3");
  ASSERT_EQ(nightbench({"run", "s.yaml", "--set", "trials=3", "--llama-bench", "./llama-bench"}).code, 1);
  EXPECT_THAT(rows("SELECT DISTINCT status, precision FROM results ORDER BY 1"),
              ElementsAre("failed|NULL", "ok|int8"));
  EXPECT_THAT(nightbench({"query", "sweep=last"}).out, HasSubstr("2  1 failed"));
}

TEST_F(LlamaCpp, ABatchRunsTheBatchedTool) {
  write("q.gguf", gguf_bytes({{"a", "one"}}));
  const Ended ended = run_llama(", batch: 2, ctk: q8_0, mmap: false", "q.gguf");
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(read("calls"), AllOf(HasSubstr("--cache-type-k q8_0 --no-mmap -dev none"),
                                   HasSubstr("-c 24 -npp 8 -ntg 4 -npl 2,2,2")));
  EXPECT_THAT(samples_of("prefill.throughput"), ElementsAre("8", "16"));
  EXPECT_THAT(samples_of("decode.throughput"), ElementsAre("4", "8"));
  EXPECT_THAT(rows("SELECT engine, precision, code_commit FROM results"),
              ElementsAre("llama.cpp|int4|0a1b2c3d"));
  EXPECT_THAT(ended.out + ended.err, HasSubstr("Q4_K_M"));
}

TEST_F(LlamaCpp, TheHashOfASplitFileCoversEveryPartAndAnAuditKnowsItsTensors) {
  write("whole.gguf", gguf_bytes({{"a", "one"}, {"b", "two"}}));
  write("q-00001-of-00002.gguf", gguf_bytes({{"a", "one"}}));
  EXPECT_THAT(run_llama("", "q-00001-of-00002.gguf").err, HasSubstr("q-00002-of-00002.gguf"));
  write("q-00002-of-00002.gguf", gguf_bytes({{"b", "two"}}));
  ASSERT_EQ(run_llama(", env.TYPE: Q4_K - Medium", "q-00002-of-00002.gguf").code, 0);
  EXPECT_THAT(read("calls"), HasSubstr("q-00001-of-00002.gguf -o"));
  const std::string hash = sha256(sha256(read("q-00001-of-00002.gguf")) + "  q-00001-of-00002.gguf\n" +
                                  sha256(read("q-00002-of-00002.gguf")) + "  q-00002-of-00002.gguf\n");
  EXPECT_EQ(json({"query", "types.quantization=Q4_K_M"}).at(0).at("checkpoint_sha256"), hash);

  EXPECT_THAT(nightbench({"audit", "whole.gguf"}).out, HasSubstr(hash));
  ASSERT_EQ(run_llama("", "whole.gguf").code, 0);
  EXPECT_THAT(json({"audit", "whole.gguf"}).dump(), HasSubstr("same_tensors"));
  EXPECT_EQ(nightbench({"verify"}).code, 0);
}

TEST_F(LlamaCpp, TheReasonOfAFailureIsAskedFor) {
  run_llama(", env.REASON: 'cudaMalloc failed: out of memory'");
  run_llama(", env.REASON: 'error loading model: unknown model architecture: new'");
  EXPECT_THAT(outcomes(), ElementsAre("oom|cudaMalloc failed: out of memory",
                                      "unsupported|error loading model: unknown model architecture: new"));
}

TEST_F(LlamaCpp, EitherSpellingOfTheLoadModeRunsOnEitherBuild) {
  EXPECT_EQ(run_llama(", mmp: 0, env.REFUSES: --mmap").code, 0);
  EXPECT_THAT(read("calls"), HasSubstr("--load-mode none"));
  EXPECT_EQ(run_llama(", load_mode: mmap, env.REFUSES: --load-mode").code, 0);
  EXPECT_THAT(read("calls"), HasSubstr("--mmap 1"));
}

TEST_F(LlamaCpp, WhatTheToolCannotDoIsUnsupported) {
  for (const char* params :
       {", compile: true", ", n_gen: 3", ", precision: fp16", ", odd: 1, env.REFUSES: --odd"})
    run_llama(params);
  EXPECT_THAT(outcomes(), ElementsAre(HasSubstr("unsupported|llama.cpp has no way to set compile"),
                                      HasSubstr("unsupported|n_gen follows from"),
                                      HasSubstr("unsupported|the GGUF file is Q8_0"),
                                      "unsupported|this llama-bench refuses --odd"));
}

TEST_F(LlamaCpp, ModelsByEngineArePartners) {
  const Ended ended =
      run(R"(params: {model: {default: 'random:tiny', llama.cpp: m.gguf}, prompt_len: 8, new_tokens: 5}
matrix: {engine: [native, llama.cpp], batch: [1]}
pair_on: engine
trials: 2
reruns: 0)",
          {"--llama-bench", "./llama-bench"});
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT DISTINCT engine, model FROM results ORDER BY 1"),
              ElementsAre("llama.cpp|m.gguf", "native|random:tiny"));
  EXPECT_EQ(json({"compare", "engine=native", "engine=llama.cpp"}).at(0).at("pairs"), 2);
  EXPECT_THAT(run("params: {engine: pytorch, model: {llama.cpp: m.gguf}}").err,
              HasSubstr("no entry for pytorch"));
  EXPECT_THAT(run("params: {model: {lama.cpp: m.gguf}}").err, HasSubstr("did you mean 'llama.cpp'"));
}

TEST_F(LlamaCpp, ARefusedModelStopsOnlyItsOwnPointsAndAMistypedOneStopsThePlan) {
  write("new/config.json", R"({"model_type": "mamba", "limit": [0, Infinity], "a": "\"NaN"})");
  write("parts/m.gguf", "GGUF");
  write("m.gguf", GgufWriter::bytes({{"general.architecture", "mamba"}}, {}));
  run("params: {engine: native, new_tokens: 2}\nmatrix: {model: ['random:tiny', 'random:new', m.gguf, "
      "parts]}\n"
      "trials: 1\nreruns: 0");
  EXPECT_THAT(rows("SELECT status, error FROM results ORDER BY model"),
              ElementsAre(AllOf(HasSubstr("unsupported|"), HasSubstr("try engine: llama.cpp")),
                          AllOf(HasSubstr("unsupported|"), HasSubstr("name the file itself, such as m.gguf")),
                          AllOf(HasSubstr("mamba"), HasSubstr("try engine: pytorch")), "ok|NULL"));
  for (const char* model : {"random:tinny", "random:./neww", "n.gguf", "hf:a/b/c"})
    EXPECT_EQ(nightbench({"plan", "s.yaml", "--set", fmt::format("model={}", model)}).code, 2) << model;
}

}  // namespace nightbench
