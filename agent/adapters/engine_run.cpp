#include "agent/adapters/engine_run.h"

#include <csignal>
#include <cstring>
#include <system_error>

#include "agent/adapters/llama_bench.h"
#include "agent/adapters/written_results.h"
#include "agent/job/job_folder.h"
#include "base/json.h"
#include "base/units.h"
#include "checkpoints/hashing.h"
#include "core/events.h"
#include "formats/imports.h"
#include "machine/host.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

using Ending = SupervisorReport::Ending;

constexpr const char* kEventsVariable = "NIGHTBENCH_EVENTS";
constexpr int kMostKilledSupervisors = 3;

// How many processes the kernel has killed for lack of memory. A bare SIGKILL does not say who sent it.
std::string oom_kills() {
  return keyed_line(try_read_file("/proc/vmstat").value_or(""), "oom_kill").value_or("");
}

std::string last_line(std::string_view log) {
  const std::string_view text = trim(log);
  return text.empty() ? "" : ": " + shorten(text.substr(text.find_last_of("\r\n") + 1), 200);
}

void conclude(Result& result, Status status, const std::string& reason) {
  result.status = status;
  result.error = reason;
}

// How the process ended outranks what is wrong with its events, which a crash may have cut short.
void judge(const ProcessRequest& request, const ProcessOutcome& outcome, const std::string& kills_before,
           const std::optional<std::string>& bad_events, Result& result) {
  const SupervisorReport& report = outcome.report;
  const bool killed =
      report.ending == Ending::signalled ? report.code == SIGKILL : report.code == 128 + SIGKILL;
  if (report.paused_tenths > 0) {
    const std::string seen = fmt::format("it was stopped for about {:.1f} s, as by SIGSTOP or a scheduler",
                                         report.paused_tenths / 10.0);
    result.flags.insert(Flag::slept);
    add_disturbance(result, seen);
    conclude(result, Status::failed, seen);
  } else if (report.ending == Ending::timed_out) {
    conclude(result, Status::timeout,
             fmt::format("still running after its timeout of {}", format_duration(request.timeout)));
  } else if (result.status != Status::ok) {
    return;  // the engine has said why
  } else if (killed && oom_kills() != kills_before) {
    conclude(result, Status::oom, "the kernel killed it for lack of memory");
  } else if (report.ending == Ending::signalled) {
    conclude(result, Status::failed,
             fmt::format("killed by signal {} ({}){}", report.code, ::strsignal(report.code),
                         last_line(outcome.log)));
  } else if (report.code == 127 && request.arguments.front().ends_with("/nightbench-engine-cuda")) {
    conclude(result, Status::unsupported, "CUDA's libraries are missing" + last_line(outcome.log));
  } else if (report.code != 0) {
    conclude(result, Status::failed,
             fmt::format("exited with status {}{}", report.code, last_line(outcome.log)));
  } else if (bad_events) {
    conclude(result, Status::failed, *bad_events);
  } else if (const auto runs = result.metrics.find("generate.latency");
             runs != result.metrics.end() && runs->second.measured().empty()) {
    conclude(result, Status::failed, "every generation was marked as a warm-up");
  }
}

// False, with nothing added, unless the text is in a format that can be imported. Throws if it seems to be in
// one, and cannot be read.
bool try_written_results(std::string_view text, const std::string& name, Result& result) {
  std::optional<ImportedFile> written;
  try {
    if (!trim(text).empty()) written = read_import(text, name);
  } catch (const Error&) {
    if (looks_like_results(text)) throw;
  }
  if (written) apply_written_results(*written, name, result);
  return written.has_value();
}

Params placeholder_values(const EngineInput& input) {
  Params values = input.params;
  if (input.model_path) values["model"] = *input.model_path;
  values.try_emplace("job_id", input.identity.id.text);
  return values;
}

// Empty if there is no such file.
std::string stamp_if_there(const Path& file) {
  std::error_code denied;
  return std::filesystem::is_regular_file(file, denied) ? file_stamp(file) : "";
}

std::vector<std::string> pytorch_arguments(const EngineSite& site, const Params& params) {
  std::string python = params.contains("python") ? param(params, "python").spelled() : site.tools.python;
  if (python.find('/') != std::string::npos) python = site.checkout.value_or(site.folder) / python;
  if (!can_run(python))
    throw unsupported_error("there is no {}{}", python,
                            params.contains("python") ? "" : "; name one with --python or NIGHTBENCH_PYTHON");
  return {python, "-B", site.engine_folder / "nightbench-engine-pytorch"};
}

void run_command(const EngineSite& site, const EngineInput& input, Seconds timeout, Attempt& attempt) {
  const Path file = site.results ? site.folder / site.results_file(input) : Path();
  const std::string before = site.results ? stamp_if_there(file) : "";
  site.run_program(site.launch_of(input).arguments, input, timeout, attempt);
  Result& result = attempt.result;
  if (result.status != Status::ok) return;
  if (site.results) {
    if (const std::string after = stamp_if_there(file); after.empty() || after == before)
      throw input_error("it did not write {}", file.native());
    apply_written_results(read_import(read_file(file, kMaxEventsBytes), *site.results), *site.results,
                          result);
  } else if (!attempt.log.empty() && trim(try_read_file(site.scratch / kEventsFile).value_or("")).empty()) {
    if (!attempt.log_was_cut) {
      try_written_results(attempt.output, "its output", result);
    } else if (looks_like_results(attempt.log)) {
      throw input_error(
          "its output has results, but was too long to keep whole; have it write them to a file, and name "
          "that under results");
    }
  }
}

