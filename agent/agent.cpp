#include "agent/agent.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "agent/agent_logic.h"
#include "agent/slot_thread.h"
#include "base/digest.h"
#include "base/units.h"
#include "formats/jsonl.h"
#include "machine/keep_awake.h"

namespace nightbench {
namespace {

using AgentState = AgentCondition::State;

constexpr int64_t kRoomToWork = int64_t{16} << 20;
// A quota does not show as a lack of room, so after a failed write the agent just waits and tries again.
constexpr Seconds kPauseAfterFullDisk = 10;
// The device, and any server, is kept between the jobs of a group, for as long as the next may need to
// arrive.
constexpr Seconds kKeepDevice = 10;
constexpr Seconds kToleratedClockError = 2;

class AgentLoop {
 public:
  AgentLoop(const AgentSettings& settings, const StateFolder& state, const Wakeup& stop, const Wakeup& drain)
      : settings_(settings),
        unstored_(state.unstored()),
        stop_(stop),
        drain_(drain),
        runner_{settings.profile, state.work(), settings.models, settings.notice},
        spool_(state.spool(), state.journals()),
        logic_(settings.profile, spool_.jobs(), steady_now(), settings.tenure.ends_at),
        connection_(std::make_unique<Connection>(settings.coordinator)),
        slots_(settings.profile.slots.size()) {
    runner_.tools = settings.tools;
    runner_.written_secrets = settings.written_secrets;
    if (settings.tenure.can_be_preempted) {
      runner_.signal_delay = 0.5;
    } else {
      logic_.take_batches();
    }
    if (std::holds_alternative<RemoteTarget>(settings.coordinator))
      runner_.fetcher = std::make_shared<Fetcher>(settings.coordinator);
  }

  void run() {
    while (!is_leaving() || logic_.is_running()) turn();
    // A moment for the last results to be acknowledged. Those that are not stay in the spool.
    const Seconds deadline = steady_now() + (stop_.raised() ? 3 : 10);
    while (logic_.has_undelivered() && logic_.is_welcome() && steady_now() < deadline) turn();
    if (logic_.has_undelivered())
      settings_.notice("results that are not delivered stay in the spool until this agent is started again");
    connection_->send(message::Goodbye{});
  }

 private:
  struct SlotState {
    StandingThread worker;
    std::unique_ptr<SlotThread> thread;
    std::unique_ptr<SlotThread> previous;  // whose result may still be on its way to the disk
    std::unique_ptr<Handover> handover;
    Seconds kept_until = 0;
  };

  bool is_leaving() const { return stop_.raised() || drain_.raised() || tenure_is_over_; }

  std::optional<std::string> why_tenure_ends() {
    const Tenure& tenure = settings_.tenure;
    const Seconds now = steady_now();
    if (tenure.ends_at && now >= *tenure.ends_at) return "its time is up";
    if (logic_.is_running()) idle_since_ = now;
    if (!tenure.idle_for ||
        now < idle_since_ + std::max(*tenure.idle_for, logic_.is_spare(now) ? 0 : kLongestVigil))
      return std::nullopt;
    return fmt::format("it has had no job for {}", format_duration(now - idle_since_));
  }

  void turn() {
    std::vector<int> descriptors = {job_ended_.fd()};
    if (!saw_stop_) descriptors.push_back(stop_.fd());
    if (!saw_drain_) descriptors.push_back(drain_.fd());
    const Connection::Activity activity =
        connection_->wait(std::min(1.0, logic_.heartbeat() / 2), descriptors);
    if (activity.refused) throw refused_key(settings_.coordinator);
    job_ended_.clear();
    if (const auto reason = tenure_is_over_ ? std::nullopt : why_tenure_ends()) {
      settings_.notice("this agent is leaving, since " + *reason);
      tenure_is_over_ = true;
    }
    std::vector<std::pair<size_t, SlotThread::Ending>> ended;
    for (size_t slot = 0; slot < slots_.size(); ++slot) {
      if (steady_now() > slots_[slot].kept_until) slots_[slot].handover.reset();
      if (slots_[slot].thread && slots_[slot].thread->has_ended())
        ended.emplace_back(slot, collect(slots_[slot]));
    }
    // Before a report asks for the next job.
    update_condition();
    for (const auto& [slot, ending] : ended)
      perform(logic_.on_job_ended(slot, ending.summary.has_value(), steady_now(), ending.ok));
    heed_signals();
    if (activity.linked) perform(logic_.on_linked(steady_now()));
    for (const std::string& frame : activity.frames) receive(decode_message(frame));
    perform(logic_.on_tick(steady_now()));
    awake_.update(logic_.is_running(), steady_now());
  }

