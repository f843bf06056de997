#include "agent/slot_thread.h"

namespace nightbench {
namespace {

// Escaping can at most double a record; one that might not fit a message could never be delivered.
std::string deliverable_record(Result& result) {
  constexpr size_t kLargestRecord = kMaxMessageBytes / 2 - (size_t{2} << 20);
  if (std::string record = to_record(result); record.size() <= kLargestRecord) return record;
  for (DiscardedRun& run : result.discarded) run.metrics.clear();
  if (std::string record = to_record(result); record.size() <= kLargestRecord) return record;
  for (RequestRow& request : result.requests) request.reply.reset();
  if (std::string record = to_record(result); record.size() <= kLargestRecord) return record;
  result.requests.clear();
  result.metrics.clear();
  result.model = {};
  result.code = {};
  result.types = {};
  result.output = {};
  result.status = Status::failed;
  result.error = "the result is larger than the limit of 30 MiB";
  return to_record(result);
}

std::string summary_of(const JobIdentity& job, const Result& result) {
  std::string summary = fmt::format("job {} of {}: {}", job.id.text, job.sweep_name, name_of(result.status));
  if (result.error) summary += ": " + *result.error;
  if (!result.discarded.empty()) summary += ", after " + counted(result.discarded.size(), "disturbed run");
  if (result.disturbance) summary += " (" + *result.disturbance + ")";
  return summary;
}

void run_and_spool(const JobRunner& runner, Spool& spool, const message::Assign& assignment,
                   JobControl& control, const std::function<void(SlotThread::Ending)>& end_with) {
  const JobIdentity& job = assignment.job.identity;
  const Seconds start = steady_now();
  std::optional<Attempt> attempt;
  try {
    attempt = runner.run(assignment.job, static_cast<size_t>(assignment.slot), control);
    if (!attempt) end_with({});
  } catch (const Error& error) {
    if (error.fault() != Fault::disk_full) throw;
    end_with({std::nullopt, error.what()});
  }
  if (!attempt) return;
  Result& result = attempt->result;
  // Syncing takes about as long as such a job, which would just run again after a power cut.
  const bool is_brief = steady_now() - start < assignment.batch_window;
  spool.put(
      {job.id, deliverable_record(result), attempt->log}, steady_now(),
      [&] { end_with({summary_of(job, result), std::nullopt, result.status == Status::ok}); },
      is_brief ? Spool::Sync::later : Spool::Sync::now);
}

}  // namespace

SlotThread::SlotThread(StandingThread& thread, const JobRunner& runner, Spool& spool,
                       const message::Assign& assignment, std::unique_ptr<Handover> handover,
                       double clock_offset, Wakeup& ended) {
  control_.handover = std::move(handover);
  control_.clock_offset = clock_offset;
  control_.partners = assignment.partners;
  done_ = thread.start(std::packaged_task<void()>([this, &runner, &spool, assignment, &ended] {
    const auto announce = [&] {
      has_ended_ = true;
      ended.raise();
    };
    try {
      run_and_spool(runner, spool, assignment, control_, [&](Ending ending) {
        ending_.set_value(std::move(ending));
        announce();
      });
    } catch (...) {
      if (has_ended_) throw;
      ending_.set_exception(std::current_exception());
      announce();
    }
  }));
}

}  // namespace nightbench
