#include "agent/job/job_runner.h"

#include <algorithm>

#include "agent/adapters/adapter.h"
#include "agent/job/job_folder.h"
#include "agent/job/own_programs.h"
#include "agent/job/quality_job.h"
#include "agent/job/results_lock.h"
#include "agent/job/speed_variables.h"
#include "agent/job/workplace.h"
#include "base/folders.h"
#include "base/ranges.h"
#include "checkpoints/file_archive.h"
#include "checkpoints/hashing.h"
#include "core/metrics.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

Params resolved_on(const Hardware& hardware, Params params) {
  params["device"] = name_of(hardware.device);
  if (!param(params, "threads").is_integer()) params["threads"] = hardware.cores;
  return params;
}

// So that each is masked wherever the job prints it.
Job with_known_secrets(Job job, const Secrets& written) {
  for (auto& [key, value] : job.secrets) {
    if (written.contains(key)) value = written.at(key);
    remember_secrets_in(key, value);
  }
  return job;
}

// Many programs load such a file by themselves.
void remember_secrets_in_file(const Path& file) {
  const std::string text = try_read_file(file).value_or("");
  for (const SecretSpan& span : find_secrets(text)) remember_secret(text.substr(span.start, span.size));
}

// One job on one slot.
class JobRun {
 public:
  JobRun(const JobRunner& runner, const Job& job, const Slot& slot, JobControl& control, EngineTask task)
      : runner_(runner),
        job_(job),
        slot_(slot),
        control_(control),
        task_(task),
        alone_(!job.gpu_slots.empty() || job.quality ||
               std::ranges::count(runner.profile.slots, slot.device_name(), &Slot::device_name) == 1),
        attempt_{result_for(job, Status::failed, std::nullopt), ""} {
    result_.machine_id = runner.profile.machine_id;
    result_.machine_name = runner.profile.name;
    result_.agent_version = runner.profile.version;
    result_.hardware = slot.hardware;
    result_.device_id = slot.device_id;
    result_.setup = JobSetup{.folder = job.place, .repository = job.repository};
    if (slot.device_id) gpus_ = {*slot.device_id};
    start_clock();
  }

  std::optional<Attempt> to_the_end() && {
    try {
      if (!prepare_and_run()) return std::nullopt;
    } catch (const Stopped&) {
      // Stopping a service signals all its processes at once, and the agent's own signal may take a moment.
      if (control_.cancel.wait(2) || control_.draining) return std::nullopt;
      end_as(Status::failed, "something other than its agent told it to stop");
    } catch (const Error& error) {
      if (control_.cancel.raised()) return std::nullopt;
      if (error.fault() == Fault::disk_full) throw;
      end_as(error.fault() == Fault::unsupported ? Status::unsupported : Status::failed, error.what());
    } catch (const std::filesystem::filesystem_error& error) {
      end_as(Status::failed, error.what());
    }
    note_workplace();
    note_cost();
    hand_over();
    mask_secrets(result_);
    // The time of day may have been set meanwhile.
    result_.finished_at = iso_time(wall_start_ + steady_now() - steady_start_);
    return std::move(attempt_);
  }

 private:
  void start_clock() {
    wall_start_ = wall_now() + control_.clock_offset;
    steady_start_ = steady_now();
    result_.started_at = iso_time(wall_start_);
  }

  void end_as(Status status, const std::string& reason) {
    result_.status = status;
    result_.error = reason;
  }

  void resolve_parameters() {
    const Hardware& hardware = slot_.hardware;
    const Device device = KnownParams(job_.params).device;
    if (device != Device::automatic && device != hardware.device)
      throw unsupported_error("this machine has no {} device", name_of(device));
    if (runs_user_code(job_.params) && !runner_.profile.allows_commands)
      throw unsupported_error("this agent was started without --allow-commands");
    resolved_ = resolved_on(hardware, job_.params);
    for (const char* name : {"device", "threads"}) {
      if (result_.params.contains(name)) result_.params[name] = param(resolved_, name);
    }
    if (job_.quality) resolved_["threads"] = hardware.cores;
    if (!job_.quality || job_.quality->distributions) check_supported(runner_.engine_folder, resolved_);
    resolve_gpus();
    result_.setup.value().variables = speed_variables(resolved_);
    for (const std::string& name : job_.agent_secrets) {
      const auto value =
          runner_.profile.secrets.contains(name) ? environment_variable(name.c_str()) : std::nullopt;
      if (!value) throw unsupported_error("this agent was started without --secret {}", name);
      remember_secret(agent_secrets_[name] = *value);
    }
  }

