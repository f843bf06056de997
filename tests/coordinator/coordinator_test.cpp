#include "coordinator/coordinator.h"

#include "checkpoints/hashing.h"
#include "storage/access_keys.h"
#include "storage/fleet.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

// The coordinator with its database, and with messages handed to it.
class Coordinating : public testing::Test {
 protected:
  Coordinating() { restart(); }

  void restart() {
    coordinator.emplace(path, writer.database, settings,
                        Remote{"127.0.0.1:1", KeyPair::generate().public_key}, now);
  }

  // The answers to that peer. Assignments to anyone are noted.
  std::vector<Message> tell(const Peer& peer, const Message& message) {
    return round({{peer, encode_message(message)}}, peer);
  }
  std::vector<Message> round(const std::vector<Incoming>& arrived, const Peer& listener = {}) {
    std::vector<Message> answers;
    const Coordinator::Answers all = coordinator->round(arrived, now, true);
    cut += all.intruders.size();
    for (const auto& [to, frame] : all.frames) {
      const Message answer = decode_message(frame);
      if (const auto* assign = std::get_if<message::Assign>(&answer)) assigned.push_back(assign->job);
      if (to == listener) answers.push_back(answer);
    }
    return answers;
  }
  std::string refusal(const Peer& peer, const Message& message) {
    for (const Message& answer : tell(peer, message)) {
      if (const auto* refused = std::get_if<message::Refusal>(&answer)) return refused->reason;
    }
    return "";
  }

  Peer invited(Role role, int uses = 1) {
    return {Invitation::from_token(
                std::get<message::Invited>(tell(owner, message::Invite{uses, 60, role}).at(0)).token)
                .keys.public_key,
            "r"};
  }
  Peer member(Role role, const std::string& name) {
    Peer peer{KeyPair::generate().public_key, "r"};
    EXPECT_EQ(refusal(invited(role), message::Enrol{peer.key, role, name}), "");
    if (role == Role::agent) tell(peer, message::Hello{fake_agent(name)});
    return peer;
  }

  void report(const Peer& agent, const Job& job, Status status = Status::ok,
              const std::set<Flag>& flags = {}) {
    Result result = result_for(job, status, std::nullopt);
    result.machine_id = {"machine"};
    result.flags = flags;
    tell(agent, message::Report{job.identity.id, to_record(result), ""});
  }
  SweepProgress progress() {
    return std::get<message::Progress>(tell(owner, message::Watch{"last"}).at(0)).sweeps.at(0);
  }
  int64_t count(const std::string& sql) { return writer.database.integer("SELECT count(*) FROM " + sql); }

  ScratchFolder folder;
  DatabasePath path{folder.path() / "r.db"};
  Writer writer = try_open_writer(path).value();
  CoordinatorSettings settings;
  Seconds now = 0;
  std::optional<Coordinator> coordinator;
  const Peer owner{"", "local"};
  std::deque<Job> assigned;
  size_t cut = 0;
};

TEST_F(Coordinating, EachRoleMaySendOnlyItsOwnMessages) {
  using namespace message;
  const std::map<std::string, Peer> senders = {{"agent", member(Role::agent, "a")},
                                               {"login", member(Role::submit, "l")},
                                               {"token", invited(Role::agent)}};
  const std::vector<std::pair<Message, std::string>> owners = {{Hello{fake_agent("a")}, "agent"},
                                                               {Heartbeat{}, "agent"},
                                                               {Report{}, "agent"},
                                                               {Fetch{}, "agent"},
                                                               {Goodbye{}, "agent"},
                                                               {Prepare{}, "login"},
                                                               {Submit{}, "login"},
                                                               {Store{}, "login"},
                                                               {Control{}, "login"},
                                                               {Retry{}, "login"},
                                                               {Watch{}, "login"},
                                                               {ListAgents{}, "login"},
                                                               {Ask{}, "login"},
                                                               {Enrol{}, "token"},
                                                               {Invite{1, 60}, ""},
                                                               {Revoke{"a"}, ""},
                                                               {Assign{}, ""}};
  for (const auto& [sent, allowed] : owners) {
    for (const auto& [name, peer] : senders)
      EXPECT_EQ(refusal(peer, sent).find("may not send") == std::string::npos, name == allowed)
          << name << " sent " << encode_message(sent);
  }
  EXPECT_THAT(refusal(senders.at("token"), Enrol{std::string(5000, 'x')}), HasSubstr("above the limit"));
}

