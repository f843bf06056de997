#include "tests/search/simulated_search.h"

#include "analysis/answer.h"
#include "analysis/filter.h"
#include "coordinator/scheduling/scheduler.h"
#include "storage/database.h"
#include "storage/records.h"
#include "tests/support/noise.h"

namespace nightbench {
namespace {

SearchProblem::Figures truth_at(const SearchProblem& problem, const Params& params) {
  return problem.truth(mapped(problem.axes, [&](const SearchProblem::Axis& axis) {
    return axis.is_ordered ? param(params, axis.name).number()
                           : static_cast<double>(param(params, axis.name).text().front() - 'a');
  }));
}

Result measured(const SearchProblem& problem, const Job& job, Noise& noise) {
  const SearchProblem::Figures truth = truth_at(problem, job.params);
  if (truth.memory > problem.capacity) return result_for(job, Status::oom, "it does not fit");
  Result result = result_for(job, Status::ok, std::nullopt);
  result.metrics["speed"] = {"tokens/s", {truth.speed * std::exp(problem.noise * noise.normal())}, {}};
  result.metrics["delay"] = {"s", {truth.delay * std::exp(problem.noise * noise.normal())}, {}};
  return result;
}

SearchOutcome judged(const SearchProblem& problem, const Answer& answer) {
  SearchOutcome outcome{.is_confirmed = answer.is_confirmed};
  if (answer.choice) {
    const SearchProblem::Figures truth = truth_at(problem, answer.evidence.example.params);
    const auto interval = answer.evidence.figures.at("speed").interval;
    outcome.covers = interval && interval->low <= truth.speed && truth.speed <= interval->high;
    outcome.breaks_bound = !problem.is_feasible(truth);
    outcome.regret = 1 - truth.speed / problem.best;
    if (!outcome.breaks_bound) return outcome;
  }
  double seen = 0;
  outcome.regret = 1;
  for (const PointSummary& point : answer.points) {
    const SearchProblem::Figures truth = truth_at(problem, point.example.params);
    if (!problem.is_feasible(truth) || point.figures.at("speed").median < seen) continue;
    seen = point.figures.at("speed").median;
    outcome.regret = 1 - truth.speed / problem.best;
  }
  return outcome;
}

}  // namespace

SearchOutcome simulate_search(const SearchProblem& problem, size_t budget, uint64_t seed, size_t slots) {
  const Submission submission{.id = {"0123456789ab"},
                              .file = "s.yaml",
                              .text = problem.sweep(fmt::format("budget: {}, seed: {}", budget, seed))};
  const auto plan = plan_of(submission);
  Scheduler scheduler(1e9);
  Sqlite database = scratch_database();
  const Transaction writing(database);
  // Problems with one seed would otherwise all be lucky or unlucky in their last trials.
  Noise noise(seed_from(submission.text));
  std::deque<std::pair<AgentId, Job>> running;
  size_t jobs = 0;
  const auto carry_out = [&](const Actions& actions) {
    for (const Outgoing& outgoing : actions.messages) {
      if (const auto* assign = std::get_if<message::Assign>(&outgoing.message))
        running.emplace_back(outgoing.agent, assign->job);
    }
    for (const Write& change : actions.writes) {
      if (const auto* outcome = std::get_if<write::Outcome>(&change))
        insert_result(database, outcome->result, "");
      jobs += std::holds_alternative<write::Outcome>(change) ? 1U : 0U;
    }
  };
  carry_out(scheduler.on_sweep({submission, plan, 0}, 0));
  for (size_t slot = 0; slot < slots; ++slot) {
    const std::string name = std::to_string(slot);
    carry_out(scheduler.on_hello({name},
                                 {{.name = name,
                                   .machine_id = {name},
                                   .slots = {{{.name = "a CPU", .memory = 1, .cores = 1}}},
                                   .allows_commands = true},
                                  {}},
                                 0));
  }
  for (Seconds now = 1; scheduler.has(submission.id); ++now) {
    if (running.empty()) {
      carry_out(scheduler.on_tick(now));
      continue;
    }
    const auto [agent, job] = running.front();
    running.pop_front();
    carry_out(
        scheduler.on_report(agent, {job.identity.id, to_record(measured(problem, job, noise)), ""}, now));
  }
  SearchOutcome outcome =
      judged(problem, answers_to(plan->definition().goal.value(), select_results(database, "")).at(0));
  outcome.jobs = jobs;
  return outcome;
}

}  // namespace nightbench
