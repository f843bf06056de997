#pragma once

// The real scheduler and agent logic, in a world that a seed decides: a network that loses, repeats, delays
// and parts; processes that crash, freeze and lose what they had not synced; clocks that drift and jump;
// disks that fill and damage; a job that kills its agent; and a user who pauses, cancels and retries.

#include "agent/agent_logic.h"
#include "base/random.h"
#include "coordinator/scheduling/scheduler.h"
#include "tests/simulation/simulated_database.h"

namespace nightbench {

// Mistakes that the code around the state machines could make.
enum class PlantedBug {
  none,
  acknowledges_before_commit,
  forgets_once_sent,
  restart_forgets_finished_jobs,
  never_ticks
};

// With `gpus`, machines have up to 8, and jobs take 1 to 8 of them. With `questions`, sweeps have a gate, a
// goal or a search, and score quality. With `batches`, most jobs take milliseconds.
enum class SimulatedWork { cpus, gpus, questions, batches };

class SimulatedFleet {
 public:
  SimulatedFleet(uint64_t seed, PlantedBug bug, SimulatedWork work = SimulatedWork::cpus);

  // Some minutes of faults, and then calm until all is done. Throws a Violation as soon as there is one.
  void run();
  // Of every message delivered.
  uint64_t trace() const { return trace_; }
  size_t batched_runs() const { return batched_runs_; }
  const SimulatedDatabase& database() const { return database_; }

 private:
  struct Machine {
    AgentId id;
    AgentProfile profile;
    std::optional<AgentLogic> logic;
    Seconds clock = 0;
    double clock_rate = 1;
    std::map<JobId, message::Report> spool;
    std::map<JobId, message::Report> unsynced_removals;
    std::set<JobId> damaged;
    std::map<size_t, std::optional<Job>> running;  // by slot; empty once cancelled
    std::map<size_t, std::set<std::string>> gpus;  // that each of those holds
    bool fails_everything = false;
    bool draining = false;
    Seconds cut_off_until = 0;
    Seconds frozen_until = 0;
    Seconds disk_full_until = 0;
  };
  struct Packet {
    size_t machine;
    bool to_coordinator;
    Message message;
  };

  bool chance(uint64_t in_a_thousand) { return faults_ && random_.below(1000) < in_a_thousand; }
  Seconds up_to(uint64_t seconds) { return static_cast<Seconds>(random_.below(seconds)); }
  void step();
  bool is_settled() const;
  void send(const Packet& packet);
  void deliver(const Packet& packet);

  void step_machine(size_t index);
  void finish_brief_jobs(size_t index);
  void restart(Machine& machine);
  void finish_job(size_t index, size_t slot);
  static void take_gpus(Machine& machine, const message::Assign& assign);
  void perform(size_t index, const AgentActions& actions);

  void restart_coordinator();
  void take_up(const SweepId& sweep);
  void act_as_user();
  void add(Actions actions);
  void commit();

  Random random_;
  PlantedBug bug_;
  SimulatedWork work_;
  size_t batched_runs_ = 0;
  Seconds now_ = 0;
  bool faults_ = true;
  uint64_t trace_ = 0;
  int incarnations_ = 0;
  PointId deadly_point_;
  std::vector<Machine> machines_;
  std::multimap<Seconds, Packet> wire_;

  std::optional<Scheduler> scheduler_;
  Seconds coordinator_clock_ = 0;
  Seconds wall_error_ = 0;
  Actions uncommitted_;
  SimulatedDatabase database_;
};

}  // namespace nightbench