  void resolve_gpus() {
    const size_t count = gpu_count_of(resolved_);
    if (gpus_.empty() && !is_of_black_box(resolved_)) result_.params.erase("gpu_count");
    if (count == 1) return;
    const auto slots = mapped(
        job_.gpu_slots, [&](int index) { return runner_.profile.slots.at(static_cast<size_t>(index)); });
    gpus_ = mapped(slots, &Slot::device_name);
    if (distinct(slots, &Slot::device_name).size() != count || !slot_.device_id)
      throw unsupported_error("it needs {} GPUs, and was not given them", count);
    for (const Slot& gpu : slots) {
      GpuLinks& links = result_.setup.value().gpus[gpu.device_name()] = gpu.links;
      std::erase_if(links, [&](const auto& link) { return std::ranges::count(gpus_, link.first) == 0; });
    }
  }

  std::set<std::string> devices() const {
    return gpus_.empty() ? std::set{slot_.device_name()} : std::set(gpus_.begin(), gpus_.end());
  }

  // False if it was cancelled before it had the device.
  bool prepare_and_run() {
    std::optional<DeviceLock>& lock = held_->lock;
    const bool goes_on = held_->scratch != nullptr;  // in the folders of the job before, with its process
    resolve_parameters();
    // Hashing or writing weights would disturb another agent's job, so the lock comes first.
    const Notice on_waiting = [&](const std::string& text) {
      runner_.notice(text);
      control_.set_remark(text);
    };
    if (task_ == EngineTask::describe) return describe_engine();
    const WorkplaceMaker maker{
        runner_.models, control_.cancel, on_waiting,
        [&](Payload payload, const PinnedModel& pinned) { return obtain(payload, pinned, job_); },
        [&] {
          held_->process.reset();  // which holds the lock too
          lock.reset();
        }};
    for (const Job& partner : control_.partners) prepare_build(maker, partner);
    if (!goes_on && job_.params.contains("repo") && !build(maker)) return true;
    if (lock && lock->devices() != devices()) lock.reset();
    if (!lock) lock = DeviceLock::acquire(devices(), !alone_, control_.cancel, on_waiting);
    if (!lock) return false;
    const std::vector<LocalModel> partners_models = prepare_models();
    EngineInput input{.identity = job_.identity,
                      .params = with_secrets_revealed(resolved_, job_.secrets),
                      .named = job_.named,
                      .gpus = gpus_};
    if (!goes_on)
      held_->scratch = std::make_unique<JobFolder>(
          runner_.work_folder, static_cast<size_t>(&slot_ - runner_.profile.slots.data()));
    const Path& scratch = held_->scratch->path();
    if (job_.model) input.model_path = obtain_model(scratch);
    input.seeds_weights = model_ && !model_->has_weights;
    if (job_.workload) workload_ = obtain(Payload::workload, *job_.workload, job_);
    if (!place_ && runs_own_program(job_.params)) place_ = maker.unbuilt(job_, scratch);
    if (job_.source && !goes_on) maker.refresh(place_.value());
    const EngineSite site = site_in(scratch, lock->fd());
    remember_secrets_in_file(site.folder / ".env");
    std::optional<ResultsLock> results_lock;
    const Adapter& adapter = adapter_for(resolved_);
    if (const auto file = adapter.results_file(site, input))
      results_lock.emplace(site.folder, *file, control_.cancel,
                           [&](const std::string& text) { control_.set_remark(text); });
    control_.set_remark(job_.quality ? "scoring quality, which the time left leaves out" : "");
    control_.measuring = true;
    const Preparation preparation{
        site,           runner_.models, *runner_.sensors,  runner_.profile.machine_id,
        slot_.hardware, alone_,         result_.checkpoint};
    if (job_.quality) {
      score_job(job_, preparation, input, attempt_);
    } else if (task_ != EngineTask::measure || adapter.prepare(preparation, input, attempt_)) {
      run_until_undisturbed(site, input, *lock, maker);
    }
    if (task_ == EngineTask::measure && !job_.quality) note_programs(site, input);
    if (held_->process && (!job_.process_goes_on || control_.draining))
      attempt_.log += std::exchange(held_->process, nullptr)->stop();
    if (job_.source && !held_->process) WorkplaceMaker::note_what_job_did(place_.value());
    if (const auto found = find_name<Precision>(result_.types.weights.value_or("")))
      result_.params.try_emplace("precision", name_of(*found));
    if (workload_ && workload_->has_changed())
      throw input_error("{} changed while the job ran", workload_->path.native());
    if (model_ && model_->has_changed()) {
      result_.checkpoint.reset();
      throw input_error("{} changed while the job ran", model_->path.native());
    }
    return true;
  }