TEST_F(Coordinating, ATokenHasARoleAndUsesAndCannotUndoARevocation) {
  const Peer token = invited(Role::agent, 2);
  const auto enrol = [&](const Peer& with, const std::string& key, Role role = Role::agent) {
    return refusal(with, message::Enrol{key, role, "box"});
  };
  const Peer first{KeyPair::generate().public_key, "r"};
  EXPECT_THAT(enrol(token, first.key, Role::submit), HasSubstr("this token is for agent --join"));
  EXPECT_EQ(enrol(token, first.key) + enrol(token, first.key), "");
  EXPECT_THAT(std::get<message::Done>(tell(owner, message::Revoke{"box"}).at(0)).remark,
              HasSubstr("could still enrol"));
  EXPECT_THAT(enrol(token, first.key), HasSubstr("was revoked"));
  EXPECT_THAT(tell(first, message::Hello{fake_agent("box")}), testing::IsEmpty());
  EXPECT_EQ(cut, 1);
  EXPECT_EQ(enrol(token, KeyPair::generate().public_key), "");
  EXPECT_THAT(enrol(token, KeyPair::generate().public_key), HasSubstr("used up"));
  ASSERT_TRUE(eventually([&] { return iso_now() > find_key(writer.database, first.key)->revoked_at; }));
  EXPECT_EQ(enrol(invited(Role::agent), first.key), "");
  EXPECT_THAT(refusal(owner, message::Revoke{"box"}), HasSubstr("2 keys match"));

  const AccessKey fresh = find_key(writer.database, invited(Role::agent).key).value();
  EXPECT_EQ(fresh.state(iso_time(wall_now() + 61)), KeyState::expired);
}

TEST_F(Coordinating, RetrySupersedesByStatusOrFlagAndSurvivesARestart) {
  const Peer agent = member(Role::agent, "a");
  tell(owner, message::Submit{submission_from(command_sweep(3, "trials: 1"))});
  report(agent, assigned.at(0));
  report(agent, assigned.at(1), Status::failed);
  report(agent, assigned.at(2), Status::ok, {Flag::busy});
  const message::Retry retry{"last", {Status::failed}, {Flag::busy}};
  EXPECT_EQ(std::get<message::Done>(tell(owner, retry).at(0)).count, 2);
  EXPECT_EQ(std::get<message::Done>(tell(owner, retry).at(0)).count, 0);
  EXPECT_EQ(progress().outcome(), "1 ok");

  restart();
  assigned.clear();
  // A class that is new does not start the sweep over.
  tell(member(Role::agent, "b"), message::Goodbye{});
  const Peer other{KeyPair::generate().public_key, "r"};
  tell(invited(Role::agent), message::Enrol{other.key});
  tell(other, message::Hello{fake_agent("c", fake_hardware(Device::cpu, "Other"))});
  assigned.clear();
  tell(agent, message::Hello{fake_agent("a")});
  report(agent, assigned.at(0));
  report(agent, assigned.at(1));
  EXPECT_EQ(progress().state, SweepState::finished);
  EXPECT_EQ(progress().outcome(), "3 ok");
  EXPECT_EQ(
      count("results new JOIN results old ON new.supersedes = old.result_id AND new.point_id = old.point_id"),
      2);
  EXPECT_EQ(count("results"), 5);
}

TEST_F(Coordinating, WhatWasSkippedForLackOfAMachineIsRetriedOnTheOneThatCame) {
  tell(owner, message::Submit{submission_from(command_sweep(2, "trials: 1\nrun_on: {wait: 1s}"))});
  now += 2;
  round({});
  EXPECT_EQ(progress().outcome(), "2 skipped");
  const Peer agent = member(Role::agent, "a");
  tell(owner, message::Retry{"last", {Status::skipped}});
  report(agent, assigned.at(0));
  report(agent, assigned.at(1));
  EXPECT_EQ(progress().outcome(), "2 ok");
  EXPECT_EQ(count("results WHERE status = 'ok' AND series_id IS NOT NULL"), 2);
}

