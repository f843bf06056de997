#include "coordinator/coordinator.h"

#include "base/digest.h"
#include "base/json.h"
#include "coordinator/access.h"
#include "coordinator/persistence.h"
#include "coordinator/write_queue.h"
#include "storage/fleet.h"
#include "storage/machines.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

constexpr size_t kMostSlots = 1024;
constexpr size_t kMostHeldJobs = 100'000;
constexpr size_t kMostNameBytes = 200;
constexpr size_t kMostReportedLog = size_t{1} << 20;

// Checked before the text is parsed.
size_t largest_frame(const std::optional<AccessKey>& key) {
  return key && key->is_invitation() ? 4096 : kMaxMessageBytes;
}

// A malformed one is left for the scheduler to judge.
std::string of_machine(const std::string& record, const MachineId& machine) {
  try {
    Result result = from_record(record);
    result.machine_id = machine;
    return to_record(result);
  } catch (const Error&) {
    return record;
  }
}

}  // namespace

Coordinator::Coordinator(const DatabasePath& path, Sqlite& database, CoordinatorSettings settings,
                         std::optional<Remote> fleet, Seconds now)
    : path_(path),
      database_(database),
      settings_(std::move(settings)),
      fleet_(std::move(fleet)),
      scheduler_(settings_.lease),
      payloads_({path.state_folder() / "checkpoints", settings_.cache_limit}),
      now_(now) {
  scheduler_.set_wall_clock(wall_now());
  Transaction transaction(database_);
  disconnect_all_agents(database_);
  for (const SweepId& id : fleet_ ? unfinished_fleet_sweeps(database_) : std::vector<SweepId>{}) {
    news_.push_back("resuming sweep " + id.text);
    // Agents get a lease's time to come back before their absence starts to count.
    take_up(id, now + settings_.lease);
  }
  transaction.commit();
}

Coordinator::Answers Coordinator::round(const std::vector<Incoming>& arrived, Seconds now, bool tick) {
  now_ = now;
  scheduler_.set_wall_clock(wall_now());
  Transaction transaction(database_);
  if (tick) announce_finished();  // first, so that only what is committed is announced
  receive_all(arrived);
  if (tick) {
    carry_out(scheduler_.on_tick(now));
    payloads_.forget_idle_uploads(now);
    imports_.advance(database_, now);
    settings_.prepared->forget_if_stale(now);
  }
  transaction.commit();
  // A coordinator may run for months, and meanwhile a copy of the file alone should lack as little as it can.
  constexpr Seconds kLongestInLog = 10;
  if (!finished_.empty() || (tick && (!has_work() || now > checkpointed_at_ + kLongestInLog))) {
    database_.checkpoint();
    checkpointed_at_ = now;
  }
  for (const SweepId& sweep : std::exchange(finished_, {})) {
    if (!scheduler_.has(sweep)) secrets_.forget(sweep);
  }
  for (const std::string& line : std::exchange(news_, {})) settings_.notice(line);
  return std::exchange(answers_, {});
}

void Coordinator::receive_all(const std::vector<Incoming>& arrived) {
  // With fewer, handing the work over costs more than it saves.
  constexpr size_t kFewestForTwoThreads = 48;
  std::optional<WriteQueue> queue;
  if (arrived.size() >= kFewestForTwoThreads) write_queue_ = &queue.emplace(database_);
  for (size_t index = 0; index < arrived.size(); ++index) {
    if (!receive(arrived[index])) answers_.intruders.push_back(index);
  }
  await_writes();
  write_queue_ = nullptr;
}

void Coordinator::await_writes() {
  if (write_queue_ != nullptr) write_queue_->drain();
}

std::optional<AccessKey> Coordinator::key_of(const Peer& peer) {
  if (peer.is_local()) return std::nullopt;
  if (const auto known = agent_keys_.find(peer.key); known != agent_keys_.end()) return known->second;
  await_writes();
  auto key = find_key(database_, peer.key);
  if (key && !key->is_invitation() && key->role == Role::agent && !key->revoked_at)
    agent_keys_.emplace(peer.key, *key);
  return key;
}