  SlotThread::Ending collect(SlotState& slot) {
    slot.previous = std::move(slot.thread);
    SlotThread::Ending ending = slot.previous->take_ending();
    slot.handover = std::move(slot.previous->control().handover);
    slot.kept_until = steady_now() + kKeepDevice;
    if (ending.summary && state_ == AgentState::ready && std::exchange(told_of_pause_, false))
      settings_.notice("there is room again");
    if (ending.summary) settings_.activity(*ending.summary);
    if (ending.disk_full) failed_write_ = {*ending.disk_full, steady_now() + kPauseAfterFullDisk};
    return ending;
  }

  void heed_signals() {
    saw_stop_ = stop_.raised();
    saw_drain_ = drain_.raised();
    for (size_t slot = 0; slot < slots_.size() && is_leaving(); ++slot) {
      if (!slots_[slot].thread) continue;
      JobControl& control = slots_[slot].thread->control();
      control.draining = true;
      // One that is still waiting for its device or its weights has nothing to lose.
      if (saw_stop_ || tenure_is_over_ || !control.measuring) perform(logic_.on_cancel(slot));
    }
  }

  std::optional<std::string> disk_trouble() {
    if (auto unwritten = spool_.flush(steady_now(), logic_.is_running())) return unwritten;
    // Very short jobs share one look at the disks.
    constexpr Seconds kRoomLasts = 0.02;
    if (steady_now() > had_room_at_ + kRoomLasts) {
      for (const Path& folder : {runner_.work_folder, settings_.models.cache_folder}) {
        if (free_bytes(folder) < kRoomToWork) return fmt::format("the disk of {} is full", folder.native());
      }
      had_room_at_ = steady_now();
    }
    return steady_now() < failed_write_.second ? std::optional(failed_write_.first) : std::nullopt;
  }

  void update_condition() {
    AgentCondition condition;
    if (is_leaving()) {
      condition = {AgentState::draining, "it is stopping, and takes no more jobs"};
    } else if (const auto trouble = disk_trouble()) {
      condition = {AgentState::paused, *trouble + "; it goes on once there is room"};
    }
    for (const SlotState& slot : slots_) {
      if (condition.remark.empty() && slot.thread) condition.remark = slot.thread->control().remark();
    }
    if (const AgentState before = std::exchange(state_, condition.state); before != state_) {
      if (state_ == AgentState::paused && !std::exchange(told_of_pause_, true))
        settings_.notice("this agent is paused: " + condition.remark);
      if (state_ == AgentState::draining && !stop_.raised() && !tenure_is_over_ && logic_.is_running())
        settings_.notice("draining: finishing the jobs in hand; a second SIGTERM stops them");
    }
    perform(logic_.on_condition(condition, steady_now()));
  }

  void receive(const Message& message) {
    const bool was_welcome = logic_.is_welcome();
    if (const auto* refusal = std::get_if<message::Refusal>(&message)) {
      if (refusal->fault != Fault::disk_full)
        throw Error(refusal->fault, "the coordinator refused this agent: " + refusal->reason);
      if (!std::exchange(coordinator_paused_, true)) settings_.activity(refusal->reason);
    } else if (const auto* welcome = std::get_if<message::Welcome>(&message)) {
      if (std::exchange(coordinator_paused_, false) || !was_welcome)
        settings_.activity("connected to " + describe(settings_.coordinator));
      compare_clocks(*welcome);
    }
    perform(logic_.on_message(message, steady_now()));
  }

