#include "service/local_run.h"

#include <algorithm>

#include "agent/agent.h"
#include "agent/probe.h"
#include "agent/spool.h"
#include "checkpoints/hashing.h"
#include "coordinator/server.h"
#include "core/digest.h"
#include "core/folders.h"
#include "core/json.h"
#include "service/client.h"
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
    add(program_folder() / "nightbench-engine");
  for (const auto& [repo, source] : request.submission.sources)
    hashes["repo " + repo] = to_json_text(source.commits);
  if (request.submission.shipped)
    hashes["shipped files"] = request.submission.shipped->checkpoint.value().sha256;
  return hashes;
}

// Other weights, code or hardware make another sweep, whose trials must not be pooled with these. Comments
// and layout do not.
std::string run_key(const SweepRequest& request, const AgentProfile& profile) {
  Json classes = Json::array();
  for (const Slot& slot : profile.slots) classes.push_back(hardware_class(slot.hardware).text);
  classes.erase(std::unique(classes.begin(), classes.end()), classes.end());
  return sha256(canonical_json({request.plan->digest(), encode(request.submission.models),
                                request.submission.folder, classes, measured_code(request)}));
}

}  // namespace

LocalRun::LocalRun(DatabasePath database, SweepRequest request, const Options& options, const Notice& notice)
    : database_(std::move(database)) {
  AgentSettings settings{
      probe_machine(options.slots), database_.socket(), {cache_folder(), options.cache_limit}, notice,
      [](const std::string&) {},    options.tools};
  const std::string key = run_key(request, settings.profile);
  start_coordinator(request, notice);
  choose_sweep(request, key, options.fresh, notice);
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

void LocalRun::choose_sweep(const SweepRequest& request, const std::string& key, bool fresh,
                            const Notice& notice) {
  const Submission& submission = request.submission;
  sweep_ = submission.id;
  if (submission.run_key && submission.run_key != key)
    notice(
        "warning: the code or the machine has changed since the sweep's other results, with which these will "
        "be pooled");
  if (submission.run_key || fresh) return;
  Sqlite reader = open_reader(database_);
  if (const auto unfinished = unfinished_run(reader, key)) {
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
        Spool(state_->spool(), state_->trays()).jobs().empty())
      std::filesystem::remove_all(agent_folder(database_, sweep_));
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): an empty spool is left behind, no more
  }
}

}  // namespace nightbench