TEST_F(Coordinating, RetryGivesNoClassATrialTwice) {
  const Peer agent = member(Role::agent, "a");
  tell(owner,
       message::Submit{submission_from(command_sweep(1, "trials: 1\nrun_on: {machines: [a, b], wait: 1s}"))});
  report(agent, assigned.at(0));
  now += 2;
  round({});
  member(Role::agent, "b");
  tell(owner, message::Retry{"last", {Status::skipped}});
  EXPECT_EQ(assigned.size(), 1);
  EXPECT_EQ(progress().outcome(), "1 ok, 1 skipped");
  EXPECT_EQ(progress().state, SweepState::finished);
}

TEST_F(Coordinating, PairsThatAreRetriedArePairsAgain) {
  tell(owner, message::Submit{submission_from(command_sweep(2, "trials: 2\npair_on: x"))});
  tell(owner, message::Control{"last", SweepAction::cancel});
  const Peer agent = member(Role::agent, "a");
  tell(owner, message::Retry{"last", {Status::cancelled}});
  for (size_t job = 0; job < 4; ++job) report(agent, assigned.at(job));
  EXPECT_EQ(
      count("(SELECT 1 FROM results WHERE pair_id IS NOT NULL GROUP BY pair_id, trial HAVING count(*) = 2)"),
      2);
}

TEST_F(Coordinating, AResultThatComesAfterItsJobWasSkippedIsKept) {
  const Peer agent = member(Role::agent, "a");
  const Peer stranger = member(Role::agent, "b");
  tell(stranger, message::Goodbye{});
  tell(owner, message::Submit{submission_from(command_sweep(1, "trials: 1"))});
  now += 1000;
  round({});
  EXPECT_EQ(progress().outcome(), "1 skipped");
  for (const Peer& peer : {stranger, agent, agent}) {
    tell(peer, message::Hello{fake_agent("a")});
    report(peer, assigned.at(0));
    EXPECT_EQ(progress().outcome(), peer == agent ? "1 ok" : "1 skipped");
  }
  EXPECT_EQ(count("results"), 2);
}

TEST_F(Coordinating, AnEndIsAnnouncedUntilThatHasBeenDoneOnce) {
  int calls = 0;
  settings.announce = [&](const SweepProgress& sweep) {
    return sweep.count(Status::cancelled) == 6 && ++calls == 3;
  };
  restart();
  tell(owner, message::Submit{submission_from(command_sweep(1))});
  tell(owner, message::Control{"last", SweepAction::cancel});
  for (int time = 0; time < 6; ++time) {
    round({});
    restart();
  }
  EXPECT_EQ(calls, 3);
}

TEST_F(Coordinating, TwoAgentsWithOneKeyAreTold) {
  const Peer one = member(Role::agent, "a");
  const Peer clone{one.key, "another route"};
  AgentProfile twin = fake_agent("a");
  twin.incarnation = "twin";
  std::string said;
  for (int time = 0; time < 20; ++time)
    said += refusal(clone, message::Hello{twin}) + refusal(one, message::Hello{fake_agent("a")});
  EXPECT_EQ(said, "") << "a backlog of old hellos is no twin";
  for (int time = 0; time < 4; ++time) {
    now += 3;
    said += refusal(clone, message::Hello{twin}) + refusal(one, message::Hello{fake_agent("a")});
  }
  EXPECT_THAT(said, HasSubstr("the same key"));
}

TEST_F(Coordinating, OnlyUploadedFilesOfAnAgentsOwnJobCanBeFetched) {
  const Path file = folder.path() / "private.gguf";
  write_file(file, "not for the fleet");
  Submission submission = submission_from("params: {engine: command, command: [a], model: m}\ntrials: 1");
  const Checkpoint checkpoint = identify_checkpoint(file, FileHashes(folder.path()));
  submission.models["m"] = {file, checkpoint};
  const Peer login = member(Role::submit, "l");
  const Peer agent = member(Role::agent, "a");
  EXPECT_THAT(refusal(login, message::Submit{submission}), HasSubstr("has not been uploaded"));

  CheckpointFiles escaping = checkpoint.files;
  escaping[0].name = "../../../escaped";
  EXPECT_THAT(refusal(login, message::Store{escaping, 0, "not for the fleet"}), HasSubstr("plain name"));
  EXPECT_THAT(refusal(login, message::Store{checkpoint.files, 0, "something else..."}),
              HasSubstr("another SHA-256"));
  EXPECT_EQ(refusal(login, message::Store{checkpoint.files, 0, "not for the fleet"}), "");
  EXPECT_EQ(refusal(login, message::Submit{submission}), "");

  std::filesystem::remove(file);
  restart();
  const message::Fetch fetch{assigned.at(0).identity.id, 4};
  EXPECT_EQ(std::get<message::Chunk>(tell(agent, fetch).at(0)).bytes, "for the fleet");
  EXPECT_THAT(refusal(agent, message::Fetch{fetch.job_id, -1}), HasSubstr("outside the checkpoint"));
  EXPECT_THAT(refusal(member(Role::agent, "b"), fetch), HasSubstr("no such job"));
}

