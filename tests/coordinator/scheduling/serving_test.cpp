#include "tests/coordinator/scheduling/scheduling.h"

namespace nightbench {

class SchedulingServers : public Scheduling {
 protected:
  void submit_serving(const std::string& yaml) {
    Submission submission = submission_from(yaml);
    submission.models["m"] = {};
    submit(submission);
  }

  std::vector<Job> run_all(const std::string& agent) {
    std::vector<Job> jobs;
    while (!assigned[agent].empty()) report(agent, jobs.emplace_back(next(agent)));
    return jobs;
  }
};

TEST_F(SchedulingServers, PointsThatDifferInLoadRunInARowAndPairsHaveTheSameLoad) {
  hello(fake_agent("a"));
  submit_serving(
      "params: {engine: server, server: llama.cpp, model: m}\npair_on: server.parallel\ntrials: 8\n"
      "matrix: {server.parallel: [1, 4], request_rate: [1, 2, 3], threads: [1, 2]}");
  const std::vector<Job> jobs = run_all("a");
  ASSERT_EQ(jobs.size(), 96);
  std::map<PairId, std::vector<Params>> pairs;
  std::set<std::string> orders;
  for (size_t at = 0; at < jobs.size(); ++at) {
    EXPECT_EQ(jobs[at].process_goes_on, at % 3 != 2);
    EXPECT_EQ(jobs[at].process_key, jobs[at - at % 3].process_key);
    if (at % 3 == 2)
      orders.insert(spelled(jobs[at].params, "request_rate") + spelled(jobs[at - 1].params, "request_rate"));
    pairs[jobs[at].identity.pair_id].emplace_back(jobs[at].params).erase("server.parallel");
  }
  EXPECT_EQ(distinct(jobs, &Job::process_key).size(), 32);
  EXPECT_GT(orders.size(), 3);
  EXPECT_EQ(pairs.size(), 48);
  for (const auto& [id, members] : pairs) EXPECT_THAT(members, ElementsAre(members[0], members[0]));
}

TEST_F(SchedulingServers, ALoadParameterThatTheServerIsGivenGetsItsOwnServer) {
  hello(fake_agent("a"));
  submit_serving(
      "params: {engine: server, command: [s, '{port}', '{concurrency}']}\ntrials: 1\nmatrix: {concurrency: "
      "[1, 2], prompt_len: [8, 9]}");
  EXPECT_EQ(distinct(run_all("a"), &Job::process_key).size(), 2);
  submit_serving(
      "params: {engine: server, server: vllm, model: m, env.A: '{concurrency}', server.b: '{seed}'}\ntrials: "
      "1\n"
      "matrix: {concurrency: [1, 2], seed: [1, 2], prompt_len: [8, 9]}");
  EXPECT_EQ(distinct(run_all("a"), &Job::process_key).size(), 4);
}

TEST_F(SchedulingServers, ASecretGoesToAUrlOnlyIfItCannotBeMeantForAnythingElse) {
  AgentProfile agent = fake_agent("a");
  agent.secrets = {"TOKEN"};
  hello(agent);
  const auto receivers = [&](const std::string& rows) {
    submit_serving("params: {engine: server}\nsecrets: [TOKEN]\ntrials: 1\nzip: [[" + rows + "]]");
    std::set<std::string> urls;
    for (const Job& job : run_all("a")) {
      if (!job.agent_secrets.empty()) urls.insert(spelled(job.params, "url"));
    }
    return urls;
  };
  EXPECT_THAT(receivers("{url: 'http://x'}"), ElementsAre("http://x"));
  EXPECT_THAT(receivers("{url: 'http://x'}, {server: vllm, model: m}"), ElementsAre(""));
  EXPECT_THAT(receivers("{url: 'http://x'}, {url: 'http://y', api_key_env: TOKEN}"), ElementsAre("http://y"));
}

TEST_F(SchedulingServers, WhatIsLeftOfALostAgentsGroupStillSharesOneServer) {
  hello(fake_agent("a"));
  submit_serving(
      "params: {engine: server, server: vllm, model: m}\ntrials: 1\nmatrix: {request_rate: [1, 2, 3, 4]}");
  report("a", next("a"));
  hello(fake_agent("b"));
  pass(2 * kDefaultLease, {"b"});
  EXPECT_THAT(mapped(run_all("b"), &Job::process_goes_on), ElementsAre(true, true, false));
}

TEST_F(SchedulingServers, OneJobAtATimeLoadsAServerThatIsRunningAlready) {
  const std::vector<std::string> agents = {"a", "b", "c"};
  for (const std::string& agent : agents)
    hello(fake_agent(agent, fake_hardware(Device::cpu, agent == "c" ? "Other" : "Model 1")));
  submit_serving(
      "params: {engine: server}\ntrials: 3\nmatrix: {url: ['http://x:1', 'http://X:1/v1', 'http://y:1']}");
  size_t most_at_once = 0;
  for (int round = 0; round < 100 && finished == 0; ++round) {
    std::multiset<char> hosts;
    for (const std::string& agent : agents) {
      for (const Job& job : assigned[agent]) hosts.insert(lowercase(spelled(job.params, "url")).at(7));
    }
    EXPECT_LE(std::max(hosts.count('x'), hosts.count('y')), 1);
    most_at_once = std::max(most_at_once, hosts.size());
    if (const std::string& agent = agents[static_cast<size_t>(round) % 3]; !assigned[agent].empty())
      report(agent, next(agent));
    pass(1, agents);
  }
  EXPECT_EQ(results.size(), 18);
  EXPECT_EQ(most_at_once, 2);
}

}  // namespace nightbench