// Returns what is wrong with the events, if anything.
std::optional<std::string> read_events(const Path& file, Seconds lifetime, Result& result) {
  try {
    const std::filesystem::file_status status = std::filesystem::status(file);
    if (!std::filesystem::exists(status)) return std::nullopt;
    if (!std::filesystem::is_regular_file(status)) return "the events file was replaced by something else";
    const std::string bytes = read_file(file, kMaxEventsBytes);
    if (bytes.find("\"event\"") != std::string::npos ||
        !try_written_results(bytes, "its events file", result))
      apply_events(bytes, result, lifetime);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

void kill_leftovers(const Path& scratch) {
  kill_processes_with(fmt::format("{}={}", kEventsVariable, (scratch / kEventsFile).native()));
}

void EngineSite::run(const EngineInput& input, EngineTask task, Seconds timeout, Attempt& attempt) const {
  switch (choice<EngineKind>(input.params, "engine")) {
    case EngineKind::native:
      run_program({native_engine(engine_folder, input.params), name_of(task)}, input, timeout, attempt);
      break;
    case EngineKind::pytorch:
      run_program(pytorch_arguments(*this, input.params), input, timeout, attempt);
      break;
    case EngineKind::llama_cpp: run_llama_bench(*this, input, timeout, attempt); break;
    case EngineKind::command: run_command(*this, input, timeout, attempt); break;
  }
}

Launch EngineSite::launch_of(const EngineInput& input) const {
  std::error_code denied;
  Launch launch{.folder = std::filesystem::is_directory(folder, denied) ? folder : scratch,
                .environment = environment_for(input.params)};
  if (input.model_path) launch.model = std::filesystem::weakly_canonical(*input.model_path, denied);
  const auto engine = choice<EngineKind>(input.params, "engine");
  if (engine == EngineKind::pytorch && input.params.contains("entry"))
    launch.entry = param(input.params, "entry").spelled();
  if (engine == EngineKind::llama_cpp && !checkout) launch.arguments = {tools.llama_bench};
  if (engine != EngineKind::command) return launch;
  const Params values = placeholder_values(input);
  for (const Value& argument : param(input.params, "command").list())
    launch.arguments.push_back(fill_placeholders(argument.text(), values));
  return launch;
}

Path EngineSite::results_file(const EngineInput& input) const {
  return fill_placeholders(results.value(), placeholder_values(input));
}

void EngineSite::run_program(const std::vector<std::string>& arguments, const EngineInput& input,
                             Seconds timeout, Attempt& attempt) const {
  Result& result = attempt.result;
  const Path events = scratch / kEventsFile;
  std::error_code denied;
  ProcessRequest request{arguments,
                         std::filesystem::is_directory(folder, denied) ? folder : scratch,
                         scratch / kJobFile,
                         environment_for(input.params),
                         timeout,
                         lock};
  request.environment.insert(secrets.begin(), secrets.end());
  request.environment[kEventsVariable] = events;
  if (checkout) request.environment["NIGHTBENCH_CHECKOUT"] = *checkout;
  if (gpu) request.environment["CUDA_VISIBLE_DEVICES"] = *gpu;
  write_file(request.input, to_json_text(input) + "\n");
  const std::string kills_before = oom_kills();
  ProcessOutcome outcome;
  for (int tries = 1;; ++tries) {
    write_file(events, "");
    outcome = run_process(request, cancel);
    if (outcome.report.ending != Ending::supervisor_killed) break;
    kill_leftovers(scratch);
    if (tries == kMostKilledSupervisors)
      throw environment_error("the job's supervisor was killed, {} times", tries);
  }
  if (outcome.report.ending == Ending::stopped) throw Stopped();
  if (outcome.report.ending == Ending::not_started) {
    const bool present = outcome.report.code == ENOENT &&
                         request.arguments.front().find('/') != std::string::npos &&
                         std::filesystem::exists(request.folder / request.arguments.front(), denied);
    throw input_error("cannot run {} in {}: {}", request.arguments.front(), request.folder.native(),
                      present ? "the interpreter on its #! line is missing; has it CRLF line ends?"
                              : std::generic_category().message(outcome.report.code));
  }
  attempt.log = outcome.log;
  attempt.output = outcome.output;
  attempt.log_was_cut = outcome.report.log_bytes > kMaxLogBytes;
  attempt.cpu_time = outcome.report.cpu_seconds;
  result.status = Status::ok;
  const auto bad_events = read_events(events, outcome.report.seconds, result);
  // An engine's own figure for either stands: it may know of memory that the process does not show.
  result.metrics.try_emplace("wall.latency", Samples{"s", {outcome.report.seconds}, {}});
  result.metrics.try_emplace("peak_memory_bytes",
                             Samples{"B", {static_cast<double>(outcome.report.peak_memory)}, {}});
  judge(request, outcome, kills_before, bad_events, result);
}

}  // namespace nightbench
