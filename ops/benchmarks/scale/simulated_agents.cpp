// Agents with the real state machine, keys and messages, but with no spool and no processes.

#include <cstdio>
#include <unordered_set>

#include "agent/agent_logic.h"
#include "base/digest.h"
#include "ops/benchmarks/scale/dealers.h"
#include "ops/benchmarks/scale/loads.h"
#include "protocol/connection.h"

namespace nightbench {
namespace {

std::vector<KeyPair> enrolled_keys(const Invitation& invitation, size_t count) {
  Requester requester(RemoteTarget{invitation.coordinator, invitation.keys}, 10);
  std::vector<KeyPair> keys;
  for (size_t index = 0; index < count; ++index) {
    requester.ask<message::Done>(message::Enrol{keys.emplace_back(KeyPair::generate()).public_key,
                                                Role::agent, fmt::format("simulated-{}", index)});
  }
  return keys;
}

class SimulatedAgents {
 public:
  SimulatedAgents(const AgentLoad& load, const Invitation& invitation)
      : load_(load),
        result_(load.example),
        dealers_(invitation.coordinator, enrolled_keys(invitation, load.agents)) {
    for (size_t index = 0; index < load.agents; ++index) {
      const std::string name = fmt::format("simulated-{}", index);
      const AgentProfile profile{.name = name,
                                 .machine_id = {short_hash(name)},
                                 .slots = {{result_.hardware.value()}},
                                 .allows_commands = true,
                                 .incarnation = random_hex(16)};
      agents_.push_back({profile, {profile, {}, steady_now()}});
      perform(index, agents_.back().logic.on_linked(steady_now()));
    }
  }

  void run() {
    while (!std::ranges::all_of(agents_, [](const Agent& agent) { return agent.logic.is_welcome(); })) turn();
    fmt::print("ready\n");
    std::fflush(stdout);
    while (acknowledged_.size() < load_.results) turn();
    fmt::print(R"({{"seconds":{},"doubts":{},"slowest_heartbeat":{},"record_bytes":{}}})",
               steady_now() - start_, doubts_, slowest_heartbeat_, record_bytes_);
  }

 private:
  struct Agent {
    AgentProfile profile;
    AgentLogic logic;
    Job job{};
    std::optional<Seconds> ends_at{};
  };

  void turn() {
    constexpr Seconds kTick = 0.1;
    dealers_.receive(kTick, [&](size_t index, std::string_view frame) { hear(index, read_answer(frame)); });
    const Seconds now = steady_now();
    if (now < next_tick_) return;
    next_tick_ = now + kTick;
    for (size_t index = 0; index < agents_.size(); ++index) {
      if (agents_[index].ends_at.value_or(now) < now) end_job(index);
      perform(index, agents_[index].logic.on_tick(now));
    }
  }

  void hear(size_t index, const Message& message) {
    const Seconds now = steady_now();
    if (const auto* welcome = std::get_if<message::Welcome>(&message); welcome != nullptr && start_ > 0)
      slowest_heartbeat_ = std::max(slowest_heartbeat_, now - std::max(welcome->sent_at, start_));
    doubts_ += static_cast<size_t>(std::holds_alternative<message::Introduce>(message));
    perform(index, agents_[index].logic.on_message(message, now));
  }

  void perform(size_t index, AgentActions actions) {
    Agent& agent = agents_[index];
    doubts_ += actions.cancel.size() + static_cast<size_t>(actions.reconnect);
    for (const JobId& job : actions.forget) acknowledged_.insert(std::stoull(job.text, nullptr, 16));
    for (const Message& message : actions.send) dealers_.send(index, encode_message(message));
    for (const JobId& job : actions.deliver) dealers_.send(index, encode_message(report(agent, job)));
    for (message::Assign& assignment : actions.start) {
      if (start_ == 0) start_ = steady_now();
      agent.job = std::move(assignment.job);
      agent.ends_at = steady_now() + load_.slow_job;
      if (index >= load_.slow) end_job(index);
    }
  }

  void end_job(size_t index) {
    agents_[index].ends_at.reset();
    perform(index, agents_[index].logic.on_job_ended(0, true, steady_now()));
  }

  message::Report report(const Agent& agent, const JobId& job) {
    result_.job = agent.job.identity;
    result_.params = agent.job.params;
    result_.machine_id = agent.profile.machine_id;
    result_.machine_name = agent.profile.name;
    result_.started_at = result_.finished_at = iso_now();
    message::Report made{job, to_record(result_), ""};
    record_bytes_ = made.record.size();
    return made;
  }

  const AgentLoad& load_;
  Result result_;
  Dealers dealers_;
  std::vector<Agent> agents_;
  Seconds start_ = 0;  // of the first job
  Seconds next_tick_ = 0;
  Seconds slowest_heartbeat_ = 0;
  std::unordered_set<uint64_t> acknowledged_;  // two agents report a job whose lease ran out
  size_t doubts_ = 0;  // times that an agent was forgotten, lost a job, or gave its link up
  size_t record_bytes_ = 0;
};

}  // namespace

void simulate_agents(const AgentLoad& load) {
  SimulatedAgents(load, Invitation::from_token(load.token)).run();
}

}  // namespace nightbench