  // What the job before has left is of use only if the two share a process.
  static std::unique_ptr<Handover> take_over(std::unique_ptr<Handover> left, const Job& job) {
    if (left && left->process && left->process_key == job.process_key) return left;
    return std::make_unique<Handover>(Handover{left ? std::move(left->lock) : std::nullopt, job.process_key});
  }

  void hand_over() {
    if (held_->process && result_.status == Status::ok) {
      control_.handover = std::move(held_);
    } else if (job_.pair_goes_on && alone_) {
      control_.handover = std::make_unique<Handover>(Handover{std::move(held_->lock)});
    }
  }

  // `doctor` should neither wait for a job to end, nor disturb it.
  bool describe_engine() {
    Wakeup impatient;
    impatient.raise();
    const auto lock = DeviceLock::acquire(devices(), false, impatient, runner_.notice);
    const ScratchFolder scratch(runner_.work_folder);
    if (lock) {
      adapter_for(resolved_).run(site_in(scratch.path(), lock->fd()), {.params = resolved_}, attempt_);
    } else {
      end_as(Status::skipped, "the device is in use");
    }
    return true;
  }

  // False, with the attempt ended, if the commit does not build.
  bool build(const WorkplaceMaker& maker) {
    if (!job_.source)
      throw unsupported_error("its commit was not pinned; submit the sweep again with this release");
    place_ = maker.built(job_, resolved_, agent_secrets_, runner_.profile.machine_id);
    if (!place_->failure) return true;
    end_as(Status::failed, "the build failed: " + *place_->failure);
    attempt_.log = place_->log;
    return false;
  }

  // What goes wrong for a partner is told when its own turn comes.
  void prepare_build(const WorkplaceMaker& maker, const Job& partner) const {
    if (!partner.source || !runner_.profile.allows_commands) return;
    WorkplaceMaker own = maker;
    own.obtain = [&](Payload payload, const PinnedModel& pinned) { return obtain(payload, pinned, partner); };
    try {
      own.built(with_known_secrets(partner, runner_.written_secrets),
                resolved_on(slot_.hardware, partner.params), agent_secrets_, runner_.profile.machine_id);
    } catch (const Error&) {
      if (control_.cancel.raised()) throw;
    }
  }

  std::vector<LocalModel> prepare_models() const {
    std::vector<LocalModel> models;
    for (const Job& partner : control_.partners) {
      try {
        if (partner.model) models.push_back(obtain(Payload::model, *partner.model, partner));
      } catch (const Error&) {
        if (control_.cancel.raised()) throw;
      }
    }
    return models;
  }

