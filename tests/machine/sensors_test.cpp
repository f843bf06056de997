#include <sched.h>
#include <unistd.h>

#include "tests/agent/running.h"

namespace nightbench {

// Each run takes ten of its seconds, during which the next trouble in line happens.
class FakeSensors : public Sensors {
 public:
  SensorReading read(const std::vector<std::string>& /*gpus*/) const override {
    reading_.throttled = always_hot;
    if (std::exchange(during_run_, !during_run_)) {
      reading_.awake += 10;
      if (!troubles.empty()) {
        troubles.front()(reading_);
        troubles.erase(troubles.begin());
      }
    }
    return reading_;
  }

  mutable std::vector<std::function<void(SensorReading&)>> troubles;
  bool always_hot = false;

 private:
  mutable SensorReading reading_{.cpus = 4, .cpu_busy = 0};
  mutable bool during_run_ = false;
};

class Disturbed : public Running {
 protected:
  Disturbed() { runner.sensors = sensors; }

  // Each run reports its own number.
  Result numbered_run(int reruns = 2) const {
    Job job = shell(
        R"(echo >> runs; echo '{"event":"samples","metric":"run","unit":"","values":['$(wc -l < runs)']}' > $NIGHTBENCH_EVENTS)");
    job.reruns = reruns;
    return run(job).result;
  }

  static void sleeps(SensorReading& reading) { reading.asleep += 3600; }
  static void is_loaded(SensorReading& reading) { *reading.cpu_busy += 10; }

  std::shared_ptr<FakeSensors> sensors = std::make_shared<FakeSensors>();
};

TEST_F(Disturbed, ARunThatSleptIsDiscardedKeptOnRecordAndDoneAgain) {
  sensors->troubles = {sleeps, is_loaded};
  const Result result = from_record(to_record(numbered_run()));
  EXPECT_THAT(result.flags, testing::IsEmpty());
  EXPECT_THAT(result.metrics.at("run").values, ElementsAre(3));
  ASSERT_EQ(result.discarded.size(), 2);
  EXPECT_EQ(result.discarded[0].reason, "the machine slept for 1h 00m");
  EXPECT_EQ(result.discarded[1].reason, "other work kept 1.0 of 4 CPUs busy");
  EXPECT_THAT(result.discarded[1].metrics.at("run").values, ElementsAre(2));
}

TEST_F(Disturbed, AMachineThatIsAlwaysThrottledKeepsItsFlagAndIsNotRetriedForEver) {
  sensors->always_hot = true;
  EXPECT_EQ(numbered_run().discarded.size(), 2);
  for (int job = 0; job < 3; ++job) {
    const Result result = numbered_run();
    EXPECT_EQ(result.status, Status::ok);
    EXPECT_THAT(result.flags, ElementsAre(Flag::throttled));
    EXPECT_THAT(result.discarded, testing::IsEmpty());
  }
  sensors->troubles = {is_loaded};
  EXPECT_EQ(numbered_run().discarded.size(), 1);

  sensors->always_hot = false;
  for (int job = 0; job < 10; ++job) numbered_run();
  sensors->troubles = {[](SensorReading& reading) { ++reading.throttle_events; }};
  EXPECT_EQ(numbered_run().discarded.size(), 1);
}

TEST_F(Disturbed, WithNoRerunsItIsOnlyFlagged) {
  sensors->troubles = {[](SensorReading& reading) { reading.swapped_bytes += 1e8; }};
  EXPECT_THAT(numbered_run(0).flags, ElementsAre(Flag::swapped));
}

TEST(Disturbances, LeaveOutTheJobsOwnLoadAndWhatAGpuCanSpare) {
  const SensorReading before{.cpus = 8, .cpu_busy = 100};
  const SensorReading after{.awake = 10, .cpus = 8, .cpu_busy = 140};
  EXPECT_THAT(judge_disturbance(before, after, 39, Device::cpu), testing::IsEmpty());
  EXPECT_TRUE(judge_disturbance(before, after, 30, Device::cpu).contains(Flag::busy));
  EXPECT_THAT(judge_disturbance(before, after, 10, Device::cuda), testing::IsEmpty());
  EXPECT_THAT(judge_disturbance(before, after, std::nullopt, Device::cpu), testing::IsEmpty());
}

#ifdef __linux__
TEST(SystemSensors, ReadTheKernelsFiles) {
  const ScratchFolder root;
  const auto put = [&](const std::string& name, const std::string& text) {
    make_folders((root.path() / name).parent_path());
    write_file(root.path() / name, text + "\n");
  };
  const int cpu = ::sched_getcpu();
  put("proc/stat", fmt::format("cpu  9 9 9 9 9 9 9 9 0 0\ncpu{} 100 200 300 5000 5000 40 50 10 77 0\ncpu1023 "
                               "9 9 9 9 9 9 9 9 0 0\nintr 5",
                               cpu));
  put("proc/vmstat", "pgpgin 99\npswpin 2\npswpout 3");
  put(fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle/core_throttle_count", cpu), "4");
  put(fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle/core_throttle_max_time_ms", cpu), "999");
  for (const auto& [file, text] :
       std::map<std::string, std::string>{{"thermal/fan/type", "Fan"},
                                          {"thermal/fan/cur_state", "1"},
                                          {"thermal/cpu/type", "Processor"},
                                          {"thermal/cpu/cur_state", "0"},
                                          {"power_supply/mouse/type", "Battery"},
                                          {"power_supply/mouse/scope", "Device"},
                                          {"power_supply/mouse/status", "Discharging"},
                                          {"power_supply/BAT0/type", "Battery"},
                                          {"power_supply/BAT0/status", "Full"}}) {
    put("sys/class/" + file, text);
  }
  const auto sensors = system_sensors(root.path());
  const SensorReading calm = sensors->read({});
  EXPECT_EQ(calm.cpus, 1);
  EXPECT_EQ(calm.cpu_busy, 7);
  EXPECT_EQ(calm.swapped_bytes, 5 * ::sysconf(_SC_PAGESIZE));
  EXPECT_EQ(calm.throttle_events, 4);
  EXPECT_FALSE(calm.throttled || calm.on_battery);
  put("sys/class/thermal/cpu/cur_state", "2");
  put("sys/class/power_supply/BAT0/status", "Discharging");
  EXPECT_TRUE(sensors->read({}).throttled && sensors->read({}).on_battery);
}
#endif

}  // namespace nightbench
