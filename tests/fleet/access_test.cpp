#include "base/digest.h"
#include "engine/model/presets.h"
#include "protocol/membership.h"
#include "tests/fleet/fleet.h"
#include "tests/support/random_model.h"
#include "tests/support/repository.h"

namespace nightbench {

class FleetAccess : public Fleet {
 protected:
  // As on a laptop with a home of its own, and no database.
  std::unique_ptr<Program> start_remote(const std::vector<std::string>& arguments) const {
    return std::make_unique<Program>(
        path(""), arguments,
        std::vector<std::string>{"XDG_DATA_HOME=" + path("laptop").native(), "USER=tester",
                                 "XDG_CACHE_HOME=" + path("laptop/cache").native()});
  }
  Ended remote(const std::vector<std::string>& arguments) const { return start_remote(arguments)->wait(); }
  void log_in() const {
    write("stdin", invite("1", "submit") + "\n");
    ASSERT_EQ(remote({"login", "-"}).code, 0);
    std::filesystem::remove(path("stdin"));
  }
};

TEST_F(FleetAccess, AUsedUpTokenAndOneOfAnotherRoleAreRefused) {
  const std::string once = invite("1");
  const auto first = join_agent("first", once);
  const Ended second = nightbench({"agent", "--join", once, "--state-dir", "second"});
  EXPECT_EQ(second.code, 2);
  EXPECT_THAT(second.err, HasSubstr("used up"));
  EXPECT_THAT(nightbench({"agent", "--state-dir", "first"}).err, HasSubstr("another agent is using"));
  EXPECT_THAT(remote({"login", token}).err, HasSubstr("invite --role submit"));
  EXPECT_EQ(nightbench({"revoke", token}).code, 0);
  EXPECT_EQ(start_agent("third", token)->wait().code, 2);
}

TEST_F(FleetAccess, RevokingEndsALiveAgentAndKeepsItOut) {
  const auto one = join_agent("one", token);
  submit(gated_sweep(1));
  ASSERT_TRUE(reaches_runs(1));
  EXPECT_EQ(nightbench({"revoke", "one"}).code, 0);
  const Ended ended = one->wait();
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("revoked"));
  EXPECT_FALSE(process_exists(read("ran")));
  EXPECT_EQ(start_agent("one", token)->wait().code, 2);
  EXPECT_EQ(json({"agents"}).at(0).at("state"), "revoked");
  write("go", "");
  const auto two = join_agent("two", token);
  EXPECT_EQ(final_status().at("ok"), 1);
}

TEST_F(FleetAccess, RevokingEndsALoginsOpenConnection) {
  log_in();
  submit(command_sweep(1));
  const auto watching = start_remote({"status", "--watch"});
  ASSERT_TRUE(watching->says("no agent is connected"));
  EXPECT_EQ(nightbench({"revoke", json({"keys"}).back().at("key_id")}).code, 0);
  EXPECT_THAT(watching->wait().err, HasSubstr("does not accept this key"));
}

TEST_F(FleetAccess, AnAgentWithoutAllowCommandsIsGivenNone) {
  const auto agent = start({"agent", "--state-dir", "one"}, {"NIGHTBENCH_TOKEN=" + token});
  ASSERT_TRUE(agent->says("connected to"));
  submit(gated_sweep(1) + "run_on: {wait: 0s}");
  EXPECT_EQ(final_status().at("skipped"), 1);
  EXPECT_THAT(rows("SELECT error FROM results"), ElementsAre(HasSubstr("--allow-commands")));
  EXPECT_EQ(runs(), 0);
}

