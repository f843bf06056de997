#include "tests/agent/adapters/trial_rules.h"
#include "checkpoints/hashing.h"
#include "engine/model/presets.h"
#include "machine/processes/process.h"

namespace nightbench {

class EveryEngine : public TrialRules {
 protected:
  Job with_tiny_model(Params params) const {
    Job job = job_of(std::move(params));
    job.model = {.random_config = presets().at("tiny")};
    return job;
  }
  Job counting(const std::string& fault) const {
    return job_of(
        {{"engine", "command"},
         {"command", Value::List{"python3", "-B",
                                 std::filesystem::absolute("tests/engine/counting_framework.py").native()}},
         {"env.PYTHONPATH", (program_folder() / "nightbench-engine-python").native()},
         {"env.FAULT", fault}});
  }
};

TEST_F(EveryEngine, OneThatThisReleaseLacksEndsItsJobUnsupported) {
  EXPECT_THAT(outcome(job_of({{"engine", "later"}})),
              testing::StartsWith("unsupported: this release has no engine 'later'"));
}

TEST_F(EveryEngine, NativeKeepsTheRules) { expect_trial_rules(with_tiny_model({})); }

TEST_F(EveryEngine, ASecondPythonFrameworkKeepsTheRules) {
  if (!can_run("python3")) GTEST_SKIP() << "there is no python3";
  expect_trial_rules(counting("none"));
  EXPECT_EQ(run(counting("none")).result.output.fingerprint.value().back(), 98);
  EXPECT_EQ(outcome(counting("drifts")),
            "wrong_output: the same prompt gave other tokens in a later generation");
  EXPECT_EQ(outcome(counting("forks")), "oom: MemoryError: no room");
  EXPECT_THAT(outcome(counting("dies")), testing::StartsWith("failed: killed by signal 15"));
}

// The tool is a stand-in, which takes a quarter of a second for each of the repetitions that it is asked for.
TEST_F(EveryEngine, LlamaCppKeepsTheRules) {
  runner.tools.llama_bench = folder.path() / "llama-bench";
  write_file(runner.tools.llama_bench, R"sh(#!/bin/sh
while [ $# -gt 0 ]; do case $1 in -p) p=$2;; -n) n=$2;; -r) r=$2;; esac; shift; done
echo '{"build_commit": "0a1b2c3d", "cpu_info": "C", "model_type": "llama 1B Q8_0", "n_prompt": '$p', "n_gen": '$n',
  "avg_ts": 1, "samples_ns": ['$(yes 250000000 | head -n $r | paste -s -d , -)']}'
)sh");
  std::filesystem::permissions(runner.tools.llama_bench, std::filesystem::perms::owner_all);
  write_file(folder.path() / "m.gguf", "GGUF");
  Job job = job_of({{"engine", "llama.cpp"}});
  job.model = {.path = folder.path() / "m.gguf", .checkpoint = rehash_checkpoint(folder.path() / "m.gguf")};
  expect_trial_rules(job);
}

// ops/test-slow external runs it, with NIGHTBENCH_PYTHON naming a Python that has torch and transformers.
TEST_F(EveryEngine, DISABLED_PytorchKeepsTheRules) {
  expect_trial_rules(with_tiny_model({{"engine", "pytorch"}}));
}

}  // namespace nightbench
