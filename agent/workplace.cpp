#include "agent/workplace.h"

#include <algorithm>

#include "agent/device_lock.h"
#include "agent/engine_run.h"
#include "agent/engines.h"
#include "agent/git.h"
#include "agent/process.h"
#include "checkpoints/parcel.h"
#include "core/json.h"
#include "core/units.h"

namespace nightbench {
namespace {

// What is kept beside a checkout.
struct BuildRecord {
  bool dirty = false;  // shipped files have replaced some of the commit's
  std::optional<std::string> failure;
  std::string log;
  SweepId sweep;
  int retries = 0;  // of the job that it was built for

  // What was missing may have been installed since, so another sweep, or a retry, builds again.
  bool stands_for(const Job& job) const {
    return !failure || (sweep == job.identity.sweep_id && job.retries <= retries);
  }
  static void fields(auto& self, auto&& field) {
    field("dirty", self.dirty);
    field("failure", self.failure);
    field("log", self.log);
    field("sweep", self.sweep);
    field("retries", self.retries);
  }
};

std::optional<BuildRecord> standing_build(const Path& file, const Job& job) {
  try {
    const auto record = from_json_text<BuildRecord>(try_read_file(file).value_or(""));
    return record.stands_for(job) ? std::optional(record) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

using BuildSteps = std::vector<std::vector<std::string>>;

BuildSteps build_steps(const Params& params) {
  BuildSteps steps;
  for (const Value& step : params.contains("build") ? param(params, "build").list() : Value::List{}) {
    std::vector<std::string>& words = steps.emplace_back();
    for (const Value& word : step.list()) words.push_back(fill_placeholders(word.text(), params));
  }
  return steps;
}

// A shallow repository of its own, since builds ask git which commit they are.
void check_out(const Path& pack, const std::string& commit, const Path& folder, const Wakeup& cancel) {
  if (!is_hex(commit, 40) && !is_hex(commit, 64)) throw input_error("the job's commit is not a hash");
  const Git git(folder, cancel);
  git.run(commit.size() == 40
              ? std::vector<std::string>{"init", "--quiet", "--template="}
              : std::vector<std::string>{"init", "--quiet", "--template=", "--object-format=sha256"});
  const Path linked = folder / ".git/objects/pack/pack-all.pack";
  std::filesystem::create_symlink(std::filesystem::absolute(pack), linked);
  git.run({"index-pack", linked});
  write_file(folder / ".git/shallow", commit + "\n");
  git.run({"-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit});
  git.run({"repack", "-a", "-d", "--quiet"});
}

std::optional<std::string> why_step_failed(const ProcessRequest& request, const SupervisorReport& report) {
  using enum SupervisorReport::Ending;
  if (report.ending == stopped) throw Stopped();
  if (report.ending == supervisor_killed) throw environment_error("the build's supervisor was killed");
  if (report.ending == exited && report.code == 0) return std::nullopt;
  const std::string& program = request.arguments.front();
  if (report.ending == timed_out) return fmt::format("{} was still running after build_timeout", program);
  if (report.ending == not_started)
    return fmt::format("cannot run {}: {}", program, std::generic_category().message(report.code));
  return fmt::format("{} {} {}", program,
                     report.ending == exited ? "exited with status" : "was killed by signal", report.code);
}

void run_build(const BuildSteps& steps, Seconds timeout, const Path& folder, int lock, const Wakeup& cancel,
               BuildRecord& record) {
  const Seconds deadline = steady_now() + timeout;
  for (const std::vector<std::string>& step : steps) {
    const ProcessRequest request{step, folder, "/dev/null", {}, std::max(deadline - steady_now(), 0.001),
                                 lock};
    const ProcessOutcome outcome = run_process(request, cancel);
    record.failure = why_step_failed(request, outcome.report);
    if (!record.failure) continue;
    record.log = fmt::format("$ {}\n{}", join(step, " "), outcome.log);
    return;
  }
}

std::optional<std::string> shipped_hash(const Job& job) {
  return job.shipped ? std::optional(job.shipped->checkpoint.value().sha256) : std::nullopt;
}

// The scripts and programs among a command's arguments. Other files may be what it writes.
std::vector<std::string> named_programs(const Job& job, const Path& folder) {
  std::vector<std::string> names;
  if (job.params.contains("entry")) {
    std::string module = split(param(job.params, "entry").spelled(), ':').front();
    std::ranges::replace(module, '.', '/');
    names = {module + ".py", module + "/__init__.py"};
  }
  for (const Value& argument :
       job.params.contains("command") ? param(job.params, "command").list() : Value::List{}) {
    // An absolute path outside the folder is a tool of the machine's.
    const Path name = argument.text();
    const Path from_here = name.is_relative() ? name : name.lexically_relative(folder);
    if (!from_here.empty() && (name.is_relative() || *from_here.begin() != "..")) names.push_back(from_here);
  }
  std::erase_if(names, [&](const std::string& name) { return !is_program_file(folder / name); });
  return names;
}

}  // namespace

Workplace WorkplaceMaker::built(const Job& job, const Params& resolved, const MachineId& machine) const {
  const BuildSteps steps = build_steps(resolved);
  const JobSource& source = job.source.value();
  const CheckpointCache cache(store.cache_folder / "checkpoints", store.limit);
  CheckpointCache::Entry entry =
      cache.hold(sha256(canonical_json({source.commit.hash, steps, encode(shipped_hash(job)),
                                        job.shipped ? source.sweep_folder : "", machine.text}))
                     .substr(0, 32));
  const Path record_file = entry.folder / "build.json";
  std::optional<BuildRecord> record = standing_build(record_file, job);
  if (!record) {
    let_go_of_device();
    const LocalModel pack = obtain(Payload::source, source.pack);
    const auto parcel = job.shipped ? std::optional(obtain(Payload::files, *job.shipped)) : std::nullopt;
    const Descriptor building = wait_to_write(entry, cancel);
    record = standing_build(record_file, job);
    if (!record) {
      const auto machine_lock = DeviceLock::acquire(name_of(Device::cpu), false, cancel, remark);
      if (!machine_lock) throw Stopped();
      remark("building " + source.commit.hash.substr(0, 12));
      std::filesystem::remove(record_file);
      std::filesystem::remove_all(entry.files());
      make_folders(entry.files());
      cache.make_room(entry, static_cast<int64_t>(std::filesystem::file_size(pack.path)));
      check_out(pack.path, source.commit.hash, entry.files(), cancel);
      if (parcel) unpack_parcel(parcel->path, entry.files(), source.sweep_folder);
      record = {.dirty = parcel && working_commit(entry.files(), {}, cancel).dirty != false,
                .sweep = job.identity.sweep_id,
                .retries = job.retries};
      run_build(steps, job.workspace.build_timeout, entry.files(), machine_lock->fd(), cancel, *record);
      // A signal to all of the agent's processes may reach the compiler first.
      if (record->failure && cancel.wait(1)) throw Stopped();
      // So that writing it back disturbs no job, and a power cut leaves no half of a build that is called
      // whole.
      sync_file_system(entry.files());
      write_file_durably(record_file, to_json_text(*record));
    }
  }
  return {entry.files(),
          {.commit = source.commit.hash,
           .dirty = record->dirty,
           .commit_number = source.commit.number,
           .files_sha256 = shipped_hash(job)},
          record->failure,
          record->log,
          std::move(entry.hold)};
}

Workplace WorkplaceMaker::unbuilt(const Job& job, const Path& scratch) const {
  if (job.shipped) {
    unpack_parcel(obtain(Payload::files, *job.shipped).path, scratch / "files");
    return {
        scratch / "files",
        {.commit = job.workspace.commit, .dirty = job.workspace.dirty, .files_sha256 = shipped_hash(job)}};
  }
  Workplace place{job.folder, {}};
  const Path folder = working_folder(place, job);
  place.code = working_commit(folder, named_programs(job, folder), cancel);
  return place;
}

Path working_folder(const Workplace& place, const Job& job) {
  if (!job.workspace.workdir) return place.root;
  Path folder = place.root / fill_placeholders(*job.workspace.workdir, job.params);
  if (std::error_code denied; !std::filesystem::is_directory(folder, denied))
    throw input_error("its workdir, {}, is no folder on this machine", folder.native());
  return folder;
}

}  // namespace nightbench
