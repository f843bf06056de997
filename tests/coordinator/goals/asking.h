#pragma once

#include "analysis/answer.h"
#include "analysis/filter.h"
#include "coordinator/persistence.h"
#include "coordinator/scheduling/scheduler.h"
#include "storage/database.h"
#include "storage/sweeps.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"
#include "tests/support/noise.h"

namespace nightbench {

// A scheduler with a real database, and agents whose jobs end as `measure` says. Each job takes a minute.
class Asking : public testing::Test {
 protected:
  using Figures = std::map<std::string, double>;  // none for a job that fails

  void submit(const std::string& yaml, const std::vector<AgentProfile>& profiles = {fake_agent("a")}) {
    submission = submission_from(yaml, fmt::format("{:012x}", ++sweeps));
    insert_sweep(database, submission, "s", 0);
    agents = profiles;
    restart();
  }

  // All that was not committed is lost, and the agents' jobs are too.
  void restart() {
    running.clear();
    scheduler.emplace(1e9);
    PreparedPlan prepared;
    carry_out(scheduler->on_sweep(restore_sweep(database, submission.id, now, prepared), now));
    for (const AgentProfile& agent : agents) carry_out(scheduler->on_hello({agent.name}, {agent, {}}, now));
  }

  void retry() {
    make_retries(database, submission.id, {.statuses = {Status::cancelled, Status::skipped, Status::oom}});
    restart();
  }

  // Until the sweep gives up on them.
  void lose_agents() {
    running.clear();
    for (const AgentProfile& agent : agents) carry_out(scheduler->on_goodbye({agent.name}, now));
    for (int minute = 0; minute < 30; ++minute) carry_out(scheduler->on_tick(now += 60));
  }

  void carry_out(const Actions& actions) {
    for (const Write& change : actions.writes) apply_write(database, change);
    for (const Outgoing& outgoing : actions.messages) {
      if (const auto* assign = std::get_if<message::Assign>(&outgoing.message))
        running.emplace_back(outgoing.agent, assign->job);
    }
  }

  // Ends up to `count` jobs. Returns whether the sweep has finished.
  bool work(size_t count = 100'000) {
    for (int idle = 0; count > 0 && idle < 1000 && scheduler->has(submission.id);) {
      scheduler->set_wall_clock(now);
      if (running.empty()) {
        ++idle;
        carry_out(scheduler->on_tick(now += 1));
        continue;
      }
      const auto [agent, job] = running.front();
      running.pop_front();
      --count;
      ran.push_back(job);
      Result result = job.quality ? score(job) : timed(job);
      result.machine_name = agent.text;
      result.started_at = iso_time(now);
      result.finished_at = iso_time(now += 60);
      scheduler->set_wall_clock(now);
      carry_out(scheduler->on_tick(now));
      carry_out(scheduler->on_report(agent, {job.identity.id, to_record(result), ""}, now));
    }
    return !scheduler->has(submission.id);
  }

  Result timed(const Job& job) const {
    const Figures figures = measure(job);
    Result result =
        figures.empty() ? result_for(job, Status::oom, "no room") : result_for(job, Status::ok, std::nullopt);
    for (const auto& [name, value] : figures)
      result.metrics[name] = {name == "delay" ? "s" : "tokens/s", {value}, {}};
    return result;
  }

  // The same for a job however often it is run.
  static double noise_of(const Job& job, double deviation, const char* stream = "") {
    return Noise(seed_from(fmt::format("{} {} {} {}", job.identity.sweep_id.text, job.identity.point_id.text,
                                       job.identity.trial, stream)))
        .gaussian(deviation);
  }
  static double number(const Job& job, const char* name) { return param(job.params, name).number(); }

  SweepAnswer answer() { return answer_of(database, submission.id).value(); }
  std::vector<ResultRow> results() { return select_results(database, "", submission.id); }
  std::map<int64_t, size_t> trials_by_x() {
    std::map<int64_t, size_t> counts;
    for (const ResultRow& row : results())
      counts[param(row.params, "x").integer()] += row.traits.confirms ? 0U : 1U;
    return counts;
  }

  std::function<Figures(const Job&)> measure = [](const Job&) { return Figures{{"decode.throughput", 100}}; };
  std::function<Result(const Job&)> score;
  Sqlite database = scratch_database();
  std::optional<Scheduler> scheduler;
  Submission submission;
  std::vector<AgentProfile> agents;
  std::deque<std::pair<AgentId, Job>> running;
  std::vector<Job> ran;
  Seconds now = 1.8e9;
  int sweeps = 0;
};

}  // namespace nightbench
