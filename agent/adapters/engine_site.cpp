#include "agent/adapters/engine_site.h"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <system_error>

#include "agent/adapters/written_results.h"
#include "agent/job/job_folder.h"
#include "base/json.h"
#include "base/units.h"
#include "core/events.h"
#include "engine/quality/scoring.h"
#include "machine/host.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

using Ending = SupervisorReport::Ending;

constexpr const char* kEventsVariable = "NIGHTBENCH_EVENTS";
constexpr int kMostKilledSupervisors = 3;

void conclude(Result& result, Status status, const std::string& reason) {
  result.status = status;
  result.error = reason;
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

// A process's standard input. Making and removing a file on a disk would take a tenth of a very short job's
// time, so it is in memory where the system allows, and else at `file`.
class InputFile {
 public:
  InputFile(Path file, std::string_view text) : path_(std::move(file)) {
#ifdef __linux__
    memory_ = Descriptor(::memfd_create(kJobFile, MFD_CLOEXEC));
    if (const std::string link = fmt::format("/proc/self/fd/{}", memory_.get());
        memory_ && ::access(link.c_str(), R_OK) == 0) {
      write_all(memory_, text, path_);
      path_ = link;
      return;
    }
#endif
    write_file(path_, text);
  }
  const Path& path() const { return path_; }

 private:
  Descriptor memory_;
  Path path_;
};

// When this thread last read oom_kills(), and what it was.
thread_local std::pair<Seconds, std::string> last_oom_kills;

// The kernel takes long to write out its counters, so very short jobs share one reading.
std::string recent_oom_kills() {
  constexpr Seconds kRecent = 0.05;
  return steady_now() < last_oom_kills.first + kRecent ? last_oom_kills.second : oom_kills();
}

}  // namespace

std::string last_line(std::string_view log) {
  const std::string_view text = trim(log);
  return text.empty() ? "" : ": " + shorten(text.substr(text.find_last_of("\r\n") + 1), 200);
}

bool says_out_of_memory(std::string_view log) {
  std::vector<std::string> lines = split(lowercase(log), '\n');
  // Advice, and a failure that the tool has worked around, are no cause.
  std::erase_if(lines, [](const std::string& line) {
    return std::ranges::any_of(spellings("warn", "avoid", "pinned memory"),
                               [&](std::string_view word) { return line.find(word) != std::string::npos; });
  });
  const std::string text = join(lines, "\n");
  return std::ranges::any_of(
      spellings("out of memory", "failed to allocate", "cannot allocate memory", "can't allocate memory",
                "bad_alloc", "memoryerror", "requires more system memory", "no available memory"),
      [&](std::string_view words) { return text.find(words) != std::string::npos; });
}

// A bare SIGKILL does not say who sent it.
std::string oom_kills() {
  last_oom_kills = {steady_now(),
                    keyed_line(try_read_file("/proc/vmstat").value_or(""), "oom_kill").value_or("")};
  return last_oom_kills.second;
}

void judge_ending(const ProcessRequest& request, const ProcessOutcome& outcome,
                  const std::string& kills_before, Result& result) {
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
  } else if (report.code != 0) {
    conclude(result, Status::failed,
             fmt::format("exited with status {}{}", report.code, last_line(outcome.log)));
  }
}

Path EngineSite::working_folder() const {
  std::error_code denied;
  return std::filesystem::is_directory(folder, denied) ? folder : scratch;
}

void kill_leftovers(const Path& scratch) {
  kill_processes_with(fmt::format("{}={}", kEventsVariable, (scratch / kEventsFile).native()));
}

ProcessRequest EngineSite::request_for(const std::vector<std::string>& arguments,
                                       const Params& params) const {
  ProcessRequest request{arguments, working_folder(), "/dev/null", environment_for(params), timeout, lock};
  request.environment.insert(secrets.begin(), secrets.end());
  request.environment[kEventsVariable] = scratch / kEventsFile;
  if (checkout) request.environment["NIGHTBENCH_CHECKOUT"] = *checkout;
  if (!gpus.empty()) request.environment["CUDA_VISIBLE_DEVICES"] = join(gpus, ",");
  return request;
}

void EngineSite::run_program(const std::vector<std::string>& arguments, const EngineInput& input,
                             Attempt& attempt) const {
  Result& result = attempt.result;
  const Path events = scratch / kEventsFile;
  std::error_code denied;
  ProcessRequest request = request_for(arguments, input.params);
  const InputFile job_file(scratch / kJobFile, to_json_text(input) + "\n");
  request.input = job_file.path();
  const std::string kills_before = recent_oom_kills();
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
  if (outcome.report.ending == Ending::exited) attempt.exit_code = outcome.report.code;
  attempt.cpu_time = outcome.report.cpu_seconds;
  result.status = Status::ok;
  const auto bad_events = read_events(events, outcome.report.seconds, result);
  // An engine's own figure for either stands: it may know of memory that the process does not show.
  result.metrics.try_emplace("wall.latency", Samples{"s", {outcome.report.seconds}, {}});
  result.metrics.try_emplace("peak_memory_bytes",
                             Samples{"B", {static_cast<double>(outcome.report.peak_memory)}, {}});
  // How the process ended outranks what is wrong with its events, which a crash may have cut short.
  judge_ending(request, outcome, kills_before, result);
  if (result.status != Status::ok) return;
  if (bad_events) return conclude(result, Status::failed, *bad_events);
  if (const auto runs = result.metrics.find("generate.latency");
      runs != result.metrics.end() && runs->second.measured().empty())
    conclude(result, Status::failed, "every generation was marked as a warm-up");
}

QualityScore EngineSite::run_scoring(const std::vector<std::string>& arguments, const EngineInput& input,
                                     const QualityOrder& order, Attempt& attempt) const {
  write_file(scratch / kQualityOrderFile, to_json_text(order));
  attempt.result.error.reset();
  run_program(arguments, input, attempt);
  if (const Result& result = attempt.result; result.status != Status::ok)
    throw Error(result.status == Status::unsupported ? Fault::unsupported : Fault::environment,
                result.error.value_or(""));
  return from_json_text<QualityScore>(read_file(scratch / kQualityScoreFile, kMaxQualityBytes));
}

}  // namespace nightbench
