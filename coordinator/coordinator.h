#pragma once

#include <map>
#include <optional>

#include "coordinator/import_queue.h"
#include "coordinator/payload_store.h"
#include "coordinator/prepared_plan.h"
#include "coordinator/scheduling/scheduler.h"
#include "coordinator/sweep_secrets.h"
#include "protocol/listener.h"
#include "storage/access_keys.h"
#include "storage/database.h"

namespace nightbench {

class WriteQueue;

struct CoordinatorSettings {
  Notice notice = [](const std::string&) {};
  Seconds lease = kDefaultLease;
  int64_t cache_limit = kDefaultCacheLimit;  // for uploaded checkpoints
  // Neither callback may block. `answer` runs a read-only subcommand, such as `nightbench query`, for the
  // remote user with this public key. `announce` fires a finished sweep's hooks, and is called until it
  // returns true.
  std::function<message::Answer(const std::string&, const message::Ask&)> answer{};
  std::function<bool(const SweepProgress&)> announce{};
  // A plan that is expanded already, so that `nightbench run` need not have it expanded twice.
  std::shared_ptr<PreparedPlan> prepared = std::make_shared<PreparedPlan>();
};

// Joins the scheduler to its database: takes a batch of messages, commits all their effects in one
// transaction, and only then returns the replies. Server owns the sockets.
class Coordinator {
 public:
  // `fleet` is the address and key that agents reach it by. With none, it serves only `nightbench run` and
  // local commands, and leaves fleet sweeps untouched.
  Coordinator(const DatabasePath& path, Sqlite& database, CoordinatorSettings settings,
              std::optional<Remote> fleet, Seconds now);

  struct Answers {
    std::vector<std::pair<Peer, std::string>> frames;
    std::vector<size_t> intruders;  // indices of the messages whose connections should be closed
  };
  // Handles one batch. If it throws, nothing was committed and this object is stale: construct a new one.
  // `tick` also runs the scheduler's timers, such as leases; set it about once a second.
  Answers round(const std::vector<Incoming>& arrived, Seconds now, bool tick);
  bool has_work() const { return scheduler_.has_work(); }

 private:
  struct Link {
    Peer peer;
    std::string incarnation;   // see AgentProfile::incarnation
    std::string profile_hash;  // of its last hello
    std::set<std::string> earlier_incarnations;
    int comebacks = 0;  // how often an earlier incarnation has said hello again
    Seconds came_back_at = 0;
    MachineId clone_id;  // replaces the agent's machine id if another host has the same one
  };

  void receive_all(const std::vector<Incoming>& arrived);
  // Returns false if the sender's key is unknown or revoked.
  bool receive(const Incoming& incoming);
  std::optional<AccessKey> key_of(const Peer& peer);
  // In a large round, the writes of heartbeats and reports are applied on another thread. Whatever else
  // uses the database has to wait for those first.
  void await_writes();
  void carry_out(const Actions& actions);
  void carry_out_in_background(Actions actions);
  void send(const std::vector<Outgoing>& messages);
  void note(const std::vector<Write>& writes);  // what they mean for the log, the links and the payloads
  void reply(const Peer& peer, const Message& message) {
    answers_.frames.emplace_back(peer, encode_message(message));
  }
  // Replies with what `answer` returns. An error goes to the sender, and does not stop the coordinator.
  void reply_or_refuse(const Peer& peer, const std::function<Message()>& answer);
  void take_up(const SweepId& sweep, Seconds start);  // loads a stored sweep into the scheduler
  void announce_finished();

  // Each throws an input error for what the sender should be told, before it changes anything.
  // coordinator.cpp: from agents.
  void handle(const Peer& peer, const message::Hello& hello);
  void handle(const Peer& peer, const message::Heartbeat& heartbeat);
  void handle(const Peer& peer, const message::Report& report);
  void take_report(const AgentId& id, const message::Report& report);
  void handle(const Peer& peer, const message::Goodbye& goodbye);
  void handle(const Peer& peer, const message::Fetch& request);
  // Returns the peer's agent id. If the peer has not said hello, asks it to and returns null.
  const AgentId* introduced(const Peer& peer);
  // Throws if two agent processes are using one key at once.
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
  void handle(const Peer& peer, const message::ImportPart& part);
  void handle(const Peer& peer, const message::Merge& part);
  void handle(const Peer& peer, const message::Relabel& request);
  void handle(const Peer& peer, const message::Retract& request);
  void set_controls(const SweepId& sweep, const SweepControls& controls);

  DatabasePath path_;
  Sqlite& database_;
  CoordinatorSettings settings_;
  std::optional<Remote> fleet_;
  Scheduler scheduler_;
  PayloadStore payloads_;
  SweepSecrets secrets_{path_};
  ImportQueue imports_{path_, fleet_ ? std::optional(ImportQueue::kUsualSlice) : std::nullopt,
                       settings_.notice};
  std::vector<SweepId> finished_;  // in this round
  Seconds now_;
  Seconds checkpointed_at_ = now_;
  std::map<AgentId, Link> links_;
  std::map<Peer, AgentId> agents_;
  std::map<std::string, AccessKey> agent_keys_;  // that have been read since the last revocation
  WriteQueue* write_queue_ = nullptr;            // while a large round is being received
  Answers answers_;
  std::vector<std::string> news_;  // lines for `notice`, sent after the commit
};

}  // namespace nightbench
