#include <csignal>

#include "agent/adapters/server_process.h"
#include "base/folders.h"
#include "machine/processes/process.h"
#include "machine/processes/process_tree.h"
#include "tests/fleet/fleet.h"
#include "tests/support/lifeline.h"
#include "tests/support/repository.h"

namespace nightbench {

class ServingFleet : public Fleet {
 protected:
  static std::string server() { return program_folder() / "token-server"; }
  std::vector<std::string> servers() const { return split(trim(read("pids")), '\n'); }
};

TEST_F(ServingFleet, AnAgentIsSentTheWorkloadAndTheTokenizerAndLoadPointsShareItsServer) {
  write("model/config.json", "{}");
  write("model/model.safetensors", "weights");
  write("model/tokenizer.json", "the tokenizer");
  write("w.jsonl", "{\"prompt\": \"first\"}\n{\"prompt\": \"second\"}\n");
  write("s.yaml", fmt::format(R"(params:
  engine: server
  command: [sh, -c, 'cat "$1"/model.safetensors "$1"/tokenizer.json > {0}; exec "$0" --port {{port}} --pids {1} --ttft 5', {2}, "{{model}}"]
  model: model
  workload: w.jsonl
  requests: 5
matrix: {{concurrency: [1, 2, 3]}}
trials: 2
)",
                              path("seen").native(), path("pids").native(), server()));
  // As a remote user, whose files are uploaded.
  const std::string home = "XDG_DATA_HOME=" + path("login").native();
  ASSERT_EQ(Program(path(""), {"login", invite("1", "submit")}, {home}).wait().code, 0);
  const Ended submitted = Program(path(""), {"submit", "s.yaml"}, {home}).wait();
  ASSERT_EQ(submitted.code, 0) << submitted.err;
  for (const char* gone : {"model", "w.jsonl"}) std::filesystem::remove_all(path(gone));
  const auto agent = join_agent("a", token, {"XDG_CACHE_HOME=" + path("elsewhere").native()});
  EXPECT_EQ(final_status().at("ok"), 6) << agent->err();
  EXPECT_EQ(read("seen"), "weightsthe tokenizer");
  EXPECT_THAT(servers(), AllOf(testing::SizeIs(2), testing::Each(testing::ResultOf(process_exists, false))));
  EXPECT_THAT(
      rows("SELECT count(*), min(ttft) >= 0.005, count(DISTINCT result_id) FROM requests WHERE NOT warmup"),
      ElementsAre("30|1|6"));
  EXPECT_EQ(nightbench({"verify"}).code, 0);
}

TEST_F(ServingFleet, ARunningServerGetsTheKeyFromSecretsWhichIsStoredNowhere) {
  const std::string key = "k3y-of-the-test-9f8e7d";
  const std::string port = std::to_string(free_port());
  const ServerProcess running({{server(), "--port", port, "--key", key}, path(""), "/dev/null"}, path(""));
  write("s.yaml", fmt::format("params: {{engine: server, url: 'http://127.0.0.1:{}/v1', requests: "
                              "3}}\nsecrets: [MY_KEY]\ntrials: 1",
                              port));
  const Ended right = start({"run", "s.yaml"}, {"MY_KEY=" + key})->wait();
  EXPECT_EQ(right.code, 0) << right.err;
  // The server repeats a wrong key in its answer.
  const Ended wrong = start({"run", "s.yaml"}, {"MY_KEY=" + key + "-wrong"})->wait();
  EXPECT_THAT(wrong.err, AllOf(HasSubstr("wants an API key"), Not(HasSubstr(key))));
  EXPECT_THAT(rows("SELECT status, json_extract(environment, '$.\"server model\"'), device FROM results JOIN "
                   "setups USING (result_id)"),
              testing::UnorderedElementsAre("ok|counting|NULL", "failed|NULL|NULL"));
  EXPECT_THAT(read("r.db") + read("r.db-wal"), Not(HasSubstr(key)));
}

