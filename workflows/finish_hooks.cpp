#include "workflows/finish_hooks.h"

#include "analysis/answer.h"
#include "base/json.h"
#include "checkpoints/http.h"
#include "core/secrets.h"
#include "machine/processes/process.h"
#include "storage/database.h"

namespace nightbench {
namespace {

std::string ending_json(const SweepProgress& sweep, const Path& database) {
  Sqlite reader = open_reader(DatabasePath(database));
  const auto answer = answer_of(reader, sweep.id);
  const bool gate_fails = answer && answer->gate_fails();
  return terminal_safe_json(
      canonical_json({{"version", 1},
                      {"event", "sweep_finished"},
                      {"sweep_id", sweep.id.text},
                      {"name", sweep.name},
                      {"succeeded", has_succeeded(sweep, answer && answer->definition.search, gate_fails)},
                      {"total", sweep.total},
                      {"dropped", sweep.dropped},
                      {"statuses", sweep.ended},
                      {"submitted_at", sweep.submitted_at},
                      {"finished_at", encode(sweep.finished_at)},
                      {"text", fmt::format("Sweep {} ({}) finished: {}.{}", sweep.id.text, sweep.name,
                                           sweep.outcome(), gate_fails ? " The gate fails." : "")}}));
}

void run_hook_command(const std::string& line, const std::string& json, const SweepId& sweep,
                      const Path& database, const Wakeup& cancel) {
  const ScratchFolder scratch;
  const ProcessRequest request{{"/bin/sh", "-c", line},
                               ".",
                               scratch.path() / "sweep.json",
                               {{"NIGHTBENCH_SWEEP", sweep.text}, {"NIGHTBENCH_DB", database}},
                               600};
  write_file(request.input, json + "\n");
  const ProcessOutcome outcome = run_process(request, cancel);
  if (outcome.report.ending != SupervisorReport::Ending::exited)
    throw environment_error("it was stopped, or took over 10 minutes");
  if (outcome.report.code != 0)
    throw environment_error("it exited with status {}: {}", outcome.report.code,
                            shorten(trim(outcome.log), 500));
}

void post_webhook(const std::string& url, const std::string& body, const Wakeup& cancel) {
  for (Seconds pause = 1;; pause *= 4) {
    const HttpResponse response = http_exchange({.url = url, .json_body = body});
    if (!response.failure && response.status / 100 == 2) return;
    const bool may_pass = response.failure || response.status == 429 || response.status >= 500;
    if (!may_pass || pause > 16 || cancel.wait(pause))
      throw environment_error("{}",
                              response.failure.value_or(fmt::format("it answered {}", response.status)));
  }
}

void fire_each(const FinishHooks& hooks, const std::function<std::string()>& json, const SweepId& sweep,
               const Path& database, const Notice& notice, const Wakeup& cancel) {
  const auto attempt = [&](const char* hook, const std::function<void()>& body) {
    try {
      body();
    } catch (const std::exception& error) {
      notice(fmt::format("warning: {} failed{}: {}", hook,
                         sweep.text.empty() ? "" : " for sweep " + sweep.text, error.what()));
    }
  };
  if (hooks.command)
    attempt("--on-finish", [&] { run_hook_command(*hooks.command, json(), sweep, database, cancel); });
  if (hooks.webhook) attempt("the webhook", [&] { post_webhook(*hooks.webhook, json(), cancel); });
}

}  // namespace

void FinishHooks::check() const {
  if (webhook && !webhook->starts_with("https://") && !webhook->starts_with("http://"))
    throw input_error("a webhook's address starts with https:// or http://");
}

void FinishHooks::fire(const SweepProgress& sweep, const Path& database, const Notice& notice,
                       const Wakeup& cancel) const {
  fire_each(*this, [&] { return ending_json(sweep, database); }, sweep.id, database, notice, cancel);
}

void FinishHooks::fire_refusal(const std::string& error, const Path& database, const Notice& notice) const {
  const auto json = [&] {
    return terminal_safe_json(
        canonical_json({{"version", 1},
                        {"event", "sweep_refused"},
                        {"succeeded", false},
                        {"text", "A sweep could not start: " + printable(without_secrets(error))}}));
  };
  fire_each(*this, json, {}, database, notice, Wakeup());
}

bool Announcer::announce(const SweepProgress& sweep) {
  if (!hooks_.command && !hooks_.webhook) return true;
  // A sweep that was retried ends a second time.
  const std::string ending = sweep.id.text + sweep.finished_at.value_or("");
  if (firing_.valid() && firing_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return false;
  if (ending == current_) return true;
  current_ = ending;
  firing_ =
      std::async(std::launch::async, [this, sweep] { hooks_.fire(sweep, database_, notice_, cancel_); });
  return false;
}

}  // namespace nightbench
