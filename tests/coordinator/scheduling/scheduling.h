#pragma once

#include <algorithm>

#include "coordinator/scheduling/scheduler.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

// Plays agents by hand, and keeps all that the scheduler asks for.
class Scheduling : public testing::Test {
 protected:
  void note(const Actions& actions) {
    for (const Outgoing& outgoing : actions.messages) {
      if (const auto* assign = std::get_if<message::Assign>(&outgoing.message))
        assigned[outgoing.agent.text].push_back(assign->job);
      if (std::holds_alternative<message::Abort>(outgoing.message)) aborted.push_back(outgoing.agent.text);
      acknowledged += static_cast<int>(std::holds_alternative<message::Acknowledge>(outgoing.message));
    }
    for (const Write& change : actions.writes) {
      if (const auto* outcome = std::get_if<write::Outcome>(&change)) results.push_back(outcome->result);
      if (const auto* written = std::get_if<write::Outlook>(&change)) outlook = *written;
      if (const auto* agent = std::get_if<write::Standing>(&change)) standing[agent->name] = agent->condition;
      if (const auto* ended = std::get_if<write::Finished>(&change)) {
        ++finished;
        dropped += ended->dropped;
      }
    }
  }

  void submit(const Submission& submission) {
    note(scheduler.on_sweep({submission, plan_of(submission), now}, now));
  }
  void submit(const std::string& yaml) { submit(submission_from(yaml)); }
  void hello(const AgentProfile& agent, const std::vector<HeldJob>& held = {}) {
    note(scheduler.on_hello({agent.name}, {agent, {held}}, now));
  }

  void report(const std::string& agent, const Job& job) {
    Result result = broken.contains(agent) && job.identity.sweep_name == "s"
                        ? result_for(job, failure, "no driver")
                        : result_for(job, Status::ok, std::nullopt);
    result.machine_name = agent;
    note(scheduler.on_report({agent}, {job.identity.id, to_record(result), ""}, now));
  }

  Job next(const std::string& agent) {
    Job job = assigned[agent].at(0);
    assigned[agent].pop_front();
    return job;
  }

  // The agents finish a job each in turn, until none has any.
  void work(const std::vector<std::string>& agents) {
    for (size_t before = SIZE_MAX; std::exchange(before, results.size()) != results.size();) {
      for (const std::string& agent : agents) {
        if (!assigned[agent].empty()) report(agent, next(agent));
      }
    }
  }

  // Time passes, with heartbeats from these agents for what they have been assigned.
  void pass(Seconds seconds, const std::vector<std::string>& alive = {}) {
    for (const Seconds end = now + seconds; now < end;) {
      now += 1;
      scheduler.set_wall_clock(now);
      for (const std::string& agent : alive) {
        message::Heartbeat beat{.condition = told[agent]};
        for (const Job& job : assigned[agent]) beat.held.push_back({job.identity.id, 0});
        note(scheduler.on_heartbeat({agent}, beat, now));
      }
      note(scheduler.on_tick(now));
    }
  }

  // "MACHINE STATUS-OR-REASON", with how many results there are of each.
  std::map<std::string, int> tally() const {
    std::map<std::string, int> counts;
    for (const Result& result : results) ++counts[result.machine_name.value_or(result.error.value_or(""))];
    return counts;
  }
  using Tally = std::map<std::string, int>;

  Scheduler scheduler;
  Seconds now = 100;
  std::map<std::string, std::deque<Job>> assigned;
  std::vector<Result> results;
  std::vector<std::string> aborted;
  std::set<std::string> broken;
  std::map<std::string, AgentCondition> told;
  std::map<std::string, AgentCondition> standing;
  write::Outlook outlook;
  int acknowledged = 0;
  int finished = 0;
  size_t dropped = 0;
  Status failure = Status::failed;
};

}  // namespace nightbench