TEST_F(FleetAccess, NoSecretReachesALogAResultOrAJob) {
  const auto agent = join_agent("one", token, {"NIGHTBENCH_TOKEN=" + token, "COPY=" + token});
  write("token", token);
  write("job.sh", fmt::format(R"sh(env > seen; cat /proc/{}/cmdline >> seen; cat token
echo '{{"event":"status","status":"failed","reason":"'$(cat token)'"}}' > $NIGHTBENCH_EVENTS)sh",
                              agent->pid()));
  submit("params: {engine: command, command: [sh, job.sh]}\ntrials: 1");
  EXPECT_EQ(final_status().at("failed"), 1);
  const std::string everything = agent->err() + coordinator->err() + nightbench({"logs"}).out +
                                 nightbench({"status", token, token}).err + read("seen") + read("r.db") +
                                 read("r.db-wal");
  EXPECT_THAT(everything, AllOf(HasSubstr("failed: ***"), HasSubstr("NIGHTBENCH_EVENTS=")));
  for (const std::string& secret :
       {token.substr(70, 40), Invitation::from_token(token).keys.secret_key, read("one/key").substr(0, 40),
        read("r.db-state/coordinator.key").substr(0, 40)})
    EXPECT_EQ(everything.find(secret), std::string::npos);
  EXPECT_EQ(std::filesystem::status(path("one/key")).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

TEST_F(FleetAccess, ALoginSubmitsItsOwnCheckpointAndReadsAsTheOwnerDoes) {
  log_in();
  write_model(path("model"), check_config(Architecture::llama));
  const std::string hash = sha256(read("model/model.safetensors"));
  write("s.yaml", "params: {model: model, prompt_len: 2, new_tokens: 2, warmup: 0, repeats: 1}\ntrials: 2");
  const auto submitting = start_remote({"submit", "s.yaml", "--wait"});
  ASSERT_TRUE(submitting->says("waiting: no agent is connected"));
  std::filesystem::remove_all(path("model"));
  restart_coordinator();
  const auto agent = join_agent("one", token);
  const Ended ended = submitting->wait();
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.err, HasSubstr("decode.throughput"));
  EXPECT_THAT(rows("SELECT status, checkpoint_sha256, count(*) FROM results GROUP BY 1"),
              ElementsAre("ok|" + hash + "|2"));

  const std::string large =
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 30) SELECT printf('%.*c', "
      "100000, i) AS x FROM n";
  for (const std::vector<std::string>& command :
       std::vector<std::vector<std::string>>{{"status"},
                                             {"agents"},
                                             {"query", "--results"},
                                             {"show", "last"},
                                             {"logs"},
                                             {"history"},
                                             {"audit", hash},
                                             {"verify"},
                                             {"bundle", "status=ok"},
                                             {"compare", "trial=1", "trial=2"},
                                             {"sql", large, "--format", "csv"},
                                             {"sql", "DELETE FROM jobs"},
                                             {"show", "ffffff"}}) {
    const Ended there = remote(command);
    const Ended here = nightbench(command);
    EXPECT_TRUE(std::tie(there.code, there.out, there.err) == std::tie(here.code, here.out, here.err))
        << command[0] << ": " << there.err;
  }
  EXPECT_EQ(remote({"export", "--as", "jsonl", "-o", "mine.jsonl"}).code, 0);
  EXPECT_EQ(read("mine.jsonl"), nightbench({"export", "--as", "jsonl"}).out);
  write("theirs.json", R"({"avg_latency": 2, "latencies": [1, 3]})");
  EXPECT_THAT(remote({"import", "theirs.json"}).err, HasSubstr("added 1 result"));
  write_model(path("again"), check_config(Architecture::llama));
  EXPECT_THAT(remote({"audit", "again", "--rerun", "--trials", "1"}).err,
              AllOf(HasSubstr("on the fleet"), HasSubstr("identical")));
  EXPECT_THAT(remote({"backup", "copy.db"}).err, HasSubstr("has 4 results"));
  EXPECT_EQ(nightbench({"verify", "--db", "copy.db"}).out, remote({"verify", "--checkpoint", "again"}).out);
  EXPECT_THAT(remote({"invite"}).err, HasSubstr("on the coordinator's machine"));
  remote({"logout"});
  EXPECT_THAT(remote({"status"}).err, HasSubstr("there is no database"));
}