  void note_programs(const EngineSite& site, const EngineInput& input) {
    JobSetup& setup = result_.setup.value();
    const Path& cache = runner_.models.cache_folder;
    for (const Payload payload : {Payload::workload, Payload::tokenizer}) {
      if (const PinnedModel* file = job_.payload(payload))
        setup.files[name_of(payload)] = file->checkpoint.value().sha256;
    }
    Launch launch = launch_of(site, input);
    // nightbench's own program says which commit it was built from, so it needs a hash only if that is dirty
    // or unknown.
    if (engine_of(resolved_).is_built_in) {
      const Path engine = launch.arguments.front();
      if (!job_.source && result_.code.dirty != false)
        setup.files[engine.filename()] = FileHashes(cache).hash(engine).sha256;
      return;
    }
    const std::optional<WorkingCopy> copy = place_ ? place_->copy : std::nullopt;
    if (place_)
      launch.root = std::filesystem::weakly_canonical(job_.source         ? place_->entry
                                                      : !copy             ? place_->root
                                                      : copy->top.empty() ? launch.folder
                                                                          : copy->top);
    const double started = wall_start_ - control_.clock_offset - 0.01;  // a file's clock moves in steps
    const double submitted = job_.submitted_at ? *job_.submitted_at - control_.clock_offset : started;
    OwnPrograms own =
        own_programs(launch, copy, {std::min(submitted, started + 0.01), started}, cache, control_.cancel);
    for (const std::string& name : job_.agent_secrets) own.words.erase(name);
    setup.variables.merge(named_variables(resolved_, own.words));
    setup.files.merge(own.hashes);
    if (copy && copy->commit) place_->code.dirty = own.dirty;
  }

  // A commit that was built here outranks what the engine says of itself; a working folder's does not.
  void note_workplace() {
    if (!place_) return;
    result_.code.files_sha256 = place_->code.files_sha256;
    result_.setup.value().build_edits = place_->build_edits;
    if (result_.code.commit && !job_.source) return;
    result_.code.commit = place_->code.commit;
    result_.code.dirty = place_->code.dirty;
    result_.code.commit_number = place_->code.commit_number;
  }

  // The machine's price is shared out among its GPUs, and among the slots of a device.
  void note_cost() {
    const AgentProfile& machine = runner_.profile;
    if (!machine.price || result_.status != Status::ok) return;
    const auto alike = std::ranges::count_if(
        machine.slots, [&](const Slot& other) { return other.hardware.device == slot_.hardware.device; });
    const auto sharing = std::ranges::count(machine.slots, slot_.device_name(), &Slot::device_name);
    const double slots = gpus_.size() > 1 ? static_cast<double>(std::ssize(gpus_) * sharing) : 1;
    add_cost(result_, *machine.price * slots / static_cast<double>(alike));
  }

  EngineSite site_in(const Path& scratch, int lock) const {
    const auto checkout = job_.source && place_ ? std::optional(place_->root) : std::nullopt;
    return {runner_.engine_folder,
            place_ ? working_folder(*place_, job_) : Path(job_.folder),
            scratch,
            lock,
            control_.cancel,
            gpus_,
            runner_.tools,
            checkout,
            job_.workspace.results,
            agent_secrets_,
            task_,
            job_.timeout,
            workload_ ? std::optional(workload_->path) : std::nullopt,
            &held_->process,
            [this](const std::string& text) { control_.set_remark(text); }};
  }

  LocalModel obtain(Payload payload, const PinnedModel& pinned, const Job& job) const {
    const FetchCheckpoint fetch = [&](StreamWriter& writer) {
      runner_.fetcher->fetch(job, payload, writer, control_.cancel,
                             [&](const std::string& text) { control_.set_remark(text); });
    };
    return runner_.models.obtain(pinned, control_.cancel, runner_.fetcher ? fetch : nullptr);
  }

  Path obtain_model(const Path& scratch) {
    result_.checkpoint.reset();  // until the files here are known to be it
    model_ = obtain(Payload::model, *job_.model, job_);
    const EngineDescriptor& engine = engine_of(resolved_);
    if (model_->has_weights) result_.checkpoint = model_->checkpoint;
    if (!model_->has_weights) result_.setup.value().seeded_config = model_->checkpoint.config_sha256;
    if (!runs_own_program(resolved_)) check_model(engine, model_->path, model_->has_weights);
    const PointNeeds needs = needs_of(resolved_);
    if ((!needs.tokenizer && !needs.bare_folder) || !std::filesystem::is_directory(model_->path))
      return model_->path;

    // The checkpoint's own folder may be shared, or the user's.
    Path folder = scratch / "model";
    if (std::filesystem::exists(folder)) return folder;
    make_folders(folder);
    if (const PinnedModel* archive = job_.payload(Payload::tokenizer))
      unpack_file_archive(obtain(Payload::tokenizer, *archive, job_).path, folder);
    for (const std::string& name : model_->has_weights
                                       ? mapped(model_->checkpoint.files, &CheckpointFile::name)
                                       : std::vector<std::string>{kConfigFile})
      std::filesystem::create_symlink(std::filesystem::absolute(model_->path / name), folder / name);
    return folder;
  }

