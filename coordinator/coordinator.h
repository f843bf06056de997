#pragma once

#include <map>
#include <optional>

#include "coordinator/payload_store.h"
#include "coordinator/prepared_plan.h"
#include "coordinator/scheduling/scheduler.h"
#include "coordinator/sweep_secrets.h"
#include "protocol/listener.h"
#include "storage/database.h"

namespace nightbench {

struct CoordinatorSettings {
  Notice notice = [](const std::string&) {};
  Seconds lease = kDefaultLease;
  int64_t cache_limit = kDefaultCacheLimit;  // for uploaded checkpoints
  // Neither may block. The first gets the asker's key; the second is called until it returns true.
  std::function<message::Answer(const std::string&, const message::Ask&)> answer{};
  std::function<bool(const SweepProgress&)> announce{};
  std::shared_ptr<PreparedPlan> prepared = std::make_shared<PreparedPlan>();  // `run` puts its own there
};

// The scheduler with its database: it takes a round of messages, commits all that follows from them at once,
// and only then gives the answers. It has no socket.
class Coordinator {
 public:
  // With no address in `fleet` it serves `run` and the local commands, and leaves the fleet's sweeps as they
  // are.
  Coordinator(const DatabasePath& path, Sqlite& database, CoordinatorSettings settings,
              std::optional<Remote> fleet, Seconds now);

  struct Answers {
    std::vector<std::pair<Peer, std::string>> frames;
    std::vector<size_t> intruders;  // the messages whose connections should be cut
  };
  // If it throws, nothing was committed, and this coordinator is ahead of its database: make another.
  Answers round(const std::vector<Incoming>& arrived, Seconds now, bool tick);
  bool has_work() const { return scheduler_.has_work(); }

 private:
  struct Link {
    Peer peer;
    std::string incarnation;
    std::set<std::string> earlier_incarnations;
    int comebacks = 0;  // of those
    Seconds came_back_at = 0;
    MachineId clone_id;  // in place of the one that the agent claims, which another host has
  };

  // False for a key that is no longer admitted.
  bool receive(const Incoming& incoming);
  void carry_out(const Actions& actions);
  void reply(const Peer& peer, const Message& message) {
    answers_.frames.emplace_back(peer, encode_message(message));
  }
  // Trouble with files is the sender's to hear of, and no reason to stop.
  void reply_or_refuse(const Peer& peer, const std::function<Message()>& answer);
  void take_up(const SweepId& sweep, Seconds start);
  void announce_finished();

  // Each throws an input error for what the sender should be told, before it changes anything.
  // coordinator.cpp: from agents.
  void handle(const Peer& peer, const message::Hello& hello);
  void handle(const Peer& peer, const message::Heartbeat& heartbeat);
  void handle(const Peer& peer, message::Report report);
  void handle(const Peer& peer, const message::Goodbye& goodbye);
  void handle(const Peer& peer, const message::Fetch& request);
  // Null, with the peer asked to say hello, if it has not.
  const AgentId* introduced(const Peer& peer);
  void refuse_twin(Link& link, const std::string& incarnation) const;
  // coordinator_requests.cpp: from clients.
  void handle(const Peer& peer, const message::Enrol& request);
  void handle(const Peer& peer, const message::Invite& request);
  void handle(const Peer& peer, const message::Revoke& request);
  void handle(const Peer& peer, const message::Store& piece);
  void handle(const Peer& peer, const message::Prepare& request);
  void handle(const Peer& peer, const message::Submit& request);
  void handle(const Peer& peer, const message::Control& request);
  void handle(const Peer& peer, const message::Retry& request);
  void handle(const Peer& peer, const message::Watch& request);
  void handle(const Peer& peer, const message::ListAgents& request);
  void handle(const Peer& peer, const message::Ask& request);
  void handle(const Peer& peer, const message::Import& request);
  void set_controls(const SweepId& sweep, const SweepControls& controls);

  DatabasePath path_;
  Sqlite& database_;
  CoordinatorSettings settings_;
  std::optional<Remote> fleet_;
  Scheduler scheduler_;
  PayloadStore payloads_;
  SweepSecrets secrets_{path_};
  std::vector<SweepId> finished_;  // in this round
  Seconds now_;
  Seconds checkpointed_at_ = now_;
  std::map<AgentId, Link> links_;
  std::map<Peer, AgentId> agents_;
  Answers answers_;
  std::vector<std::string> news_;  // told after the commit
};

}  // namespace nightbench
