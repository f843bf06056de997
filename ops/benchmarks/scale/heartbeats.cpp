// An agent with no job, which times the answers to its heartbeats.

#include <chrono>
#include <cstdio>
#include <thread>

#include "base/digest.h"
#include "ops/benchmarks/scale/loads.h"
#include "protocol/connection.h"

namespace nightbench {

Seconds slowest_heartbeat(const std::string& token, const Result& example, const std::string& stop_file) {
  constexpr Seconds kPatience = 10;
  const Invitation invitation = Invitation::from_token(token);
  const KeyPair keys = KeyPair::generate();
  Requester(RemoteTarget{invitation.coordinator, invitation.keys}, kPatience)
      .ask<message::Done>(message::Enrol{keys.public_key, Role::agent, "heartbeats"});
  Requester coordinator(RemoteTarget{invitation.coordinator, keys}, kPatience);
  message::Hello hello;
  hello.profile = {.name = "heartbeats",
                   .machine_id = {short_hash("heartbeats")},
                   .slots = {{example.hardware.value()}},
                   .incarnation = random_hex(16)};
  coordinator.ask<message::Welcome>(hello);
  fmt::print("ready\n");
  std::fflush(stdout);
  Seconds slowest = 0;
  while (!std::filesystem::exists(stop_file)) {
    const Seconds sent = steady_now();
    coordinator.ask<message::Welcome>(hello.beat);
    slowest = std::max(slowest, steady_now() - sent);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return slowest;
}

}  // namespace nightbench
