#include <cstdlib>
#include <future>

#include "checkpoints/hashing.h"
#include "engine/model/presets.h"
#include "machine/processes/process.h"
#include "tests/agent/running.h"
#include "tests/support/random_model.h"

namespace nightbench {

TEST_F(Running, ACommandGetsItsJobAndEachValueAsOneArgument) {
  const std::string awkward = "-rf \"a b\" $(touch made) {batch} ';";
  const Attempt attempt = run(shell(R"(printf %s "$1"; cat > job.json)", {{"x", awkward}, {"batch", 4}}));
  EXPECT_EQ(attempt.log, awkward);
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "made"));
  const Json params = parse_json(read("job.json")).at("params");
  EXPECT_EQ(params.at("batch"), 4);
  EXPECT_EQ(params.at("threads"), 4);
  EXPECT_EQ(params.at("device"), "cpu");
  EXPECT_EQ(fill_placeholders("{{a}} {b} {a {a}{a} {}", {{"a", 1.5}}), "{1.5} {b} {a 1.51.5 {}");
}

TEST_F(Running, EachWayOfFailingHasItsReason) {
  EXPECT_EQ(outcome(shell("echo first; echo why >&2; exit 3")), "failed: exited with status 3: why");
  EXPECT_THAT(outcome(shell("kill -USR1 $$")), HasSubstr("failed: killed by signal"));
  EXPECT_THAT(outcome(shell("", {{"command", Value::List{"./no-such-program"}}})),
              HasSubstr("failed: cannot run ./no-such-program"));
  EXPECT_THAT(outcome(shell("echo nonsense > $NIGHTBENCH_EVENTS")), HasSubstr("failed: events line 1"));
  EXPECT_EQ(outcome(shell(
                R"(echo '{"event":"status","status":"oom","reason":"full"}' > $NIGHTBENCH_EVENTS; exit 1)")),
            "oom: full");
  EXPECT_THAT(outcome(shell("", {{"engine", "pytorch"}, {"python", "no-python"}})),
              HasSubstr("unsupported: there is no no-python"));
  EXPECT_THAT(outcome(shell("", {{"device", "cuda"}})), HasSubstr("unsupported: this machine has no cuda"));
  EXPECT_THAT(outcome(shell("kill $PPID; sleep 600")), HasSubstr("failed: something other than its agent"));
  EXPECT_THAT(
      outcome(shell(R"(echo '{"event":"generation","token_times":[1],"warmup":true}' > $NIGHTBENCH_EVENTS)")),
      HasSubstr("marked as a warm-up"));
  write_file(folder.path() / "crlf.sh", "#!/bin/sh\r\n");
  std::filesystem::permissions(folder.path() / "crlf.sh", std::filesystem::perms::owner_all);
  EXPECT_THAT(outcome(shell("", {{"command", Value::List{"./crlf.sh"}}})), HasSubstr("CRLF"));
  runner.profile.allows_commands = false;
  EXPECT_THAT(outcome(shell("touch ran")), HasSubstr("--allow-commands"));
  EXPECT_FALSE(std::filesystem::exists(folder.path() / "ran"));
}

TEST_F(Running, ATimeoutEndsTheWholeTreeAndKeepsTheLog) {
  Job job = shell("trap '' TERM; sleep 600 & echo $! > child; echo started; wait");
  job.timeout = 1;
  const Attempt attempt = run(job);
  EXPECT_EQ(attempt.result.status, Status::timeout);
  EXPECT_EQ(attempt.log, "started\n");
  EXPECT_TRUE(eventually([&] { return !process_exists(read("child")); }));
}

#ifdef __linux__
TEST_F(Running, AChildThatLeftTheGroupDoesNotOutliveTheJob) {
  EXPECT_EQ(outcome(shell(
                "setsid sh -c 'echo $$ > child; exec sleep 600' & until [ -s child ]; do sleep 0.01; done")),
            "ok: ");
  EXPECT_FALSE(process_exists(read("child")));
}

TEST_F(Running, AJobWhoseSupervisorIsKilledLeavesNothingAndRunsAgain) {
  EXPECT_EQ(outcome(shell("test -e child || { sleep 600 & echo $! > child; kill -9 $PPID; wait; }")), "ok: ");
  EXPECT_TRUE(eventually([&] { return !process_exists(read("child")); }));
  EXPECT_EQ(outcome(shell("kill -9 $PPID; sleep 600")), "failed: the job's supervisor was killed, 3 times");
}
#endif

TEST_F(Running, ACancelledJobLeavesNoResult) {
  auto attempt =
      std::async(std::launch::async, [&] { return try_run(shell("echo $$ > child; exec sleep 600")); });
  EXPECT_TRUE(eventually([&] { return !read("child").empty(); }));
  cancel.raise();
  EXPECT_FALSE(attempt.get());
  EXPECT_FALSE(process_exists(read("child")));
}

TEST_F(Running, ALongLogKeepsItsTwoEndsAsValidText) {
  const std::string log = run(shell(R"(printf 'start\377'; yes | head -c 3000000; echo end)")).log;
  EXPECT_THAT(log, AllOf(testing::StartsWith("start\uFFFD"), HasSubstr("bytes left out"),
                         testing::EndsWith("end\n")));
  EXPECT_LT(log.size(), kMaxLogBytes + 100);
  std::string numbers;
  for (int number = 1; number <= 100000; ++number) numbers += std::to_string(number) + "\n";
  EXPECT_TRUE(run(shell("seq 1 100000")).log.ends_with(numbers.substr(numbers.size() - kMaxLogBytes / 2)));
}

