#include "base/folders.h"
#include "tests/end_to_end/own_benchmarks.h"

namespace nightbench {

// Four fake GPUs, of which NVLink joins a to c, and b to d.
class SeveralGpus : public OwnBenchmarks {
 protected:
  Ended run_on_gpus(const std::string& sweep, std::vector<std::string> arguments = {}) const {
    const std::string fakes = program_folder() / "fakes";
    write("s.yaml", sweep);
    arguments.insert(arguments.begin(), {"run", "s.yaml"});
    return start(arguments, {"LD_LIBRARY_PATH=" + fakes, "DYLD_LIBRARY_PATH=" + fakes, "FAKE_GPUS=1",
                             "CUDA_VISIBLE_DEVICES=0,1,2,3"})
        ->wait();
  }
  // It prints the first letter of each GPU that it sees, in order.
  static constexpr const char* kSeen =
      R"($(echo "$CUDA_VISIBLE_DEVICES" | tr , '\n' | cut -c5 | sort | tr -d '\n'))";
};

TEST_F(SeveralGpus, AJobGetsLinkedOnesAndItsResultNamesThem) {
  write_program("b", fmt::format("echo \"$1 {}\" >> seen\n", kSeen) + reporting("1"));
  const Ended ended =
      run_on_gpus(sweep_of("command: [./b, '{gpu_count}']", "matrix: {gpu_count: [1, 2, 4, 8]}\ntrials: 4"));
  using testing::AnyOf;
  EXPECT_THAT(split(trim(read("seen")), '\n'),
              AllOf(testing::SizeIs(12), testing::Each(AnyOf("2 ac", "2 bd", "4 abcd", testing::SizeIs(3)))))
      << ended.err;
  EXPECT_THAT(rows("SELECT json_extract(params, '$.gpu_count'), json_extract(environment, '$.\"GPU "
                   "links\"'), status, error, count(*) "
                   "FROM results JOIN setups USING (result_id) GROUP BY 1, 2, 3"),
              ElementsAre("1|NULL|ok|NULL|4", "2|1 nvlink|ok|NULL|4", "4|4 host_bridge, 2 nvlink|ok|NULL|4",
                          HasSubstr("skipped|no machine has 8 NVIDIA GPUs")));
  const std::string id =
      rows("SELECT result_id FROM results WHERE json_extract(params, '$.gpu_count') = 4").at(0);
  EXPECT_THAT(nightbench({"show", id}).out, AllOf(HasSubstr("GPU-aaaa"), HasSubstr("GPU-dddd")));
  EXPECT_EQ(nightbench({"verify"}).code, 0);
}

TEST_F(SeveralGpus, AServersEnergyAndMemoryAreThoseOfAll) {
  const Ended ended = run_on_gpus(fmt::format(
      "params: {{engine: server, command: ['{}', --port, '{{port}}', --ttft, '100'], duration: 4.2s, "
      "gpu_count: 3}}\ntrials: 1\nreruns: 0",
      (program_folder() / "token-server").native()));
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT mean, flags LIKE '%throttled%' FROM metrics JOIN results USING (result_id) WHERE "
                   "metric = 'gpu.at_power_limit'"),
              ElementsAre("1|0"));
  // Each GPU has one byte in use, and gains 1.5 J whenever it is asked.
  EXPECT_THAT(rows("SELECT max FROM metrics WHERE metric = 'serving.vram'"), ElementsAre("3"));
  EXPECT_THAT(rows("SELECT max > 0, 2 * max % 9 FROM metrics WHERE metric = 'serving.energy'"),
              ElementsAre("1|0"));
}

TEST_F(SeveralGpus, AnEngineThatRunsOnOneSaysSo) {
  run_on_gpus("params: {model: 'random:tiny', gpu_count: 2}\ntrials: 1");
  EXPECT_THAT(outcomes(), ElementsAre(AllOf(HasSubstr("unsupported|"), HasSubstr("gpu_count"))));
  EXPECT_THAT(run_on_gpus("params: {engine: pytorch, model: 'random:tiny', gpu_count: 2, device: cpu}").err,
              HasSubstr("needs device: cuda"));
}

TEST_F(SeveralGpus, SlurmIsAskedForTheLargestCount) {
  write("s.yaml", sweep_of("command: ['true']", "matrix: {gpu_count: [1, 4]}"));
  EXPECT_THAT(nightbench({"slurm", "s.yaml", "--dry-run"}).out, HasSubstr("--gres=gpu:4"));
  EXPECT_THAT(nightbench({"slurm", "s.yaml", "--dry-run", "--gpus", "a100:8"}).out, HasSubstr("gpu:a100:8"));
  for (const char* few : {"--gpus=a100:2", "--sbatch=--gres=tmp:9,gpu:a100:1", "--sbatch=--gpus-per-node=3"})
    EXPECT_THAT(nightbench({"slurm", "s.yaml", "--dry-run", few}).err, HasSubstr("gpu_count of 4"));
}

}  // namespace nightbench