TEST_F(ServingFleet, ACommitOfTheServerThatIsSlowerFailsTheGate) {
  const ScratchRepository repository(path("repo"));
  const auto script = [&](int ttft) {
    return fmt::format("#!/bin/sh\nexec {} \"$@\" --ttft {}\n", shell_quoted(server()), ttft);
  };
  const std::string before = repository.commit({{"serve", script(1)}});
  const std::string after = repository.commit({{"serve", script(150)}});
  write("m.gguf", "GGUF");
  const Ended ended = run(
      fmt::format("params: {{engine: server, server: llama.cpp, model: m.gguf, repo: repo, request_rate: "
                  "100, requests: 4, warmup: 0,\n"
                  "  build: [[mkdir, -p, build/bin], [install, serve, build/bin/llama-server]]}}\nmatrix: "
                  "{{commit: ['{}', '{}']}}\npair_on: commit\nreruns: 0",
                  before, after));
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT DISTINCT code_commit FROM results JOIN metrics USING (result_id) WHERE metric = "
                   "'ttft' AND min >= 0.15"),
              ElementsAre(after));
  const Ended gate = nightbench(
      {"compare", "commit=" + before, "commit=" + after, "--metric", "ttft.p99", "--fail-if-slower", "5%"});
  EXPECT_EQ(gate.code, 1) << gate.out << gate.err;
  EXPECT_THAT(gate.err, HasSubstr("too few samples for ttft.p99"));
  EXPECT_EQ(nightbench({"reproduce", "last", "--trials", "1"}).code, 0);
}

TEST_F(ServingFleet, PlanRefusesAMalformedWorkloadWithItsLine) {
  write("w.jsonl", "{\"prompt\": \"a\"}\n{\"prompt\": }\n");
  write("s.yaml", "params: {engine: server, url: 'http://127.0.0.1:1', workload: w.jsonl}");
  const Ended ended = nightbench({"plan", "s.yaml"});
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("w.jsonl:2: this entry is not valid JSON"));
}

// `ops/test-slow chaos` runs it with 30 kills.
TEST_F(ServingFleet, KillingTheAgentTheCoordinatorAndTheServerLeavesOneResultAJobAndNoServer) {
  const uint64_t kills = size_from("NIGHTBENCH_CHAOS_KILLS", 6);
  const uint64_t jobs = 4 * (kills / 2 + 2);
  Random random(size_from("NIGHTBENCH_FIRST_SEED", 0));
  restart_coordinator({"--lease", "2s"});
  auto agent = join_agent("a", token);
  const Lifeline lifeline(path("lifeline"));
  submit(
      fmt::format("params: {{engine: server, command: [sh, -c, 'exec \"$0\" \"$@\" 9> lifeline', {}, --port, "
                  "'{{port}}', --pids, pids, --daemon, --ttft, 20, --startup, 50], requests: 6}}\n"
                  "matrix: {{concurrency: [1, 2], prompt_len: [16, 32]}}\nreruns: 0\ntrials: {}",
                  server(), jobs / 4));
  ASSERT_TRUE(eventually([&] { return lifeline.is_held(); }));
  const auto done = [&] { return std::stoull(rows("SELECT count(*) FROM results").at(0)); };
  uint64_t servers_killed = 0;
  for (uint64_t kill = 0; kill < kills; ++kill) {
    ASSERT_TRUE(eventually([&] { return done() > kill * (jobs - 4) / kills; }))
        << coordinator->err() << agent->err();
    std::this_thread::sleep_for(std::chrono::milliseconds(random.below(250)));
    const uint64_t who = shuffled(kill % 3, 3, kill / 3);
    if (who == 0) restart_coordinator({"--lease", "2s"});
    if (who == 1) agent.reset(), agent = start_agent("a", token);
    // The last but one is the server, and the last its child.
    const auto kill_server = [&] {
      return ::kill(std::stoi(servers().end()[-2]), SIGKILL) == 0 || done() == jobs;
    };
    if (who == 2) servers_killed += eventually(kill_server) ? 1U : 0U;
  }
  EXPECT_EQ(final_status().at("done"), jobs);
  EXPECT_THAT(rows("SELECT count(*), count(DISTINCT point_id || trial) FROM results"),
              ElementsAre(fmt::format("{0}|{0}", jobs)));
  EXPECT_THAT(rows("SELECT error FROM results WHERE status != 'ok'"),
              AllOf(testing::SizeIs(testing::Le(servers_killed)),
                    testing::Each(HasSubstr("the server ended: killed by signal 9"))));
  EXPECT_TRUE(eventually([&] { return !lifeline.is_held(); })) << "a server's process is left";
  fmt::print("{} jobs had {} servers, through {} kills\n", jobs, servers().size() / 2, kills);
}

}  // namespace nightbench
