#include "machine/gpus.h"

#include "base/folders.h"
#include "base/ranges.h"
#include "machine/device_lock.h"
#include "machine/device_meter.h"
#include "machine/sensors.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class Gpus : public testing::Test {
 protected:
  std::vector<Slot> probe(const std::optional<std::string>& visible) const {
    return probe_nvidia_gpus(nvml, fake_hardware(), visible);
  }

  const Path nvml_library = program_folder() / "fakes/libnvidia-ml.so.1";
  const Path apple_library = program_folder() / "fakes/apple-chip.so";
  const Nvml nvml{nvml_library};
};

TEST_F(Gpus, EachVisibleOneIsASlotWithItsOwnMemoryAndPower) {
  const auto seen = [&](const std::optional<std::string>& visible) {
    std::vector<std::string> found;
    for (const Slot& slot : probe(visible))
      found.push_back(fmt::format("{:.6} {} {}", slot.device_name(), slot.hardware.memory >> 30,
                                  slot.hardware.power_limit.value_or(-1)));
    return found;
  };
  EXPECT_THAT(seen(std::nullopt), ElementsAre("GPU-aa 8 350", "GPU-cc 10 -1"));
  EXPECT_THAT(seen("1,0"), ElementsAre("GPU-cc 10 -1", "GPU-aa 8 350"));
  EXPECT_THAT(seen("GPU-cc,-1,0"), ElementsAre("GPU-cc 10 -1"));
  EXPECT_THAT(seen("2,0"), ElementsAre("GPU-aa 8 350")) << "the third that CUDA sees is partitioned";
  EXPECT_THAT(seen(""), testing::IsEmpty());
  EXPECT_EQ(probe("0").at(0).hardware.driver, "580.1");
  EXPECT_EQ(probe("0").at(0).hardware.runtime, "CUDA 12.8");
}

TEST_F(Gpus, WithoutADriverThereAreNoneAndNoReadings) {
  const Nvml missing("/no/such/library.so");
  EXPECT_THAT(missing.obstacle(), HasSubstr("no NVIDIA driver"));
  EXPECT_THAT(probe_nvidia_gpus(missing, fake_hardware(), std::nullopt), testing::IsEmpty());
  EXPECT_EQ(missing.joules("GPU-a"), std::nullopt);
  EXPECT_EQ(nvml.condition("GPU-unknown").core_clock, std::nullopt);
}

TEST_F(Gpus, EnergyHeatAndOtherProcessesAreThoseOfTheJobsOwnGpu) {
  const std::string hot = probe("1,0").at(0).device_name();
  const std::string capped = probe("1,0").at(1).device_name();
  const double before = nvml.joules(hot).value();
  EXPECT_EQ(nvml.joules(hot), before + 1.5);
  EXPECT_EQ(nvml.joules(capped), std::nullopt);

  const auto sensors = system_sensors(system_root(), nvml_library);
  const auto seen = [&](const std::vector<std::string>& gpus, std::optional<Seconds> own_cpu) {
    return judge_disturbance(sensors->read(gpus), sensors->read(gpus), own_cpu, Device::cuda);
  };
  using testing::Pair;
  EXPECT_THAT(seen({capped, hot}, 0),
              testing::UnorderedElementsAre(Pair(Flag::throttled, "the GPU's clock was held down by heat"),
                                            Pair(Flag::busy, "another process held the GPU")));
  EXPECT_FALSE(seen({hot}, std::nullopt).contains(Flag::busy));
  EXPECT_THAT(seen({capped}, 0), testing::IsEmpty());
  EXPECT_EQ(nvml.condition(capped).is_at_power_limit, true);
  EXPECT_THAT(seen({}, 0), testing::IsEmpty());
}

TEST_F(Gpus, AnAppleGpuIsNamedWithItsCores) {
  const Slot gpu = probe_apple_gpu(fake_hardware(), apple_library).value();
  EXPECT_EQ(gpu.hardware.device, Device::metal);
  EXPECT_EQ(gpu.hardware.name, "Model 1 (60-core GPU)");
  EXPECT_FALSE(probe_apple_gpu(fake_hardware(), nvml_library));
}

TEST_F(Gpus, WorkSideBySideButTakeTurnsWithTheCpu) {
  Wakeup impatient;
  impatient.raise();
  const auto take = [&](const char* device) {
    return DeviceLock::acquire({device}, false, impatient, nullptr);
  };
  {
    const auto first = take("GPU-a");
    EXPECT_TRUE(first && take("GPU-b"));
    EXPECT_FALSE(take("cpu"));
  }
  const auto cpu = take("cpu");
  EXPECT_TRUE(cpu);
  EXPECT_FALSE(take("metal"));
}

TEST_F(Gpus, AJobOnSeveralHoldsThemAll) {
  Wakeup impatient;
  impatient.raise();
  const auto take = [&](const std::set<std::string>& devices) {
    return DeviceLock::acquire(devices, false, impatient, nullptr);
  };
  const auto held = take({"GPU-b", "GPU-c"});
  EXPECT_FALSE(take({"GPU-a", "GPU-c"}));
  EXPECT_TRUE(held && take({"GPU-a", "GPU-d"})) << "the one that was refused keeps none";
}

TEST_F(Gpus, AMeterOfSeveralGivesTheirSumOrNothing) {
  const std::vector<std::string> both = mapped(probe("0,1"), &Slot::device_name);
  EXPECT_EQ(DeviceMeter(Device::cuda, both, nvml_library).used_gpu_memory(), 2);
  EXPECT_EQ(DeviceMeter(Device::cuda, both, nvml_library).joules(), std::nullopt) << "only one has a counter";
  EXPECT_GT(DeviceMeter(Device::cuda, {both.at(1)}, nvml_library).joules(), 0);
}

}  // namespace nightbench
