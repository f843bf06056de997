#include "agent/job/workplace.h"

#include <algorithm>

#include "agent/adapters/engine_site.h"
#include "agent/adapters/tools.h"
#include "agent/job/checkout.h"
#include "agent/job/speed_variables.h"
#include "agent/job/tree_copy.h"
#include "base/json.h"
#include "checkpoints/file_archive.h"
#include "checkpoints/hashing.h"
#include "core/known_params.h"
#include "machine/device_lock.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

// A build has its own path written into it, so jobs run where it was made, and this is the copy.
constexpr const char* kAsBuilt = "as-built";
// Marks of what jobs have done to the built files.
constexpr const char* kLeftAlone = "left-alone";
constexpr const char* kEdited = "edited";

// What is kept beside a checkout.
struct BuildRecord {
  bool dirty = false;              // shipped files or the build have changed some of the commit's
  std::vector<std::string> edits;  // by the build
  std::optional<std::string> failure;
  std::string log;
  SweepId sweep;
  int retries = 0;  // of the job that it was built for

  // What was missing may have been installed since, so another sweep, or a retry, builds again.
  bool stands_for(const Job& job) const {
    return !failure || (sweep == job.identity.sweep_id && job.retries <= retries);
  }
  NIGHTBENCH_FIELDS(dirty, edits, failure, log, sweep, retries)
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
  BuildSteps steps = KnownParams(params).build;
  for (std::vector<std::string>& step : steps) {
    for (std::string& word : step) word = fill_placeholders(word, params);
  }
  return steps;
}

// A number of threads is for the job, and would only have the same thing built again.
std::map<std::string, std::string> build_environment(const Params& params) {
  std::map<std::string, std::string> variables = environment_for(params);
  std::erase_if(variables, [](const auto& entry) {
    return entry.first.starts_with("OMP_") || entry.first.ends_with("_NUM_THREADS");
  });
  return variables;
}

// Each tracked file that differs from the commit's, with its stamp.
std::map<std::string, std::string> edited_files(const Path& checkout, const Wakeup& cancel) {
  std::map<std::string, std::string> stamps;
  const WorkingCopy copy = working_copy_of(checkout, cancel);
  for (const Path& file : copy.edited)
    stamps[repair_utf8(file.lexically_relative(copy.top).native())] =
        std::filesystem::is_regular_file(file) ? file_stamp(file) : "";
  return stamps;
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

void run_build(const BuildSteps& steps, const std::map<std::string, std::string>& environment,
               Seconds timeout, const Path& folder, int lock, const Wakeup& cancel, BuildRecord& record) {
  const Seconds deadline = steady_now() + timeout;
  for (const std::vector<std::string>& step : steps) {
    const ProcessRequest request{
        step, folder, "/dev/null", environment, std::max(deadline - steady_now(), 0.001), lock};
    const ProcessOutcome outcome = run_process(request, cancel);
    record.failure = why_step_failed(request, outcome.report);
    if (!record.failure) continue;
    record.log = fmt::format("$ {}\n{}", without_secrets(join(step, " ")), outcome.log);
    return;
  }
}

std::optional<std::string> shipped_hash(const Job& job) {
  return job.shipped ? std::optional(job.shipped->checkpoint.value().sha256) : std::nullopt;
}

}  // namespace