  void run_until_undisturbed(const EngineSite& site, const EngineInput& input, const DeviceLock& lock,
                             const WorkplaceMaker& maker) {
    const Result blank = result_;
    for (int reruns_left = job_.reruns;; --reruns_left) {
      start_clock();
      SensorReading before = runner_.sensors->read(gpus_);
      const bool had_process = held_->process != nullptr;
      adapter_for(resolved_).run(site, input, attempt_);
      SensorReading after = runner_.sensors->read(gpus_);
      before.gpu_processes -= std::min(before.gpu_processes, had_process ? attempt_.gpu_processes : 0);
      after.gpu_processes -= std::min(after.gpu_processes, attempt_.gpu_processes);
      const bool shared = lock.was_shared();
      if (shared) result_.flags.insert(Flag::shared);
      const auto own_cpu =
          shared || attempt_.has_unseen_processes ? std::nullopt : std::optional(attempt_.cpu_time);
      for (const auto& [flag, seen] : judge_disturbance(before, after, own_cpu, slot_.hardware.device)) {
        result_.flags.insert(flag);
        add_disturbance(result_, seen);
      }
      if (!runner_.reruns->should_rerun(slot_.device_name(), result_, reruns_left)) return;
      if (control_.draining && !result_.flags.contains(Flag::slept)) return;
      std::vector<DiscardedRun> discarded = std::move(result_.discarded);
      // A figure that a tool gave with no samples would otherwise be lost with its run.
      for (const auto& [name, summary] : result_.summaries) {
        if (const auto value = summary.central())
          result_.metrics.try_emplace(name, Samples{summary.unit, {*value}, {}});
      }
      discarded.push_back({result_.flags, result_.disturbance.value_or("the engine flagged it"),
                           result_.status, result_.started_at, std::move(result_.metrics)});
      result_ = blank;
      result_.discarded = std::move(discarded);
      if (job_.source && !held_->process) maker.refresh(place_.value());
    }
  }

  const JobRunner& runner_;
  const Job& job_;
  const Slot& slot_;
  JobControl& control_;
  EngineTask task_;
  bool alone_;  // no other slot has its device
  Attempt attempt_;
  Result& result_ = attempt_.result;
  std::vector<std::string> gpus_;  // the UUIDs of its NVIDIA GPUs
  Params resolved_;                // with defaults, and its secrets masked
  std::map<std::string, std::string> agent_secrets_;
  std::optional<LocalModel> model_, workload_;
  std::unique_ptr<Handover> held_ = take_over(std::move(control_.handover), job_);
  std::optional<Workplace>& place_ = held_->workplace;
  double wall_start_ = 0;
  Seconds steady_start_ = 0;
};

}  // namespace

std::string JobControl::remark() const {
  const std::scoped_lock guard(mutex_);
  return remark_;
}

void JobControl::set_remark(const std::string& text) {
  const std::scoped_lock guard(mutex_);
  remark_ = text;
}

std::optional<Attempt> JobRunner::run(const Job& job, size_t slot, JobControl& control,
                                      EngineTask task) const {
  // A command may well pass over a write that failed, and leave half of its events.
  constexpr int64_t kAsGoodAsFull = int64_t{64} << 10;
  std::optional<Attempt> attempt;
  for (const Job& way : with_each_capable_engine(with_known_secrets(job, written_secrets))) {
    attempt = JobRun(*this, way, profile.slots.at(slot), control, task).to_the_end();
    if (!attempt || attempt->result.status != Status::unsupported) break;
  }
  if (signal_delay > 0 && control.cancel.wait(signal_delay)) return std::nullopt;
  if (attempt && free_bytes(work_folder) < kAsGoodAsFull)
    throw Error(Fault::disk_full, fmt::format("the disk of {} is full", work_folder.native()));
  return attempt;
}

}  // namespace nightbench