bool Coordinator::receive(const Incoming& incoming) {
  const Peer& peer = incoming.peer;
  const auto key = key_of(peer);
  // An invitation that its own enrolment has used up may still have to hear the answer again.
  if (!peer.is_local() && (!key || key->revoked_at)) return false;
  try {
    if (incoming.frame.size() > largest_frame(key))
      throw input_error("the message is above the limit of {} bytes", largest_frame(key));
    const Message message = decode_message(incoming.frame, "this machine", "the coordinator");
    if (key) check_permission(*key, message);
    if (!std::holds_alternative<message::Heartbeat>(message) &&
        !std::holds_alternative<message::Report>(message))
      await_writes();
    if (std::holds_alternative<message::Revoke>(message)) agent_keys_.clear();
    std::visit(
        [&](const auto& kind) {
          if constexpr (requires { this->handle(peer, kind); }) {
            this->handle(peer, kind);
          } else {
            throw input_error("only a coordinator sends {}", kind.kName);
          }
        },
        message);
  } catch (const Error& error) {
    if (error.fault() == Fault::environment || error.fault() == Fault::disk_full)
      throw;  // the database's trouble
    reply(peer, message::Refusal{error.fault(), error.what()});
  }
  return true;
}

void Coordinator::reply_or_refuse(const Peer& peer, const std::function<Message()>& answer) {
  try {
    reply(peer, answer());
  } catch (const Error& error) {
    reply(peer, message::Refusal{error.fault(), std::string("on the coordinator: ") + error.what()});
  } catch (const std::filesystem::filesystem_error& error) {
    reply(peer, message::Refusal{Fault::environment, std::string("on the coordinator: ") + error.what()});
  }
}

void Coordinator::take_up(const SweepId& sweep, Seconds start) {
  ActiveSweep restored = restore_sweep(database_, sweep, start, *settings_.prepared);
  payloads_.keep_for(restored.submission);
  secrets_.fill_in(restored.submission);
  carry_out(scheduler_.on_sweep(std::move(restored), now_));
}

void Coordinator::announce_finished() {
  if (!fleet_) return;
  for (const SweepId& id : unannounced_sweeps(database_)) {
    if (settings_.announce && !settings_.announce(sweep_progress(database_, id).value())) return;
    mark_announced(database_, id);
  }
}

void Coordinator::handle(const Peer& peer, const message::Hello& hello) {
  const AgentProfile& profile = hello.profile;
  const SweepId& own_sweep = profile.only_sweep;
  if (peer.is_local() == own_sweep.empty())
    throw input_error("the agent of a run connects locally, and any other over the network");
  if (profile.slots.size() > kMostSlots || hello.beat.held.size() > kMostHeldJobs ||
      profile.name.size() > kMostNameBytes || profile.host.name.size() > 2 * kMostNameBytes ||
      profile.host.hardware.size() > kMostSlots || profile.incarnation.size() > kMostNameBytes) {
    throw input_error("an agent may have up to {} slots, {} undelivered results, and a name of {} bytes",
                      kMostSlots, kMostHeldJobs, kMostNameBytes);
  }
  const AgentId id{peer.is_local() ? "run-" + own_sweep.text : key_id(peer.key)};
  Link& link = links_[id];
  refuse_twin(link, profile.incarnation);
  // An agent says hello until it is answered, so more may be on their way when it gets its first job. On the
  // same connection that job arrives too, and must not be taken back.
  const std::string profile_hash = short_hash(to_json_text(profile));
  if (std::exchange(link.profile_hash, profile_hash) == profile_hash && link.peer == peer &&
      own_sweep.empty() && scheduler_.knows(id))
    return carry_out(scheduler_.on_heartbeat(id, hello.beat, now_));
  if (const auto sweep = sweep_progress(database_, own_sweep);
      sweep && sweep->from_run && !sweep->finished_at && !scheduler_.has(own_sweep)) {
    take_up(own_sweep, now_);
  }
  if (auto key = find_key(database_, peer.key); key && std::exchange(key->name, profile.name) != profile.name)
    save_key(database_, *key);
  agents_.erase(link.peer);
  agents_[link.peer = peer] = id;
  message::Hello resolved = hello;
  resolved.profile.machine_id = resolve_machine(database_, id, profile);
  link.clone_id =
      resolved.profile.machine_id == profile.machine_id ? MachineId{} : resolved.profile.machine_id;
  carry_out(scheduler_.on_hello(id, resolved, now_));
}

// Two live agents with one key, as on cloned machines, would take each other's jobs away for ever. The last
// hellos of one that has died may arrive late too, but they come all at once.
void Coordinator::refuse_twin(Link& link, const std::string& incarnation) const {
  constexpr int kMostComebacks = 3;
  if (link.earlier_incarnations.contains(incarnation) && incarnation != link.incarnation) {
    if (now_ > std::exchange(link.came_back_at, now_) + settings_.lease / 20) ++link.comebacks;
    if (link.comebacks > kMostComebacks)
      throw input_error(
          "another agent is connected with the same key; a copied state folder needs its key deleted, and to "
          "join again");
  } else if (incarnation != link.incarnation) {
    link.comebacks = 0;
  }
  link.earlier_incarnations.insert(link.incarnation = incarnation);
}

