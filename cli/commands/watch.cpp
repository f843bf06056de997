#include "cli/commands/watch.h"

#include <algorithm>

#include "cli/ending.h"
#include "cli/terminal.h"
#include "views/progress_text.h"

namespace nightbench {

SweepProgress watch_sweep(Client& client, const SweepId& sweep, const Wakeup& stop,
                          const std::function<void()>& check) {
  SweepProgress status{.id = sweep};
  // Quick at first, for short sweeps, and near the end; else seldom, since this shares the machine with what
  // is being measured.
  for (Seconds pause = 0.02;; pause = std::min(pause * 1.2, 0.5)) {
    const bool stopped = stop.wait(pause);
    const size_t done_before = status.done();
    if (check) check();
    try {
      if (!stopped || client.database()) status = client.progress(sweep.text).at(0);
    } catch (const Error& error) {
      // A remote coordinator may be back in a moment.
      if (client.database() || (error.fault() != Fault::environment && error.fault() != Fault::disk_full))
        throw;
      status.waiting = error.what();
    }
    if (stopped || status.state == SweepState::finished) {
      clear_progress();
      return status;
    }
    if (status.done() > done_before)
      pause = std::min(pause, std::max(0.02, status.time_left.value_or(pause) / 2));
    show_progress(static_cast<double>(status.done()) / static_cast<double>(std::max<size_t>(status.total, 1)),
                  progress_text(status));
  }
}

SweepProgress see_through(Client& client, SweepRequest request, bool on_fleet,
                          const LocalRun::Options& options) {
  const Wakeup& stop = stop_on_signals();
  if (on_fleet) {
    client.submit(request.submission, std::nullopt, show_upload);
    return watch_sweep(client, request.submission.id, stop);
  }
  LocalRun run(client.database().value(), std::move(request), options, tell);
  return watch_sweep(client, run.sweep(), stop, [&] { run.check(); });
}

Exit run_to_the_end(const Arguments& arguments, SweepRequest request, const LocalRun::Options& options) {
  const DatabasePath database = arguments.database();
  const std::shared_ptr<const Plan> plan = request.plan;
  const bool is_retry = request.submission.run_key.has_value();
  const Wakeup& stop = stop_on_signals();
  Client client(database);
  SweepId sweep;
  {
    LocalRun run(database, std::move(request), options, tell);
    sweep = run.sweep();
    const SweepProgress start = client.progress(sweep.text).at(0);
    if (run.resumed()) {
      tell_wrapped(fmt::format("Resuming the unfinished sweep {} ({}): {} of {} are done.", sweep.text,
                               start.name, start.done(), counted(start.total, "job")));
    } else if (!is_retry) {
      tell_wrapped(fmt::format("Sweep {} ({}): {}.", sweep.text, start.name, plan->size_text()));
    }
    watch_sweep(client, sweep, stop, [&] { run.check(); });
  }
  const SweepProgress end = client.progress(sweep.text).at(0);
  if (end.state != SweepState::finished) {
    tell_wrapped(fmt::format("Stopped with {} of {} done. The same command resumes the sweep.", end.done(),
                             counted(end.total, "job")));
    return Exit::interrupted;
  }
  Exit exit = tell_outcome(end);
  // A hook may be slow, so it comes last, unless the report could take all the memory there is.
  if (!is_too_large_to_show(end)) exit = report_run(arguments, end, *plan).value_or(exit);
  arguments.hooks().fire(end, database.file(), tell, stop);
  if (is_too_large_to_show(end)) exit = report_run(arguments, end, *plan).value_or(exit);
  return exit;
}

Exit wait_for_sweep(const Arguments& arguments, Client& client, const SweepId& sweep) {
  const SweepProgress end = watch_sweep(client, sweep, stop_on_signals());
  if (end.state != SweepState::finished) {
    tell("The sweep goes on. To follow it:");
    tell_command(arguments, "status --watch " + sweep.text, client.database().has_value());
    return Exit::interrupted;
  }
  const Exit exit = tell_outcome(end);
  return report_watched(arguments, client, end).value_or(exit);
}

}  // namespace nightbench
