#include "workflows/local_run.h"

#include <algorithm>

#include "agent/adapters/adapter.h"
#include "agent/adapters/engine_site.h"
#include "agent/agent.h"
#include "agent/job/speed_variables.h"
#include "agent/profile.h"
#include "agent/spool/spool.h"
#include "analysis/filter.h"
#include "base/digest.h"
#include "base/folders.h"
#include "base/json.h"
#include "checkpoints/hashing.h"
#include "client/client.h"
#include "coordinator/server.h"
#include "machine/git.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

// The programs and scripts that the sweep would measure, as far as it shows. Other files that a command names
// are left out, since it may write them itself.
std::map<std::string, std::string> measured_code(const SweepRequest& request) {
  std::map<std::string, std::string> hashes;
  const auto add = [&](const Path& file) {
    if (is_program_file(file)) hashes[file.filename()] += FileHashes(cache_folder()).hash(file).sha256;
  };
  for (const std::string& argument : request.plan->definition().command_arguments)
    add(Path(request.submission.folder) / argument);
  if (std::ranges::any_of(request.plan->models(), [](const auto& model) { return model.second; }))
    add(native_program(program_folder(), Device::cpu));
  for (const auto& [repo, source] : request.submission.sources)
    hashes["repo " + repo] = to_json_text(source.commits);
  if (request.submission.shipped)
    hashes["shipped files"] = request.submission.shipped->checkpoint.value().sha256;
  for (const auto& [name, file] : request.submission.workloads)
    hashes["workload " + name] = file.checkpoint.value().sha256;
  if (!request.submission.quality_texts.empty())
    hashes["quality texts"] = sha256(to_json_text(request.submission.quality_texts));
  for (const auto& [name, files] : request.submission.tokenizers)
    hashes["tokenizer " + name] = files.checkpoint.value().sha256;
  return hashes;
}

// Other weights, code or hardware make another sweep, whose trials must not be pooled with these. Comments
// and layout do not.
std::string run_key(const SweepRequest& request, const AgentProfile& profile) {
  Json classes = Json::array();
  for (const Slot& slot : profile.slots) classes.push_back(hardware_class(slot.hardware).text);
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  // What follows from the rest is left out, so that a sweep which an earlier release began is still resumed.
  Json models = encode(request.submission.models);
  for (Json& model : models) {
    model.erase("refusal");
    for (const char* key : {"tensors_sha256", "hub_file"}) {
      if (model.at("checkpoint").is_object()) model.at("checkpoint").erase(key);
    }
  }
  return sha256(canonical_json(
      {request.plan->digest(), models, request.submission.folder, classes, measured_code(request)}));
}

// What the key cannot hold, since a command may only make its program once it runs. `inputs` gets the other
// files that it names, as a result would call them.
std::map<std::string, std::string> code_in_use(const SweepRequest& request,
                                               std::map<std::string, Path>& inputs) {
  const Plan& plan = *request.plan;
  const Wakeup never;
  const Path folder = request.submission.folder;
  std::map<std::string, std::string> code;
  std::set<std::string> seen;
  constexpr size_t kMostPointsRead = 1000;
  for (size_t point = 0; point < std::min(plan.size(), kMostPointsRead); ++point) {
    const Params params = plan.params(point);
    code.try_emplace("variables of " + engine_of(params).name, to_json_text(speed_variables(params)));
    const bool runs_in_place =
        runs_own_program(params) && !params.contains("repo") && !request.submission.shipped;
    if (!runs_in_place) continue;
    const EngineSite site{
        .folder = folder / fill_placeholders(plan.definition().workspace.workdir.value_or(""), params),
        .scratch = folder,
        .cancel = never};
    Launch launch = launch_of(site, {.params = params});
    constexpr size_t kMostCommandsRead = 16;
    if (seen.size() == kMostCommandsRead ||
        !seen.insert(to_json_text(launch.arguments) + launch.entry.value_or("") + launch.folder.native())
             .second)
      continue;
    const WorkingCopy copy = working_copy_of(launch.folder, never);
    launch.root = copy.top.empty() ? std::filesystem::weakly_canonical(launch.folder) : copy.top;
    code["commit"] = copy.commit.value_or("");
    std::string edits;
    for (const Path& file : copy.edited) {
      if (is_source_file(file)) edits += file.native() + try_read_file(file).value_or("");
    }
    code["edits"] = sha256(edits);
    const ReachedFiles reached = files_reached(launch, never);
    for (const auto& [name, value] : named_variables(params, reached.words)) code["variable " + name] = value;
    for (const Path& file : reached.data) {
      if (is_within(file, launch.root))
        inputs[repair_utf8(file.lexically_relative(launch.root).native())] = file;
    }
    for (const Path& program : reached.programs)
      code["program " + repair_utf8(program.native())] = FileHashes(cache_folder()).hash(program).sha256;
  }
  return code;
}

bool has_changed(const std::map<std::string, std::string>& before,
                 const std::map<std::string, std::string>& now) {
  return std::ranges::any_of(before,
                             [&](const auto& entry) { return lookup(now, entry.first) != entry.second; });
}

// Only a result shows which of the files are inputs.
bool has_other_inputs(Sqlite& database, const SweepId& sweep, const std::map<std::string, Path>& files) {
  constexpr size_t kMostResultsRead = 100;
  if (files.empty()) return false;
  const Transaction snapshot(database);
  for (const ResultRow& row : Filter(database, "").newest(database, kMostResultsRead, sweep).rows) {
    for (const auto& [name, file] : files) {
      const auto recorded = lookup(row.traits.environment, "file " + name);
      if (recorded && recorded != FileHashes(cache_folder()).hash(file).sha256) return true;
    }
  }
  return false;
}

