// Agents with the real state machine, keys and messages, but with no spool and no processes. They take
// no batches, since the jobs that they stand for are too long for that.

#include <cstdio>

#include "agent/agent_logic.h"
#include "base/digest.h"
#include "base/wakeup.h"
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
      const std::string name = "simulated-" + random_hex(8);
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
    const Wakeup& stop = stop_on_signals();
    fmt::print("ready\n");
    std::fflush(stdout);
    const auto is_waiting = [](const Agent& agent) { return agent.logic.has_undelivered(); };
    while (!stop.raised() || std::ranges::any_of(agents_, is_waiting)) turn();
    fmt::print(R"({{"start":{},"end":{},"acknowledged":{},"doubts":{},"slowest_heartbeat":{}}})", start_,
               end_, acknowledged_, doubts_, slowest_heartbeat_);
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
    acknowledged_ += actions.forget.size();
    if (!actions.forget.empty()) end_ = steady_now();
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
    return {job, to_record(result_), ""};
  }

  const AgentLoad& load_;
  Result result_;
  Dealers dealers_;
  std::vector<Agent> agents_;
  Seconds start_ = 0;  // of the first job
  Seconds end_ = 0;    // when the last result was acknowledged
  Seconds next_tick_ = 0;
  Seconds slowest_heartbeat_ = 0;
  size_t acknowledged_ = 0;
  size_t doubts_ = 0;  // times that an agent was forgotten, lost a job, or gave its link up
};

}  // namespace

void simulate_agents(const AgentLoad& load) {
  SimulatedAgents(load, Invitation::from_token(load.token)).run();
}

}  // namespace nightbench
