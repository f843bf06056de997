#include <future>

#include "agent/agent.h"
#include "base/folders.h"
#include "machine/gpus.h"
#include "tests/fleet/fleet.h"

namespace nightbench {

// A machine with two NVIDIA GPUs, by a fake of the driver's library, and a Mac, whose agent runs in this
// process.
class FleetOfGpus : public Fleet {
 protected:
  FleetOfGpus() {
    Hardware chip = fake_hardware(Device::cpu, "Apple M2 Ultra", 64);
    chip.cpu = chip.name;
    chip.os = "macos";
    AgentProfile profile = fake_agent("mac", chip);
    profile.slots = {{chip, false}, {probe_apple_gpu(chip, fakes / "apple-chip.so").value().hardware, true}};
    mac_ = std::async(std::launch::async, [this, profile] {
      const auto state = StateFolder::try_open(path("mac"));
      const Notice quiet = [](const std::string&) {};
      run_agent({profile,
                 state->coordinator(Invitation::from_token(token), "mac"),
                 {path("mac/cache")},
                 quiet,
                 quiet},
                *state, stop_, stop_);
    });
    EXPECT_TRUE(eventually([&] { return nightbench({"agents"}).out.find("mac") != std::string::npos; }));
  }
  void TearDown() override { stop_.raise(); }

  const Path fakes = program_folder() / "fakes";
  const std::vector<std::string> with_gpus = {
      "LD_LIBRARY_PATH=" + fakes.native(), "DYLD_LIBRARY_PATH=" + fakes.native(), "CUDA_VISIBLE_DEVICES=1,0"};
  const std::unique_ptr<Program> box = join_agent("box", token, with_gpus);

 private:
  Wakeup stop_;
  std::future<void> mac_;
};

TEST_F(FleetOfGpus, EachPointGoesToEveryClassThatHasItsDevice) {
  submit(R"(
params:
  engine: command
  command: [sh, -c, 'echo "{device} $CUDA_VISIBLE_DEVICES" | cut -c1-12 >> ran']
matrix: {device: [cuda, mps, cpu], batch: [1, 64]}
where: batch = 1 or (device != cpu and hardware.memory > 9GiB)
overrides: [{when: device = metal, set: {new_tokens: 8}}]
trials: 2
reruns: 0
)");
  EXPECT_EQ(final_status().at("ok"), 14);
  EXPECT_THAT(rows("SELECT machine_name, device, iif(device = 'cpu', '', json_extract(hardware, '$.name')), "
                   "json_extract(params, '$.batch'), "
                   "json_extract(params, '$.new_tokens'), count(*) FROM results WHERE status = 'ok' GROUP BY "
                   "1, 2, 3, 4"),
              ElementsAre("box|cpu||1|NULL|2", "box|cuda|Card 0|1|NULL|2", "box|cuda|Card 2|1|NULL|2",
                          "box|cuda|Card 2|64|NULL|2", "mac|cpu||1|NULL|2",
                          "mac|metal|Apple M2 Ultra (60-core GPU)|1|8|2",
                          "mac|metal|Apple M2 Ultra (60-core GPU)|64|8|2"));
  const std::vector<std::string> ran = split(read("ran"), '\n');
  EXPECT_EQ(std::ranges::count(ran, "cuda GPU-aaa"), 2);
  EXPECT_EQ(std::ranges::count(ran, "cuda GPU-ccc"), 4);
  EXPECT_THAT(
      rows("SELECT DISTINCT json_extract(hardware, '$.name') FROM results WHERE flags LIKE '%throttled%'"),
      ElementsAre("Card 2"));
}

// The fake GPUs have no CUDA behind them, whether or not the engine was built.
TEST_F(FleetOfGpus, ANativeJobThatCannotHaveItsGpuIsUnsupportedAndDoctorSaysWhy) {
  submit("params: {model: 'random:tiny', device: cuda}\ntrials: 1");
  final_status();
  EXPECT_THAT(rows("SELECT status, device, count(*) FROM results GROUP BY 1, 2"),
              ElementsAre("unsupported|cuda|2"));
  const std::string reason = rows("SELECT DISTINCT error FROM results").at(0);
  EXPECT_THAT(reason, testing::ContainsRegex("no NVIDIA driver|finds no GPU|the CUDA toolkit|libcublas"));
  const std::string findings = start({"doctor", "--format", "csv"}, with_gpus)->wait().out;
  EXPECT_THAT(findings, AllOf(HasSubstr(reason.substr(reason.size() - 20)), HasSubstr("MIG")));
}

}  // namespace nightbench