  // Results of all machines are dated by one clock, so that they sort.
  void compare_clocks(const message::Welcome& welcome) {
    if (const Seconds round_trip = steady_now() - welcome.sent_at;
        round_trip < 0 || round_trip > kToleratedClockError / 2)
      return;
    const double error = welcome.time - wall_now();
    if (std::abs(error) > kToleratedClockError && std::abs(error - clock_offset_) > kToleratedClockError) {
      settings_.notice(
          fmt::format("this machine's clock is {} {} the coordinator's, by which results are dated",
                      format_duration(std::abs(error)), error > 0 ? "behind" : "ahead of"));
    }
    clock_offset_ = std::abs(error) > kToleratedClockError ? error : 0;
  }

  void perform(const AgentActions& actions) {
    if (actions.reconnect) {
      settings_.notice(
          fmt::format("no answer from the coordinator at {}; still trying", describe(settings_.coordinator)));
      connection_ = std::make_unique<Connection>(settings_.coordinator);
    }
    for (const Message& message : actions.send) connection_->send(message);
    for (const JobId& job : actions.deliver) deliver(job);
    for (const JobId& job : actions.keep) keep(job);
    for (const JobId& job : actions.forget) spool_.remove(job);
    for (const size_t slot : actions.cancel) slots_.at(slot).thread->cancel();
    for (const message::Assign& assignment : actions.start) {
      SlotState& slot = slots_.at(static_cast<size_t>(assignment.slot));
      if (const auto previous = std::move(slot.previous)) previous->finish();
      slot.thread = std::make_unique<SlotThread>(slot.worker, runner_, spool_, assignment,
                                                 std::move(slot.handover), clock_offset_, job_ended_);
    }
  }

  void deliver(const JobId& job) {
    if (const auto report = spool_.get(job)) {
      connection_->send(*report);
    } else {
      settings_.notice(fmt::format(
          "the spooled result of job {} is damaged; it is set aside, and the job will run again", job.text));
      logic_.on_spool_damaged(job);
    }
  }

  void keep(const JobId& job) {
    try {
      const auto report = spool_.get(job);
      if (!report) return;
      Result result = from_record(report->record);
      identify(result, JobIdentity(result.job));
      const std::string record = to_record(result);
      const Path file = unstored_ / fmt::format("{}-{}.jsonl", job.text, sha256(record).substr(0, 8));
      make_private_folder(unstored_);
      write_file_durably(file, jsonl_line({record, sha256(record), report->log}), 0600);
      spool_.remove(job);
      settings_.notice(
          fmt::format("the coordinator did not store the result of job {}; it is kept in {}, which "
                      "nightbench import reads",
                      job.text, file.native()));
    } catch (const Error& error) {
      settings_.notice(
          fmt::format("the coordinator did not store the result of job {}; it stays in the spool: {}",
                      job.text, error.what()));
    }
  }

  const AgentSettings& settings_;
  Path unstored_;
  const Wakeup& stop_;
  const Wakeup& drain_;
  bool saw_stop_ = false;
  bool saw_drain_ = false;
  bool tenure_is_over_ = false;
  Seconds idle_since_ = steady_now();
  JobRunner runner_;
  Spool spool_;
  AgentLogic logic_;
  std::unique_ptr<Connection> connection_;
  KeepAwake awake_;
  AgentState state_ = AgentState::ready;
  std::pair<std::string, Seconds> failed_write_;  // and until when that counts
  Seconds had_room_at_ = 0;
  bool told_of_pause_ = false;
  bool coordinator_paused_ = false;
  double clock_offset_ = 0;
  Wakeup job_ended_;
  std::vector<SlotState> slots_;  // last, since its threads use the rest
};

}  // namespace

void run_agent(const AgentSettings& settings, const StateFolder& state, const Wakeup& stop,
               const Wakeup& drain) {
  AgentLoop(settings, state, stop, drain).run();
}

}  // namespace nightbench