TEST_F(Coordinating, AHelloThatCrossesAnAssignmentTakesItBackOnlyOnANewConnection) {
  Peer agent = member(Role::agent, "a");
  tell(owner, message::Submit{submission_from(command_sweep(1))});
  tell(agent, message::Hello{fake_agent("a")});
  EXPECT_EQ(assigned.size(), 1);
  agent.route = "another";
  tell(agent, message::Hello{fake_agent("a")});
  EXPECT_EQ(assigned.at(1).identity.attempt, 2);
}

TEST_F(Coordinating, ABatchCountsAsOneRunningJob) {
  const Peer agent = member(Role::agent, "a");
  tell(agent, message::Heartbeat{.takes_batches = true});
  tell(owner, message::Submit{submission_from(command_sweep(1, "trials: 20"))});
  Result result = result_for(assigned.at(0), Status::ok, std::nullopt);
  result.started_at = result.finished_at = iso_now();
  tell(agent, message::Report{assigned.at(0).identity.id, to_record(result), ""});
  EXPECT_EQ(count("jobs WHERE state = 'leased'"), 10);
  EXPECT_EQ(progress().running, 1);
  EXPECT_EQ(load_agents(writer.database).at(0).running, 1);
}

// Rounds this large have their writes applied on a second thread.
class LargeRounds : public Coordinating {
 protected:
  static constexpr int kJobs = 64;

  LargeRounds() {
    AgentProfile profile = fake_agent("a");
    profile.slots.resize(kJobs, profile.slots[0]);
    tell(agent, message::Hello{profile});
    tell(owner, message::Submit{submission_from(command_sweep(kJobs, "trials: 1"))});
    for (const Job& job : assigned) {
      reports.push_back(
          {agent, encode_message(message::Report{job.identity.id,
                                                 to_record(result_for(job, Status::ok, std::nullopt)), ""})});
    }
  }

  Peer agent = member(Role::agent, "a");
  std::vector<Incoming> reports;
};

TEST_F(LargeRounds, ARepeatedReportFindsItsResultStored) {
  reports.insert(reports.begin() + 41, reports.at(40));
  reports.push_back({agent, reports.back().frame});
  const std::vector<Message> answers = round(reports, agent);
  EXPECT_EQ(answers.size(), kJobs + 2);
  for (const Message& answer : answers) EXPECT_TRUE(std::get<message::Acknowledge>(answer).stored);
  EXPECT_EQ(count("results"), kJobs);
  EXPECT_TRUE(progress().finished_at);
}

TEST_F(LargeRounds, ARevocationHoldsFromTheNextMessage) {
  reports.insert(reports.begin() + 50, {owner, encode_message(message::Revoke{"a"})});
  round(reports);
  EXPECT_EQ(count("results"), 50);
  EXPECT_EQ(cut, kJobs - 50);
}

TEST_F(LargeRounds, AWriteThatFailsUndoesTheRoundAndNothingIsAcknowledged) {
  writer.database.execute(
      "CREATE TEMP TRIGGER fails BEFORE INSERT ON result_rows WHEN new.number = 30 BEGIN "
      "SELECT RAISE(ROLLBACK, 'no more'); END");
  EXPECT_THAT(error_of([&] { round(reports); }), HasSubstr("no more"));
  EXPECT_EQ(count("results"), 0);
  EXPECT_EQ(count("jobs WHERE state = 'leased'"), kJobs);
}

}  // namespace nightbench
