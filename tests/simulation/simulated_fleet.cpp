#include "tests/simulation/simulated_fleet.h"

#include <algorithm>

#include "base/digest.h"
#include "base/ranges.h"
#include "core/metrics.h"
#include "tests/support/fixtures.h"

namespace nightbench {
namespace {

constexpr Seconds kSimulatedLease = 10;
constexpr Seconds kStormEnds = 150;
constexpr Seconds kLongEnoughCalm = 1500;

std::vector<SimulatedDatabase::Sweep> sweeps_with(const std::string& axis) {
  std::vector<SimulatedDatabase::Sweep> made;
  for (const char* keys : {"trials: 2\npair_on: x", "trials: 2", "trials: 1\npriority: 1"}) {
    const Submission submission = submission_from(command_sweep(3, keys + axis + "\nrun_on: {wait: 1d}"));
    made.push_back({submission, plan_of(submission)});
  }
  return made;
}

const std::vector<SimulatedDatabase::Sweep>& sweeps_on_offer(SimulatedWork work) {
  static const auto on_cpus = sweeps_with("");
  static const auto on_gpus = [] {
    std::vector<SimulatedDatabase::Sweep> all;
    for (const auto& [second, third] : {std::pair(2, 8), {3, 5}, {4, 6}, {1, 7}}) {
      std::ranges::move(sweeps_with(fmt::format("\noverrides: [{{when: x = 2, set: {{gpu_count: {}}}}}, "
                                                "{{when: x = 3, set: {{gpu_count: {}}}}}]",
                                                second, third)),
                        std::back_inserter(all));
    }
    return all;
  }();
  static const auto asking = [] {
    const std::string scored =
        "params: {model: random:tiny}\nmatrix: {precision: [fp32, int8], batch: [1, 2]}\n";
    const std::string goal = "goal: {maximize: decode.throughput, such_that: quality.kl <= 0.5}\n";
    std::vector<SimulatedDatabase::Sweep> all;
    for (const std::string& text : {command_sweep(2, "pair_on: x\ngate: 5%\ntrials: {min: 8, max: 12}"),
                                    scored + "trials: 1\npair_on: precision\n", scored + goal + "trials: 2\n",
                                    scored + goal + "search: {budget: 24}\n"}) {
      const Submission submission = submission_from(text + "run_on: {wait: 1d}");
      all.push_back({submission, plan_of(submission)});
    }
    return all;
  }();
  static const auto brief = [] {
    std::vector<SimulatedDatabase::Sweep> all;
    for (const char* keys : {"trials: 12", "trials: 20", "trials: 10\npriority: 1"}) {
      const Submission submission =
          submission_from(command_sweep(3, keys + std::string("\nrun_on: {wait: 1d}")));
      all.push_back({submission, plan_of(submission)});
    }
    return all;
  }();
  if (work == SimulatedWork::batches) return brief;
  return work == SimulatedWork::gpus ? on_gpus : work == SimulatedWork::questions ? asking : on_cpus;
}

Result simulated_result(const Job& job, Status status) {
  Result result = result_for(job, status, std::nullopt);
  result.params.clear();  // they only slow the simulation
  if (status != Status::ok) return result;
  const auto share = [](const std::string& text) { return static_cast<double>(seed_from(text) % 100) / 100; };
  if (!job.quality) {
    const double speed = 1 + share(job.identity.point_id.text) + 0.05 * share(job.identity.id.text);
    result.metrics["decode.throughput"] = {"tokens/s", {speed}, {}};
  } else if (job.quality->distributions) {
    result.quality = QualityScore{{{kQualityKl, {share(job.identity.id.text)}}}};
  } else {
    result.quality = QualityScore{.distributions = "the reference"};
  }
  return result;
}

}  // namespace

SimulatedFleet::SimulatedFleet(uint64_t seed, PlantedBug bug, SimulatedWork work)
    : random_(seed), bug_(bug), work_(work) {
  for (const char* name : {"0", "1", "2"}) {
    Machine& machine = machines_.emplace_back(
        Machine{{name}, fake_agent(name, fake_hardware(Device::cpu, *name == '2' ? "Other" : "Same"))});
    if (work == SimulatedWork::gpus) {
      const int gpus = *name == '0' ? 8 : 1 + static_cast<int>(random_.below(8));
      machine.profile = fake_gpu_agent(name, gpus, 1 + static_cast<int>(random_.below(4)));
      // Some have two slots for each GPU.
      const std::vector<Slot> each = machine.profile.slots;
      if (chance(200)) machine.profile.slots.insert(machine.profile.slots.end(), each.begin(), each.end());
    } else {
      machine.profile.slots.resize(1 + random_.below(2), machine.profile.slots[0]);
    }
    machine.clock_rate = 0.9 + up_to(21) / 100;
    machine.fails_everything = chance(100);
    restart(machine);
  }
  for (uint64_t count = 1 + random_.below(2); count > 0; --count) {
    SimulatedDatabase::Sweep sweep = sweeps_on_offer(work)[random_.below(sweeps_on_offer(work).size())];
    sweep.submission.id = {fmt::format("{:012x}", seed * 2 + count)};
    sweep.had_until = chance(100);
    if (sweep.had_until) sweep.controls.until = up_to(200);
    if (chance(150)) deadly_point_ = sweep.plan->id(0);
    database_.sweeps[sweep.submission.id] = sweep;
  }
  restart_coordinator();
}

void SimulatedFleet::run() {
  // Sweeps for batches have ten times the jobs, and each job of a deadly point costs three agents.
  const Seconds calm = (work_ == SimulatedWork::batches ? 2 : 1) * kLongEnoughCalm;
  while (!is_settled()) {
    require(now_ < kStormEnds + calm, "once the faults stop, everything finishes");
    step();
  }
}

// One second.
void SimulatedFleet::step() {
  now_ += 1;
  faults_ = now_ < kStormEnds;
  coordinator_clock_ += chance(5) ? up_to(100) : 1;
  if (chance(10)) wall_error_ = up_to(200) - 100;
  if (chance(15)) restart_coordinator();
  scheduler_->set_wall_clock(now_ + wall_error_);
  for (size_t index = 0; index < machines_.size(); ++index) step_machine(index);
  act_as_user();
  for (auto next = wire_.begin(); next != wire_.end() && next->first <= now_; next = wire_.begin()) {
    deliver(wire_.extract(next).mapped());
    if (random_.below(2) == 0) commit();
    if (work_ == SimulatedWork::batches) finish_brief_jobs(random_.below(machines_.size()));
  }
  if (bug_ != PlantedBug::never_ticks) add(scheduler_->on_tick(coordinator_clock_));
  commit();
}

bool SimulatedFleet::is_settled() const {
  return std::ranges::all_of(database_.sweeps, [](const auto& entry) { return entry.second.finished; }) &&
         std::ranges::all_of(machines_, [](const Machine& machine) {
           return machine.spool.empty() && machine.running.empty();
         });
}

void SimulatedFleet::send(const Packet& packet) {
  if (now_ < machines_[packet.machine].cut_off_until || chance(150)) return;
  wire_.emplace(now_ + (chance(200) ? up_to(10) : 0), packet);
  if (chance(100)) wire_.emplace(now_ + up_to(40), packet);
}

void SimulatedFleet::deliver(const Packet& packet) {
  trace_ =
      Random::mix(trace_ + packet.message.index() * 7 + packet.machine + static_cast<uint64_t>(now_) * 1000);
  Machine& machine = machines_[packet.machine];
  const AgentId& id = machine.id;
  if (!packet.to_coordinator && now_ < machine.frozen_until) {
    wire_.emplace(machine.frozen_until, packet);
  } else if (!packet.to_coordinator) {
    perform(packet.machine, machine.logic->on_message(packet.message, machine.clock));
  } else if (const auto* hello = std::get_if<message::Hello>(&packet.message)) {
    add(scheduler_->on_hello(id, *hello, coordinator_clock_));
  } else if (!scheduler_->knows(id)) {
    send({packet.machine, false, message::Introduce{}});
  } else if (const auto* report = std::get_if<message::Report>(&packet.message)) {
    add(scheduler_->on_report(id, *report, coordinator_clock_));
  } else if (const auto* heartbeat = std::get_if<message::Heartbeat>(&packet.message)) {
    add(scheduler_->on_heartbeat(id, *heartbeat, coordinator_clock_));
  } else {
    add(scheduler_->on_goodbye(id, coordinator_clock_));
  }
}

void SimulatedFleet::step_machine(size_t index) {
  using State = AgentCondition::State;
  Machine& machine = machines_[index];
  if (chance(10)) machine.frozen_until = now_ + up_to(40);
  // Frozen, its clock goes on if it was suspended, and stands still if its machine slept.
  if (now_ >= machine.frozen_until || index % 2 == 0) machine.clock += machine.clock_rate;
  if (now_ < machine.frozen_until) return;
  if (chance(15)) restart(machine);
  if (chance(15)) machine.cut_off_until = now_ + up_to(50);
  if (chance(5)) machine.disk_full_until = now_ + up_to(30);
  if (chance(30) && !machine.spool.empty()) machine.damaged.insert(machine.spool.begin()->first);
  if (chance(300)) machine.unsynced_removals.clear();
  machine.draining = machine.draining || chance(5);
  const State state = machine.draining                 ? State::draining
                      : now_ < machine.disk_full_until ? State::paused
                                                       : State::ready;
  perform(index, machine.logic->on_condition({state, ""}, machine.clock));
  for (size_t slot = 0; slot < machine.profile.slots.size(); ++slot) {
    if (machine.running.contains(slot) && random_.below(5) == 0) finish_job(index, slot);
  }
  perform(index, machine.logic->on_tick(machine.clock));
  if (machine.draining && machine.running.empty()) {
    send({index, true, message::Goodbye{}});
    restart(machine);
  }
}

// Between two messages. A job that is still running at the next second has hung, or its machine is slow.
void SimulatedFleet::finish_brief_jobs(size_t index) {
  Machine& machine = machines_[index];
  while (now_ >= machine.frozen_until && !machine.running.empty() && random_.below(5) != 0) {
    machine.clock += up_to(60) / 1000;
    finish_job(
        index,
        std::next(machine.running.begin(), static_cast<int>(random_.below(machine.running.size())))->first);
  }
}

void SimulatedFleet::restart(Machine& machine) {
  machine.spool.merge(machine.unsynced_removals);
  // A power cut takes the results of a batch that were not synced yet.
  if (work_ == SimulatedWork::batches && chance(300)) machine.spool.clear();
  std::vector<JobId> spooled;
  for (const auto& entry : machine.spool) spooled.push_back(entry.first);
  machine.running.clear();
  machine.gpus.clear();
  machine.draining = false;
  machine.clock = up_to(100'000);
  machine.profile.incarnation = std::to_string(++incarnations_);
  machine.logic.emplace(machine.profile, spooled, machine.clock);
  // Now and then it is an earlier release, which takes none.
  if (work_ == SimulatedWork::batches && !chance(100)) machine.logic->take_batches();
}

void SimulatedFleet::finish_job(size_t index, size_t slot) {
  Machine& machine = machines_[index];
  std::optional<Job> job = machine.running.extract(slot).mapped();
  machine.gpus.erase(slot);
  // Any machine may die before its result is synced.
  if (job && (job->identity.point_id == deadly_point_ || chance(10))) {
    restart(machine);
    // This may be between a heartbeat and its answer. A real agent has said hello before it reads anything.
    if (work_ == SimulatedWork::batches) perform(index, machine.logic->on_linked(machine.clock));
    return;
  }
  if (now_ < machine.disk_full_until) job.reset();
  if (job) {
    Result result = simulated_result(*job, machine.fails_everything ? Status::failed : Status::ok);
    result.machine_name = machine.profile.name;
    result.hardware = machine.profile.slots[slot].hardware;
    if (work_ == SimulatedWork::batches) result.started_at = result.finished_at = "2026-01-01T00:00:00.000Z";
    machine.spool[job->identity.id] = {job->identity.id, to_record(result), ""};
    machine.damaged.erase(job->identity.id);
    database_.runs.emplace(job->identity.id, machine.profile.name);
  }
  perform(index,
          machine.logic->on_job_ended(slot, job.has_value(), machine.clock, !machine.fails_everything));
}

void SimulatedFleet::take_gpus(Machine& machine, const message::Assign& assign) {
  std::set<std::string> gpus = distinct(assign.job.gpu_slots, [&](int slot) {
    return machine.profile.slots.at(static_cast<size_t>(slot)).device_name();
  });
  gpus.insert(machine.profile.slots.at(static_cast<size_t>(assign.slot)).device_name());
  require(gpus.size() == gpu_count_of(assign.job.params), "a job gets as many GPUs as it asks for");
  // Only the slots that were set up to share one device may do so.
  for (const auto& [slot, others] : machine.gpus) {
    require(gpus.size() + others.size() == 2 || std::ranges::find_first_of(gpus, others) == gpus.end(),
            "no GPU is given to two jobs");
  }
  machine.gpus[static_cast<size_t>(assign.slot)] = gpus;
}

void SimulatedFleet::perform(size_t index, const AgentActions& actions) {
  Machine& machine = machines_[index];
  const auto forget = [&](const JobId& job) {
    require(database_.has_ended(job), "an agent keeps a result until its job has a committed one");
    if (auto report = machine.spool.extract(job)) machine.unsynced_removals.insert(std::move(report));
  };
  if (actions.reconnect) perform(index, machine.logic->on_linked(machine.clock));
  for (const Message& message : actions.send) send({index, true, message});
  for (const JobId& job : actions.deliver) {
    if (machine.damaged.erase(job) > 0) {
      machine.spool.erase(job);
      machine.logic->on_spool_damaged(job);
      continue;
    }
    send({index, true, machine.spool.at(job)});
    if (bug_ == PlantedBug::forgets_once_sent) forget(job);
  }
  for (const JobId& job : actions.forget) forget(job);
  for (const size_t slot : actions.cancel) machine.running.at(slot).reset();
  for (const message::Assign& assign : actions.start) {
    const JobIdentity& job = assign.job.identity;
    require(machine.running.emplace(assign.slot, assign.job).second, "a slot runs one job at a time");
    take_gpus(machine, assign);
    batched_runs_ += static_cast<size_t>(assign.batch_window > 0);
    require(job.hardware_class == hardware_class(machine.profile.slots[0].hardware),
            "a job runs on its own class");
    require(database_.jobs.contains(job.id) && database_.jobs.at(job.id).given_to.contains(machine.id),
            "a job starts only once its lease is committed");
  }
}

void SimulatedFleet::restart_coordinator() {
  uncommitted_ = {};
  coordinator_clock_ = up_to(100'000);
  scheduler_.emplace(kSimulatedLease);
  scheduler_->set_wall_clock(now_ + wall_error_);
  for (const auto& [id, sweep] : database_.sweeps) {
    if (!sweep.finished) take_up(id);
  }
}

void SimulatedFleet::take_up(const SweepId& sweep) {
  const SimulatedDatabase::Sweep& stored = database_.sweeps.at(sweep);
  ActiveSweep active(stored.submission, stored.plan, coordinator_clock_, stored.controls);
  for (const auto& [id, job] : database_.jobs) {
    const bool forgotten =
        bug_ == PlantedBug::restart_forgets_finished_jobs && job.state == JobRecord::State::done;
    if (job.identity.sweep_id == sweep && !forgotten) active.restore(job);
  }
  for (const SweepSlot& sweep_slot : stored.sweep_slots) active.join(sweep_slot, coordinator_clock_);
  for (const Scoring& scoring : database_.scorings) {
    if (scoring.job.identity.sweep_id == sweep) active.restore(scoring);
  }
  for (const Result* result :
       stored.plan->definition().adapts() ? database_.current_results(sweep) : std::vector<const Result*>())
    active.restore(database_.jobs.at(result->job.id), *result);
  add(scheduler_->on_sweep(std::move(active), coordinator_clock_));
}

void SimulatedFleet::act_as_user() {
  for (auto& [id, sweep] : database_.sweeps) {
    commit();
    if (chance(10)) {
      std::vector<JobRecord> successors;
      for (const Result* result : database_.current_results(id)) {
        if (random_.below(4) == 0)
          successors.push_back(successor_of(database_.jobs.at(result->job.id), result->id));
      }
      if (successors.empty()) continue;
      if (std::exchange(sweep.finished, false)) sweep.controls.until.reset();
      for (const JobRecord& job : successors) database_.apply(job);
      scheduler_->has(id) ? add(scheduler_->on_retry(id, successors, coordinator_clock_)) : take_up(id);
    } else if (!scheduler_->has(id)) {
      continue;
    } else if (chance(1)) {
      sweep.was_cancelled = true;
      add(scheduler_->on_cancel(id, coordinator_clock_));
    } else if (sweep.controls.paused ? random_.below(10) == 0 : chance(10)) {
      sweep.controls.paused = !sweep.controls.paused;
      add(scheduler_->on_controls(id, sweep.controls, coordinator_clock_));
    }
  }
}

void SimulatedFleet::add(Actions actions) {
  std::ranges::move(actions.writes, std::back_inserter(uncommitted_.writes));
  std::ranges::move(actions.messages, std::back_inserter(uncommitted_.messages));
}

// The coordinator may die before the commit, which loses all since the last, or between it and the messages.
void SimulatedFleet::commit() {
  const Actions actions = std::exchange(uncommitted_, {});
  const auto send_those = [&](bool early) {
    for (const Outgoing& outgoing : actions.messages) {
      const bool hasty = bug_ == PlantedBug::acknowledges_before_commit &&
                         std::holds_alternative<message::Acknowledge>(outgoing.message);
      if (hasty == early) send({std::stoul(outgoing.agent.text), false, outgoing.message});
    }
  };
  send_those(true);
  if (!actions.writes.empty() && chance(20)) {
    restart_coordinator();
    return commit();
  }
  for (const Write& change : actions.writes) database_.apply(change);
  if (!actions.writes.empty() && chance(20)) {
    restart_coordinator();
    return commit();
  }
  send_those(false);
}

}  // namespace nightbench
