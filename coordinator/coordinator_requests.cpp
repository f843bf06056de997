// What clients ask of a coordinator.

#include "base/spill.h"
#include "coordinator/access.h"
#include "coordinator/coordinator.h"
#include "coordinator/persistence.h"
#include "formats/imports.h"
#include "formats/jsonl.h"
#include "storage/access_keys.h"
#include "storage/fleet.h"
#include "storage/imports.h"
#include "storage/merge.h"
#include "storage/sweeps.h"
#include "storage/tidying.h"

namespace nightbench {

void Coordinator::handle(const Peer& peer, const message::Enrol& request) {
  enrol(database_, peer.key, request);
  reply(peer, message::Done{});
}

void Coordinator::handle(const Peer& peer, const message::Invite& request) {
  if (!fleet_) throw input_error("this database is being served by nightbench run, which takes no agents");
  reply(peer, message::Invited{make_invitation(database_, *fleet_, request).token()});
}

void Coordinator::handle(const Peer& peer, const message::Revoke& request) {
  const Revocation revocation = revoke_key(database_, request.key);
  keep_revocations(database_, path_.revocations());
  const AgentId id{key_id(revocation.key.public_key)};
  if (const auto link = links_.find(id); link != links_.end())
    reply(link->second.peer, message::Refusal{Fault::input, "its key has been revoked"});
  carry_out(scheduler_.on_goodbye(id, now_));
  news_.push_back("revoked the key " + id.text);
  reply(peer, message::Done{revocation.remark});
}

void Coordinator::handle(const Peer& peer, const message::Store& piece) {
  reply_or_refuse(peer, [&] { return payloads_.store(piece, now_); });
}

void Coordinator::handle(const Peer& peer, const message::Prepare& request) {
  settings_.prepared->prepare(request.submission, now_);
  reply(peer, message::Done{});
}

void Coordinator::handle(const Peer& peer, const message::Submit& request) {
  Submission submission = request.submission;
  submission.uploaded = !peer.is_local();
  const SweepId& id = submission.id;
  if (submission.uploaded && submission.run_key)
    throw input_error("a run is started on the machine of its database");
  if (!fleet_ && !submission.run_key)
    throw input_error("this database is being served by nightbench run, which takes no other sweeps");
  if (!is_hex(id.text, 12)) throw input_error("a sweep's id is 12 hex digits");
  SweepControls controls = load_controls(database_, id);
  controls.paused = false;
  controls.until = request.time_left ? std::optional(wall_now() + *request.time_left) : std::nullopt;
  if (const auto known = sweep_progress(database_, id)) {
    // A `run` that resumes. Anything else has only been sent twice.
    if (known->from_run && submission.run_key) set_controls(id, controls);
  } else {
    ActiveSweep sweep(submission, settings_.prepared->take(submission), now_, controls);
    if (!payloads_.keep_for(submission)) {
      payloads_.let_go(id);
      throw input_error("a checkpoint of the sweep has not been uploaded, or there was no room to keep it");
    }
    if (!sweep.is_of_run()) secrets_.keep(id, submission.secrets);
    insert_sweep(database_, submission, sweep.plan->definition().name, sweep.queue.total());
    save_controls(database_, id, controls);
    news_.push_back(fmt::format("sweep {} ({}) has {}", id.text, sweep.plan->definition().name,
                                counted(sweep.plan->size(), "point")));
    if (sweep.is_of_run()) {
      settings_.prepared->keep(submission, sweep.plan, now_);  // it is taken up when its agent says hello
    } else {
      adopt_references(database_, sweep);
      carry_out(scheduler_.on_sweep(std::move(sweep), now_));
    }
  }
  reply(peer, message::Done{});
}

void Coordinator::set_controls(const SweepId& sweep, const SweepControls& controls) {
  save_controls(database_, sweep, controls);
  if (scheduler_.has(sweep)) carry_out(scheduler_.on_controls(sweep, controls, now_));
}

void Coordinator::handle(const Peer& peer, const message::Control& request) {
  const SweepId id = require_sweep(database_, request.sweep);
  const SweepProgress before = sweep_progress(database_, id).value();
  const std::string title = fmt::format("Sweep {} ({})", id.text, before.name);
  std::string remark;
  if (before.finished_at) {
    if (request.action != SweepAction::cancel)
      throw input_error("sweep {} ({}) has finished", id.text, before.name);
    remark = title + " has finished already.";
  } else if (request.action == SweepAction::cancel) {
    if (!scheduler_.has(id)) take_up(id, now_);
    if (scheduler_.has(id)) carry_out(scheduler_.on_cancel(id, now_));
    remark = fmt::format("{} is cancelled, with {} of {} done.", title, before.done(),
                         counted(before.total, "job"));
  } else {
    SweepControls controls = load_controls(database_, id);
    controls.paused = request.action == SweepAction::pause;
    set_controls(id, controls);
    const char* onward = scheduler_.has(id) ? ""
                         : before.from_run  ? " when it is run again"
                                            : " when the coordinator is started";
    remark = title + (controls.paused ? " is paused. Jobs and pairs that have started will finish."
                                      : fmt::format(" goes on{}.", onward));
  }
  reply(peer, message::Done{remark, id});
}

void Coordinator::handle(const Peer& peer, const message::Retry& request) {
  const SweepId id = require_sweep(database_, request.sweep);
  const bool from_run = sweep_progress(database_, id).value().from_run;
  if (from_run && !peer.is_local())
    throw input_error("sweep {} was made by nightbench run, and is retried on its own machine", id.text);
  Submission submission = load_submission(database_, id).value();
  if (!from_run) secrets_.fill_in(submission);
  for (auto& [key, value] : submission.secrets) {
    if (request.secrets.contains(key)) value = request.secrets.at(key);
    if (value.empty())
      throw input_error(
          "sweep {} had a secret in {}, which is not stored; give it again with --sweep-file FILE, and any "
          "--set that it had",
          id.text, secret_label(key));
  }
  const std::vector<JobRecord> successors = make_retries(database_, id, request);
  if (!from_run && !successors.empty()) secrets_.keep(id, submission.secrets);
  if (!from_run && scheduler_.has(id)) scheduler_.set_secrets(id, submission.secrets);
  if (scheduler_.has(id)) {
    carry_out(scheduler_.on_retry(id, successors, now_));
  } else if (fleet_ && !from_run && !successors.empty()) {
    take_up(id, now_);
  }
  reply(peer, message::Done{"", id, successors.size()});
}

void Coordinator::handle(const Peer& peer, const message::Import& request) {
  if (request.bytes.size() > kMaxWholeImportBytes)
    throw input_error("a file of over {} bytes is sent in parts; upgrade nightbench where you import it",
                      kMaxWholeImportBytes);
  const ImportedFile imported = read_import(request.bytes, request.file, {request.sets, request.unit});
  reply(peer,
        message::Imported{store_import(database_, {request.file, imported.format, in_pieces(request.bytes)},
                                       imported.results, request.replace)});
}

void Coordinator::handle(const Peer& peer, const message::ImportPart& part) {
  imports_.advance(database_, now_);
  reply_or_refuse(peer, [&] { return imports_.receive(part, now_); });
}

void Coordinator::handle(const Peer& peer, const message::Merge& part) {
  for (const StoredResult& stored : part.results) check_stored(stored);
  message::Imported counts;
  merge_part(database_, part, counts);
  reply(peer, counts);
}

void Coordinator::handle(const Peer& peer, const message::Relabel& request) {
  reply(peer, message::Done{.count = (request.removes ? remove_label : add_label)(database_, request.label)});
}

void Coordinator::handle(const Peer& peer, const message::Retract& request) {
  const auto kind = request.undoes ? WithdrawalKind::reinstate : WithdrawalKind::retract;
  reply(peer, message::Done{.count = add_withdrawal(database_, {kind, time_for_withdrawal(database_),
                                                                request.why, request.results})});
}

void Coordinator::handle(const Peer& peer, const message::Watch& request) {
  message::Progress progress{progress_of(database_, request.sweep)};
  for (SweepProgress& sweep : progress.sweeps) {
    if (!scheduler_.has(sweep.id)) sweep.interrupt();
  }
  reply(peer, progress);
}

void Coordinator::handle(const Peer& peer, const message::ListAgents& /*request*/) {
  reply(peer, message::Agents{connected_agents(database_)});
}

void Coordinator::handle(const Peer& peer, const message::Ask& request) {
  if (!settings_.answer) throw input_error("this coordinator runs no commands");
  reply_or_refuse(peer, [&] { return settings_.answer(peer.key, request); });
}

}  // namespace nightbench