const AgentId* Coordinator::introduced(const Peer& peer) {
  const auto known = agents_.find(peer);
  if (known != agents_.end()) return &known->second;
  reply(peer, message::Introduce{});
  return nullptr;
}

void Coordinator::handle(const Peer& peer, const message::Heartbeat& heartbeat) {
  if (heartbeat.held.size() > kMostHeldJobs)
    throw input_error("an agent may hold up to {} jobs", kMostHeldJobs);
  if (const AgentId* id = introduced(peer))
    carry_out_in_background(scheduler_.on_heartbeat(*id, heartbeat, now_));
}

void Coordinator::handle(const Peer& peer, const message::Report& report) {
  const AgentId* id = introduced(peer);
  if (id == nullptr) return;
  const MachineId& own = links_.at(*id).clone_id;
  if (report.log.size() <= kMostReportedLog && own.empty()) return take_report(*id, report);
  message::Report amended = report;
  if (report.log.size() > kMostReportedLog) amended.log = shorten(report.log, kMostReportedLog - 16);
  if (!own.empty()) amended.record = of_machine(report.record, own);
  take_report(*id, amended);
}

void Coordinator::take_report(const AgentId& id, const message::Report& report) {
  if (scheduler_.awaits(id, report.job_id))
    return carry_out_in_background(scheduler_.on_report(id, report, now_));
  await_writes();
  if (!scheduler_.is_open(report.job_id) && keep_late_result(database_, id, report))
    news_.push_back(fmt::format("the result of job {} came late, and is kept", report.job_id.text));
  const bool stored = has_report(database_, report);
  if (!stored) {
    news_.push_back(
        fmt::format("the result of job {} is not stored, since this database has no such job, or another "
                    "result for it; agent {} keeps it",
                    shorten(report.job_id.text, 16), id.text));
  }
  carry_out(scheduler_.on_report(id, report, now_, stored));
}

void Coordinator::handle(const Peer& peer, const message::Goodbye& /*goodbye*/) {
  if (const AgentId* id = introduced(peer)) carry_out(scheduler_.on_goodbye(*id, now_));
}

// It comes over a connection of its own, so the key says whose it is.
void Coordinator::handle(const Peer& peer, const message::Fetch& request) {
  const auto job = scheduler_.job_given_to({key_id(peer.key)}, request.job_id);
  const PinnedModel* wanted = job ? job->payload(request.payload) : nullptr;
  if (wanted == nullptr) throw input_error("this agent has no such job, or it has no checkpoint");
  reply_or_refuse(peer, [&] {
    return payloads_.fetch(scheduler_.submission(job->identity.sweep_id), *wanted, request.offset);
  });
}

void Coordinator::carry_out(const Actions& actions) {
  for (const Write& change : actions.writes) apply_write(database_, change);
  note(actions.writes);
  send(actions.messages);
}

void Coordinator::carry_out_in_background(Actions actions) {
  if (write_queue_ == nullptr) return carry_out(actions);
  note(actions.writes);
  write_queue_->push(std::move(actions.writes));
  send(actions.messages);
}

void Coordinator::send(const std::vector<Outgoing>& messages) {
  for (const Outgoing& outgoing : messages) {
    if (const auto link = links_.find(outgoing.agent); link != links_.end())
      reply(link->second.peer, outgoing.message);
  }
}

void Coordinator::note(const std::vector<Write>& writes) {
  for (const Write& change : writes) {
    if (const auto* agent = std::get_if<write::Agent>(&change)) {
      news_.push_back(fmt::format("agent {} joined with {}", agent->profile.name,
                                  counted(agent->profile.slots.size(), "slot")));
    } else if (const auto* standing = std::get_if<write::Standing>(&change)) {
      if (standing->condition.state != AgentCondition::State::ready)
        news_.push_back(fmt::format("agent {} is {}: {}", standing->name, name_of(standing->condition.state),
                                    standing->condition.remark));
    } else if (const auto* gone = std::get_if<write::AgentGone>(&change)) {
      news_.push_back(fmt::format("agent {} left", gone->name));
      if (const auto link = links_.extract(gone->id)) agents_.erase(link.mapped().peer);
    } else if (const auto* finished = std::get_if<write::Finished>(&change)) {
      news_.push_back(fmt::format("sweep {} has finished", finished->sweep.text));
      payloads_.let_go(finished->sweep);
      finished_.push_back(finished->sweep);
    }
  }
}

}  // namespace nightbench
