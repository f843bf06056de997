#include "coordinator/server.h"

#include <algorithm>

#include "coordinator/access.h"
#include "machine/host.h"
#include "machine/keep_awake.h"

namespace nightbench {
namespace {

constexpr Seconds kTick = 0.5;
constexpr Seconds kLongestTurn = 2 * kTick;
constexpr Seconds kRetryWriting = 3;

}  // namespace

Server::Server(const DatabasePath& path, Writer writer, CoordinatorSettings settings)
    : path_(path), writer_(std::move(writer)), settings_(std::move(settings)), listener_(path.socket()) {}

std::string Server::listen(const std::string& address, const std::optional<std::string>& advertised) {
  if (advertised) check_address(*advertised);
  const KeyPair keys = KeyPair::load_or_create(path_.state_folder() / "coordinator.key");
  const int port = listener_.listen(address, keys, [this](const std::string& key) {
    return admitted_key(writer_.database, key).has_value();
  });
  std::string host = address.substr(0, address.rfind(':'));
  if (host == "*" || host == "0.0.0.0" || host == "[::]") host = host_name();
  fleet_ = {advertised.value_or(fmt::format("{}:{}", host, port)), keys.public_key};
  return fleet_->address;
}

void Server::serve(const Wakeup& stop, const std::function<bool()>& on_tick) {
  KeepAwake awake;
  // Leases run on the time that this loop was there to listen. While it is suspended, or waits for a slow
  // disk, nobody's silence counts.
  Seconds attentive = 0;
  Seconds next_tick = 0;
  Seconds last = steady_now();
  for (bool stopping = false; !stopping;) {
    stopping = stop.raised();  // one more round takes in the last goodbyes
    const std::vector<Incoming> arrived = listener_.receive(next_tick - steady_now(), stop);
    const Seconds now = steady_now();
    attentive += std::min(now - std::exchange(last, now), kLongestTurn);
    const bool tick = now >= next_tick;
    turn(arrived, attentive, tick);
    if (!tick) continue;
    next_tick = now + kTick;
    awake.update(coordinator_ && coordinator_->has_work(), now);
    stopping = stopping || !on_tick();
  }
}

void Server::turn(const std::vector<Incoming>& arrived, Seconds now, bool tick) {
  try {
    if (!coordinator_ && (!trouble_ || (now >= next_try_ && path_.has_room())))
      coordinator_.emplace(path_, writer_.database, settings_, fleet_, now);
    if (coordinator_) {
      const Coordinator::Answers answers = coordinator_->round(arrived, now, tick);
      if (std::exchange(trouble_, std::nullopt))
        settings_.notice("the database can be written again; going on");
      for (const auto& [peer, frame] : answers.frames) listener_.send(peer, frame);
      for (const size_t index : answers.intruders) Listener::cut(arrived[index]);
      return;
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::disk_full) throw;
    pause(error, now);
  }
  for (const Incoming& incoming : arrived) listener_.send(incoming.peer, encode_message(trouble_.value()));
}

void Server::pause(const Error& error, Seconds now) {
  coordinator_.reset();
  next_try_ = now + kRetryWriting;
  const std::string reason = fmt::format(
      "the coordinator is paused: {}. Nothing is lost, and it goes on once there is room", error.what());
  if (!trouble_) settings_.notice(reason);
  trouble_ = {Fault::disk_full, reason};
}

}  // namespace nightbench