Workplace WorkplaceMaker::built(const Job& job, const Params& resolved,
                                const std::map<std::string, std::string>& secrets,
                                const MachineId& machine) const {
  constexpr int kLayout = 2;  // of an entry
  const JobSource& source = job.source.value();
  const CheckpointCache cache(store.cache_folder / "checkpoints", store.limit);
  const bool builds = resolved.contains("build");
  CheckpointCache::Entry entry = cache.hold(
      sha256(canonical_json({kLayout, source.commit.hash, build_steps(resolved),
                             builds ? encode(build_environment(resolved)) : Json(), build_variables(resolved),
                             encode(shipped_hash(job)), job.shipped ? source.sweep_folder : "", machine.text,
                             source.manifest.empty()}))
          .substr(0, 32));
  const Path record_file = entry.folder / "build.json";
  std::optional<BuildRecord> record = standing_build(record_file, job);
  if (!record) {
    let_go_of_device();
    const LocalModel pack = obtain(Payload::source, source.pack);
    const auto archive = job.shipped ? std::optional(obtain(Payload::files, *job.shipped)) : std::nullopt;
    const Descriptor building = wait_to_write(entry, cancel);
    record = standing_build(record_file, job);
    if (!record) {
      const auto machine_lock = DeviceLock::acquire({name_of(Device::cpu)}, false, cancel, remark);
      if (!machine_lock) throw Stopped();
      remark("building " + source.commit.hash.substr(0, 12));
      std::filesystem::remove(record_file);
      for (const Path& earlier : {entry.files(), entry.folder / kAsBuilt}) remove_tree(earlier);
      make_folders(entry.files());
      cache.make_room(entry, static_cast<int64_t>(std::filesystem::file_size(pack.path)));
      check_out(pack.path, source, entry.files(), cancel);
      if (archive) unpack_file_archive(archive->path, entry.files(), source.sweep_folder);
      const auto shipped =
          archive ? edited_files(entry.files(), cancel) : std::map<std::string, std::string>();
      record = {.sweep = job.identity.sweep_id, .retries = job.retries};
      const Params revealed = with_secrets_revealed(resolved, job.secrets);
      std::map<std::string, std::string> environment = build_environment(revealed);
      environment.insert(secrets.begin(), secrets.end());
      run_build(build_steps(revealed), environment, job.workspace.build_timeout, entry.files(),
                machine_lock->fd(), cancel, *record);
      for (const auto& [name, stamp] : builds ? edited_files(entry.files(), cancel) : shipped) {
        record->dirty = true;
        if (!shipped.contains(name) || shipped.at(name) != stamp) record->edits.push_back(name);
      }
      if (!record->failure) mirror_tree(entry.files(), entry.folder / kAsBuilt);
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
          std::move(entry.hold),
          record->edits,
          entry.folder};
}

// A job in a further copy may still reach the first, through a path that the build has recorded.
void WorkplaceMaker::refresh(Workplace& built) const {
  for (int lane = 0; !built.lane; ++lane) {
    if (lane > 0 && (!std::filesystem::exists(built.entry / kLeftAlone) ||
                     std::filesystem::exists(built.entry / kEdited))) {
      if (cancel.wait(0.02)) throw Stopped();
      lane = 0;
    }
    built.root = built.entry / (lane == 0 ? "files" : fmt::format("files-{}", lane));
    built.lane = try_lock_file(built.root.native() + ".lock").value_or(Descriptor());
  }
  if (mirror_tree(built.entry / kAsBuilt, built.root) && built.root.filename() == "files")
    write_file(built.entry / kEdited, "");
}

void WorkplaceMaker::note_what_job_did(const Workplace& built) {
  if (!std::filesystem::exists(built.entry / kLeftAlone) && !std::filesystem::exists(built.entry / kEdited))
    write_file(built.entry / (mirror_tree(built.entry / kAsBuilt, built.root) ? kEdited : kLeftAlone), "");
}

Workplace WorkplaceMaker::unbuilt(const Job& job, const Path& scratch) const {
  if (job.shipped) {
    unpack_file_archive(obtain(Payload::files, *job.shipped).path, scratch / "files");
    return {
        scratch / "files",
        {.commit = job.workspace.commit, .dirty = job.workspace.dirty, .files_sha256 = shipped_hash(job)}};
  }
  Workplace place{job.folder, {}};
  place.copy = working_copy_of(working_folder(place, job), cancel);
  place.code.commit = place.copy->commit;
  if (place.code.commit) place.code.dirty = !place.copy->edited.empty();
  return place;
}

Path working_folder(const Workplace& place, const Job& job) {
  if (!job.workspace.workdir) return place.root;
  Path folder =
      place.root / fill_placeholders(*job.workspace.workdir, with_secrets_revealed(job.params, job.secrets));
  if (std::error_code denied; !std::filesystem::is_directory(folder, denied))
    throw input_error("its workdir, {}, is no folder on this machine", folder.native());
  return folder;
}

}  // namespace nightbench
