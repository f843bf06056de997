#include "workflows/fleet.h"

#include <cmath>

#include "agent/agent.h"
#include "agent/allocation.h"
#include "agent/profile.h"
#include "base/digest.h"
#include "coordinator/server.h"
#include "workflows/answers.h"

namespace nightbench {
namespace {

// Many agents share one home folder. Each takes the first free folder of its node, and with it the key and
// the undelivered results of an earlier allocation there.
std::optional<StateFolder> node_state(const Path& root, const Invitation& invitation,
                                      const Allocation& allocation, size_t& neighbours) {
  constexpr size_t kMostAgentsANode = 1024;
  const Path node =
      root / "slurm" / short_hash(invitation.coordinator.public_key) / allocation.machine_id.text;
  for (neighbours = 0; neighbours < kMostAgentsANode; ++neighbours) {
    if (auto state = StateFolder::try_open(node / std::to_string(neighbours + 1))) return state;
  }
  return std::nullopt;
}

// Early enough to hand its jobs back. By the steady clock.
std::optional<Seconds> end_of_stay(std::optional<Seconds> limit,
                                   const std::optional<Allocation>& allocation) {
  if (allocation && allocation->time_left) limit = std::min(*allocation->time_left, limit.value_or(HUGE_VAL));
  return limit ? std::optional(steady_now() + *limit - std::min(30.0, *limit / 10)) : std::nullopt;
}

}  // namespace

void serve_fleet(const DatabasePath& database, const FleetOptions& options, const Wakeup& stop,
                 const Notice& notice) {
  const std::string& listen = options.listen;
  constexpr std::string_view kScheme = "tcp://";
  if (!listen.starts_with(kScheme)) throw input_error("--listen takes tcp://HOST:PORT, not '{}'", listen);
  const std::string address = listen.substr(kScheme.size());
  check_address(address);
  if (options.advertise) check_address(*options.advertise);

  allow_many_descriptors();  // each agent takes one
  std::optional<Writer> writer = try_open_writer(database, notice);
  // Others hold this for an instant now and then, to see whether there is a coordinator.
  auto only_coordinator = try_lock_file(database.fleet_lock());
  for (int tries = 0; !only_coordinator && tries < 10 && !stop.wait(0.05); ++tries)
    only_coordinator = try_lock_file(database.fleet_lock());
  if (!only_coordinator)
    throw environment_error("another coordinator is serving {}", database.file().native());
  if (!writer) notice(fmt::format("taking {} over from nightbench run", database.file().native()));
  while (!writer) {
    if (stop.wait(0.2)) return;
    writer = try_open_writer(database, notice);
  }
  Answers answers(database);
  Announcer announcer(options.hooks, database.file(), notice);
  Server server(
      database, std::move(*writer),
      {notice, options.lease, options.cache_limit,
       [&](const std::string& asker, const message::Ask& ask) { return answers.answer(asker, ask); },
       [&](const SweepProgress& sweep) { return announcer.announce(sweep); }});
  notice(fmt::format("serving {}; agents reach it at {}", database.file().native(),
                     server.listen(address, options.advertise)));
  server.serve(stop, [&] {
    answers.forget_abandoned();
    return true;
  });
}

void serve_as_agent(const FleetAgentOptions& options, const Notice& notice) {
  const auto invitation =
      options.token ? std::optional(Invitation::from_token(*options.token)) : std::nullopt;
  const auto allocation = options.under_slurm ? std::optional(Allocation::from_environment()) : std::nullopt;
  if (allocation && !invitation) throw input_error("--slurm needs --join");
  const Tenure tenure{end_of_stay(options.time_limit, allocation), options.idle_for, options.under_slurm};
  size_t neighbours = 0;
  const auto state = allocation ? node_state(options.state_folder, *invitation, *allocation, neighbours)
                                : StateFolder::try_open(options.state_folder);
  if (!state)
    throw environment_error("another agent is using {}; give each its own --state-dir",
                            options.state_folder.native());
  AgentProfile profile =
      allocation ? allocation->enter(neighbours, options.slots) : probe_machine(options.slots);
  if (options.name && !allocation) profile.name = *options.name;
  profile.tags = options.tags;
  profile.price = options.price;
  profile.secrets = options.secrets;
  profile.allows_commands = options.allow_commands;
  const AgentSettings settings{
      profile,
      state->coordinator(invitation, profile.name, allocation ? JoinOptions{kLongestVigil} : JoinOptions{}),
      options.models,
      notice,
      notice,
      options.tools,
      tenure};
  // Only now, so that Ctrl-C ends a join that is still waiting.
  const Wakeup& stop = stop_on_signals();
  const Wakeup never;
  const Wakeup& drain = tenure.can_be_preempted ? never : drain_on_sigterm();
  std::map<std::string, size_t> classes;
  for (const Slot& slot : profile.slots) ++classes[hardware_class(slot.hardware).text];
  for (const auto& [name, slots] : classes)
    notice(fmt::format("agent {} offers {} of class {}", profile.name, counted(slots, "slot"), name));
  warn_of_unused_gpu(profile, notice);
  run_agent(settings, *state, stop, drain);
}

}  // namespace nightbench