TEST_F(FleetAccess, ALoginImportsALargeFileInPartsAndOneOverTheLimitIsNotRead) {
  log_in();
  const std::string file = R"({"avg_latency": 2, "latencies": [1, 3]})" + std::string(600'000, ' ');
  write("large.json", file);
  EXPECT_THAT(remote({"import", "large.json"}).err, HasSubstr("added 1 result"));
  EXPECT_THAT(remote({"import", "large.json"}).err, HasSubstr("nothing is new"));
  EXPECT_THAT(rows("SELECT file, source_sha256 FROM imports"), ElementsAre("large.json|" + sha256(file)));
  EXPECT_EQ(remote({"verify"}).code, 0);
  // Its NULs would be refused for another reason.
  std::filesystem::resize_file(path("large.json"), kMaxSentImportBytes + 1);
  EXPECT_THAT(remote({"import", "large.json"}).err, HasSubstr("takes files of up to 63 MiB"));
  std::filesystem::resize_file(path("large.json"), size_t{1} << 30);
  EXPECT_THAT(remote({"import", "large.json"}).err, HasSubstr("larger than the limit"));
}

TEST_F(FleetAccess, ALoginCanOnlyHaveTheDatabaseRead) {
  Requester login(
      Membership(path("keys")).join(Invitation::from_token(invite("1", "submit")), Role::submit, "l"), 60);
  const std::string file = path("written");
  for (const message::Ask& ask :
       std::vector<message::Ask>{{"1", "init", {{"FILE", {file}}}},
                                 {"2", "export", {{"--as", {"csv"}}, {"-o", {file}}}},
                                 {"3", "agents", {{"--db", {file}}}},
                                 {"4", "backup", {{"FILE", {file}}}},
                                 {"5", "verify", {{"BUNDLE", {file}}}},
                                 {"6", "verify", {{"--checkpoint", {file}}}}}) {
    message::Answer answer;
    ASSERT_TRUE(eventually([&] { return (answer = login.ask<message::Answer>(ask)).exit_code.has_value(); }));
    EXPECT_THAT(answer.remarks, HasSubstr("the coordinator does not"));
  }
  EXPECT_FALSE(std::filesystem::exists(file));
}

TEST_F(FleetAccess, AnUnpushedCommitFilesAndAModelAllReachAnAgentThroughTheCoordinator) {
  log_in();
  const std::string hash = ScratchRepository(path("laptop/repo")).commit({{"source", "committed"}});
  write("laptop/extra", "shipped");
  write("laptop/m.gguf", "weights");
  write(
      "laptop/s.yaml",
      "params: {engine: command, command: [cat, built, extra, '{model}'], model: m.gguf, repo: repo, build: "
      "[[cp, source, built]]}\nfiles: [extra]\ntrials: 1");
  ASSERT_EQ(remote({"submit", "laptop/s.yaml"}).code, 0);
  std::filesystem::remove_all(path("laptop"));
  const auto agent = join_agent("one", token);
  EXPECT_EQ(final_status().at("ok"), 1);
  EXPECT_THAT(nightbench({"logs"}).out, HasSubstr("committedshippedweights"));
  EXPECT_THAT(rows("SELECT code_commit, checkpoint_sha256 FROM results"),
              ElementsAre(hash + "|" + sha256("weights")));
}

TEST_F(FleetAccess, AQueryThatNeverEndsHoldsUpNoResult) {
  log_in();
  const std::string endless =
      "WITH RECURSIVE n(i) AS (SELECT count(*) FROM results UNION ALL SELECT i FROM n) SELECT count(*) FROM "
      "n";
  const auto there = start_remote({"sql", endless});
  const auto here = start({"sql", endless});
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(path("r.db-state/answers")); }));
  const auto agent = join_agent("one", token);
  submit(command_sweep(3));
  EXPECT_EQ(final_status().at("ok"), 18);
  EXPECT_EQ(remote({"sql", "SELECT count(*) AS n FROM results", "--format", "csv"}).out, "n\n18\n");
}

TEST_F(FleetAccess, WeightsThatChangeInMidSweepAreNeverRecordedUnderTheirOldHash) {
  write("model.gguf", "first weights");
  write("s.yaml",
        "params: {engine: command, model: model.gguf, command: [sh, -c, 'echo >> ran; until [ -e go ]; do "
        "sleep 0.02; done']}\ntrials: 3");
  const auto agent = join_agent("one", token);
  ASSERT_EQ(nightbench({"submit", "s.yaml"}).code, 0);
  ASSERT_TRUE(reaches_runs(1));
  write("model.gguf", "other weights");
  write("go", "");
  EXPECT_EQ(final_status().at("failed"), 3);
  EXPECT_THAT(rows("SELECT DISTINCT checkpoint_sha256, error LIKE '%changed%' FROM results"),
              ElementsAre("NULL|1"));
}

}  // namespace nightbench