std::set<std::string> secrets_to_allow(const SweepDefinition& sweep) {
  for (const std::string& name : sweep.secrets) {
    const auto value = environment_variable(name.c_str());
    if (!value)
      throw input_error("{} lists {} under secrets, and that variable is not set", sweep.file, name);
    remember_secret(*value);
  }
  return sweep.secrets;
}

}  // namespace

LocalRun::LocalRun(DatabasePath database, SweepRequest request, const Options& options, const Notice& notice)
    : database_(std::move(database)) {
  AgentSettings settings{
      probe_machine(options.slots), database_.socket(), {cache_folder(), options.cache_limit}, notice,
      [](const std::string&) {},    options.tools};
  if (request.plan->leaves_device_open()) warn_of_unused_gpu(settings.profile, notice);
  settings.profile.price = options.price;
  settings.profile.secrets = secrets_to_allow(request.plan->definition());
  // They go to the agent directly, so that no coordinator has to keep them.
  for (auto& [name, value] : request.submission.secrets)
    settings.written_secrets[name] = std::exchange(value, "");
  const std::string key = run_key(request, settings.profile);
  std::map<std::string, Path> inputs;
  request.submission.code = code_in_use(request, inputs);
  start_coordinator(request, notice);
  choose_sweep(request, key, inputs, options.fresh, notice);
  state_ = StateFolder::try_open(agent_folder(database_, sweep_));
  if (!state_)
    throw environment_error("sweep {} is being run by another nightbench run; --fresh starts a second one",
                            sweep_.text);
  request.submission.id = sweep_;
  request.submission.run_key = key;
  Client(database_).submit(request.submission, options.until);

  settings.profile.allows_commands = true;
  settings.profile.only_sweep = sweep_;
  agent_.done = std::async(std::launch::async, [this, settings, state = &*state_] {
    run_agent(settings, *state, agent_.stop, never_drains_);
  });
}

void LocalRun::choose_sweep(const SweepRequest& request, const std::string& key,
                            const std::map<std::string, Path>& inputs, bool fresh, const Notice& notice) {
  const Submission& submission = request.submission;
  sweep_ = submission.id;
  if (submission.run_key && submission.run_key != key)
    notice(
        "warning: the code or the machine has changed since the sweep's other results, so these may be "
        "listed apart from them");
  if (submission.run_key || fresh) return;
  Sqlite reader = open_reader(database_);
  if (const auto unfinished = unfinished_run(reader, key);
      unfinished && !has_changed(load_submission(reader, *unfinished).value().code, submission.code) &&
      !has_other_inputs(reader, *unfinished, inputs)) {
    sweep_ = *unfinished;
    resumed_ = true;
    return;
  }
  const auto last = find_sweep(reader, request.plan->definition().name);
  if (const auto earlier = last ? sweep_progress(reader, *last) : std::nullopt;
      earlier && earlier->from_run && !earlier->finished_at) {
    notice(fmt::format(
        "The unfinished sweep {} has other points, settings, weights or code, so this is a new one.",
        last->text));
  }
}

bool LocalRun::is_under_way(const DatabasePath& database, const SweepId& sweep) {
  return !StateFolder::try_open(agent_folder(database, sweep));
}

SweepRequest stored_run(const DatabasePath& database, const SweepId& sweep) {
  Sqlite reader = open_reader(database);
  const Submission submission = load_submission(reader, sweep).value();
  return {submission, plan_of(submission)};
}

void LocalRun::start_coordinator(const SweepRequest& request, const Notice& notice) {
  const CoordinatorSettings settings;
  settings.prepared->keep(request.submission, request.plan, 0);
  const auto serve = [this, settings](Writer writer) {
    return std::make_unique<Server>(database_, std::move(writer), settings);
  };
  // The first try is made here, so that what is wrong with the database is thrown to the caller.
  std::unique_ptr<Server> first;
  if (auto writer = try_open_writer(database_, notice)) first = serve(std::move(*writer));
  coordinator_.done = std::async(std::launch::async, [this, serve, server = std::move(first)]() mutable {
    do {
      if (server)
        std::exchange(server, nullptr)->serve(coordinator_.stop, [this] {
          return !database_.fleet_is_served();
        });
      if (coordinator_.stop.raised() || database_.fleet_is_served()) continue;
      if (auto writer = try_open_writer(database_)) server = serve(std::move(*writer));
    } while (server || !coordinator_.stop.wait(0.5));
  });
}

void LocalRun::Worker::finish() {
  stop.raise();
  if (done.valid()) done.wait();
}

void LocalRun::check() {
  for (Worker* worker : {&coordinator_, &agent_}) {
    if (worker->done.wait_for(std::chrono::seconds(0)) == std::future_status::ready) worker->done.get();
  }
}

LocalRun::~LocalRun() {
  agent_.finish();
  try {
    Sqlite reader = open_reader(database_);
    if (const auto progress = sweep_progress(reader, sweep_);
        progress && progress->finished_at && !std::filesystem::exists(state_->unstored()) &&
        Spool(state_->spool(), state_->journals()).jobs().empty())
      std::filesystem::remove_all(agent_folder(database_, sweep_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an empty spool is left behind, no more
  }
}

}  // namespace nightbench