TEST_F(Running, PeakMemoryIsTheJobsOwnAndNotItsAgents) {
  const std::string ballast(size_t{300} << 20, 'x');
  const auto peak = [&](const std::string& script) {
    return run(shell(script)).result.metrics.at("peak_memory_bytes").values.at(0);
  };
  EXPECT_LT(peak("true"), static_cast<double>(ballast.size()) / 3);
  EXPECT_GT(peak("dd if=/dev/zero of=/dev/null bs=150000000 count=1"), 150e6);
}

TEST_F(Running, TheAgentsSecretsStayOutOfAJob) {
  ::setenv("HF_TOKEN", "very-secret", 1);
  const std::string log = run(shell("env")).log;
  ::unsetenv("HF_TOKEN");
  EXPECT_THAT(log, AllOf(HasSubstr("NIGHTBENCH_EVENTS="), Not(HasSubstr("very-secret"))));
}

TEST_F(Running, AgentsOfOneMachineTakeTurnsUnlessSlotsAreShared) {
  const auto together = [&](const std::string& script) {
    auto other = std::async(std::launch::async, [&] { return run(shell(script)).result; });
    return std::array{run(shell(script)).result, other.get()};
  };
  for (const Result& result : together("mkdir alone && sleep 0.2 && rmdir alone")) {
    EXPECT_EQ(result.status, Status::ok);
    EXPECT_THAT(result.flags, testing::IsEmpty());
  }
  runner.profile.slots.push_back(runner.profile.slots[0]);
  EXPECT_THAT(run(shell("true")).result.flags, testing::IsEmpty());
  for (const Result& result : together("echo >> both; until [ $(wc -l < both) -eq 2 ]; do sleep 0.01; done"))
    EXPECT_THAT(result.flags, ElementsAre(Flag::shared));
}

TEST_F(Running, ChangedWeightsAreNeverRecordedUnderTheirOldHash) {
  const Path model = folder.path() / "model";
  write_model(model, check_config(Architecture::gpt2));
  Job job = shell("printf x >> {model}/model.safetensors", {{"model", "m"}});
  job.model = {model, identify_checkpoint(model, FileHashes(folder.path())), std::nullopt};
  for (const char* reason : {"changed while the job ran", "not the checkpoint that was submitted"}) {
    const Result result = run(job).result;
    EXPECT_THAT(result.error.value_or(""), HasSubstr(reason));
    EXPECT_FALSE(result.checkpoint);
  }
}

TEST_F(Running, DamagedRandomWeightsAreMadeAgain) {
  Job job = shell("printf x >> {model}/model.safetensors", {{"model", "random:m"}});
  job.model = {.random_config = check_config(Architecture::gpt2)};
  Job harmless = job;
  harmless.params["command"] = Value::List{"true"};
  const std::string hash = run(harmless).result.checkpoint.value().sha256;
  EXPECT_EQ(run(job).result.status, Status::failed);
  EXPECT_EQ(run(harmless).result.checkpoint.value().sha256, hash);
}

TEST_F(Running, AResultIsDatedByTheCoordinatorsClock) {
  clock_offset = 86400;
  const std::string earliest = iso_time(wall_now() + clock_offset);
  const Result result = run(shell("true")).result;
  EXPECT_GE(result.started_at, earliest);
  EXPECT_GE(result.finished_at, result.started_at);
}

TEST_F(Running, TwoGpusRunAtOnceAndEachJobSeesItsOwn) {
  runner.profile.slots = {{fake_hardware(Device::cuda), true, "GPU-a"},
                          {fake_hardware(Device::cuda), true, "GPU-b"}};
  const Job job = shell(
      "printf $CUDA_VISIBLE_DEVICES; echo >> both; until [ $(wc -l < both) -eq 2 ]; do sleep 0.01; done");
  auto second = std::async(std::launch::async, [&] { return try_run(job, 1).value(); });
  for (const std::string gpu : {"GPU-a", "GPU-b"}) {
    const Attempt attempt = gpu == "GPU-a" ? run(job) : second.get();
    EXPECT_EQ(attempt.log, gpu);
    EXPECT_EQ(attempt.result.device_id, gpu);
    EXPECT_THAT(attempt.result.flags, testing::IsEmpty());
  }
}

TEST_F(Running, ACheckpointIsFetchedOnceAndAgainIfItIsDamaged) {
  const Path elsewhere = folder.path() / "elsewhere";
  write_model(elsewhere, check_config(Architecture::gpt2));
  PinnedModel pinned{"/no/such/folder", identify_checkpoint(elsewhere, FileHashes(folder.path()))};
  int64_t fetched = 0;
  const auto obtain = [&] {
    fetched = 0;
    return runner.models.obtain(pinned, cancel, [&](StreamWriter& writer) {
      while (!writer.is_complete()) {
        const std::string bytes = read_chunk(elsewhere, pinned.checkpoint->files, writer.offset()).bytes;
        writer.append(bytes);
        fetched += std::ssize(bytes);
      }
    });
  };
  const Path config = obtain().path / "config.json";
  EXPECT_EQ(fetched, stream_size(pinned.checkpoint->files));
  obtain();
  EXPECT_EQ(fetched, 0);
  std::filesystem::remove(config);
  write_file(config, std::string(static_cast<size_t>(pinned.checkpoint->files.back().size), ' '));
  obtain();
  EXPECT_EQ(fetched, pinned.checkpoint->files.back().size);
  pinned.checkpoint->sha256 = sha256("another model");
  EXPECT_THAT(error_of(obtain), HasSubstr("do not make up the checkpoint"));
}

}  // namespace nightbench
