#include <csignal>

#include "base/folders.h"
#include "tests/checkpoints/fake_hub.h"
#include "tests/fleet/fleet.h"
#include "tests/support/repository.h"

namespace nightbench {

// What a fleet must not lose when its files are replaced or removed around it.
class FleetKeeping : public Fleet {
 protected:
  void stop_coordinator() {
    coordinator->signal(SIGTERM);
    ASSERT_EQ(coordinator->wait().code, 0);
  }
};

TEST_F(FleetKeeping, ARevokedKeyStaysRevokedAfterARestoreOrACopy) {
  join_agent("thief", token);
  ASSERT_EQ(nightbench({"backup", "b.db"}).code, 0);
  ASSERT_EQ(nightbench({"revoke", "thief"}).code, 0);
  join_agent("later", token);
  EXPECT_THAT(nightbench({"restore", "b.db"}).err, HasSubstr("in use"));
  for (const bool copies : {false, true}) {
    stop_coordinator();
    if (copies) {
      write("r.db", read("b.db"));
    } else {
      ASSERT_EQ(nightbench({"restore", "b.db"}).code, 0);
    }
    restart_coordinator();
    EXPECT_THAT(nightbench({"agent", "--state-dir", "thief"}).err, HasSubstr("does not accept this key"));
    EXPECT_TRUE(copies || start({"agent", "--state-dir", "later"})->says("connected to"));
  }
}

TEST_F(FleetKeeping, AResultOfASweepThatTheDatabaseLacksIsKeptAndBothSidesSaySo) {
  const auto agent = join_agent("a", token);
  ASSERT_EQ(nightbench({"backup", "b.db"}).code, 0);
  submit(gated_sweep(1) + "reruns: 0");
  ASSERT_TRUE(reaches_runs(1));
  stop_coordinator();
  write("go", "");
  ASSERT_TRUE(agent->says(": ok"));
  for (const char* name : {"r.db-wal", "r.db-shm"}) std::filesystem::remove(path(name));
  write("r.db", read("b.db"));
  restart_coordinator();

  ASSERT_TRUE(agent->says("the coordinator did not store the result"));
  EXPECT_TRUE(coordinator->says("is not stored"));
  const std::vector<Path> kept(std::filesystem::directory_iterator(path("a/unstored")), {});
  ASSERT_EQ(kept.size(), 1);
  EXPECT_EQ(nightbench({"import", kept[0]}).code, 0);
  EXPECT_THAT(rows("SELECT status, machine_name FROM results"), ElementsAre("ok|a"));
}

TEST_F(FleetKeeping, AWaitingSweepOutlivesTheCache) {
  write("bench.sh", "test -f in-the-commit");
  ScratchRepository(path("repo")).commit({{"in-the-commit", ""}});
  write("s.yaml",
        "params: {engine: command, repo: repo, command: [sh, bench.sh]}\nfiles: [bench.sh]\ntrials: 1");
  ASSERT_EQ(start({"submit", "s.yaml"}, {"NIGHTBENCH_CACHE_DIR=" + path("cache").native()})->wait().code, 0);
  for (const char* name : {"cache", "repo", "bench.sh"})
    EXPECT_GT(std::filesystem::remove_all(path(name)), 0);
  const auto agent = join_agent("a", token);
  final_status();
  std::filesystem::remove_all(path("a/cache"));
  EXPECT_EQ(nightbench({"retry", "--status", "ok", "--wait"}).code, 0);
  EXPECT_THAT(rows("SELECT status FROM results"), ElementsAre("ok", "ok"));
}

TEST_F(FleetKeeping, AModelThatTheHubsCacheHasLostIsDownloadedAgain) {
  FakeHub hub;
  hub.with(
      [](FakeHub::State& state) { state.files = {{"config.json", "{}"}, {"model.safetensors", "weights"}}; });
  const std::vector<std::string> online = {"HF_HUB_OFFLINE=0", "HF_ENDPOINT=" + hub.endpoint(),
                                           "HF_HOME=" + path("hub").native()};
  write("s.yaml",
        "params: {engine: command, model: 'hf:org/model', command: [grep, weights, "
        "'{model}/model.safetensors']}\ntrials: 1");
  ASSERT_EQ(start({"submit", "s.yaml"}, online)->wait().code, 0);
  std::filesystem::remove_all(path("hub"));
  const auto agent = join_agent("a", token, online);
  final_status();
  EXPECT_THAT(rows("SELECT status, error FROM results"), ElementsAre("ok|NULL"));
}

#ifdef __linux__
TEST_F(FleetKeeping, NoJobStartsBeforeTheLastResultIsSynced) {
  // LD_PRELOAD takes no path with a space, which the build's may have.
  std::filesystem::copy_file(program_folder() / "fakes/slow-sync.so", path("slow-sync.so"));
  const auto agent =
      join_agent("a", token,
                 {"LD_PRELOAD=" + path("slow-sync.so").native(), "SYNC_LOG=" + path("order").native(),
                  "ASAN_OPTIONS=verify_asan_link_order=0"});
  submit("params: {engine: command, command: [sh, -c, 'echo job >> order']}\ntrials: 3\nreruns: 0");
  ASSERT_TRUE(eventually([&] { return std::ranges::count(read("order"), '\n') == 6; }));
  EXPECT_EQ(read("order"), "job\nsynced\njob\nsynced\njob\nsynced\n");
}
#endif

#ifdef __linux__
TEST_F(FleetKeeping, HostsThatWereClonedWithOneIdAreTwoMachines) {
  std::vector<std::unique_ptr<Program>> agents;
  for (const std::string host : {"24", "215"}) {
    write(host + "/sys/class/net/eth0/address", "52:54:00:00:00:" + host);
    write(host + "/sys/class/net/eth0/addr_assign_type", "0");
    write(host + "/sys/class/net/eth0/device", "");
    agents.push_back(join_agent(host, token, {"NIGHTBENCH_SYSTEM_ROOT=" + path(host).native()}));
  }
  submit("params: {engine: command, command: ['true']}\nrun_on: {each: machine}\ntrials: 2");
  final_status();
  EXPECT_THAT(
      rows("SELECT count(*), count(DISTINCT machine_name) FROM results GROUP BY machine_id, series_id"),
      ElementsAre("2|1", "2|1"));
}
#endif

}  // namespace nightbench
