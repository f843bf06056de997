#include "workflows/slurm.h"

#include "base/folders.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/commands/watch.h"
#include "cli/terminal.h"
#include "coordinator/scheduling/active_sweep.h"

namespace nightbench {
namespace {

constexpr const char* kSlurmTag = "slurm";

AgentArray array_from(const Arguments& arguments) {
  AgentArray array{.agents = arguments.count("--agents", 1, 10'000),
                   .partition = arguments.text("--partition"),
                   .gpus = arguments.text("--gpus"),
                   .time_limit = arguments.parsed("--time-limit", parse_duration).value_or(4 * 3600),
                   .sbatch_options = arguments.all("--sbatch"),
                   .log_folder = std::filesystem::absolute(data_folder() / "slurm-logs")};
  if (array.time_limit < 60) throw input_error("--time-limit must be at least 1m");
  for (const std::string& option : array.sbatch_options) {
    // The agents would not know of another limit.
    if (!option.starts_with("--") || option.starts_with("--time="))
      throw input_error(
          "--sbatch takes one long option, as in --sbatch=--account=lab; for the time, use --time-limit");
  }
  arguments.parsed("--idle-for", parse_duration);
  arguments.cache_limit();
  for (const std::string flag : {"--idle-for", "--cache-limit"}) {
    if (arguments.has(flag)) array.agent_options.push_back(flag + "=" + arguments.required(flag));
  }
  if (const auto cache = arguments.text("--cache-dir"))
    array.agent_options.push_back("--cache-dir=" + std::filesystem::absolute(*cache).native());
  for (const std::string flag : {"--python", "--llama-bench"}) {
    if (arguments.has(flag))
      array.agent_options.push_back(flag + "=" + Tools::program(arguments.required(flag)));
  }
  for (const std::string& name : arguments.secret_names()) array.agent_options.push_back("--secret=" + name);
  array.secrets = arguments.secret_names();
  if (arguments.has("--allow-commands")) array.agent_options.emplace_back("--allow-commands");
  return array;
}

// Kept for agents under Slurm, and waiting for them for as long as they may queue. Its tags join `tags`.
SweepRequest sweep_for_agents(const Arguments& arguments, Seconds queue_time, std::set<std::string>& tags) {
  SweepRequest request = read_sweep({arguments.required("SWEEP_FILE"), arguments.all("--set")}, tell);
  std::vector<std::string> sets = request.submission.sets;
  const RunOn run_on = request.plan->definition().run_on;
  tags.insert(run_on.tags.begin(), run_on.tags.end());
  std::erase_if(sets, [](const std::string& set) {
    return set.starts_with("run_on.tags=") || set.starts_with("run_on.wait=");
  });
  sets.push_back("run_on.tags=" + to_json_text(tags));
  sets.push_back(fmt::format("run_on.wait={:.0f}s", std::max(run_on.wait, queue_time)));
  request.submission.sets = sets;
  request.plan = expanded_plan(request.submission);
  return request;
}

// An agent with too few would leave the largest jobs waiting for a day, and then skipped.
void ask_for_enough_gpus(const Plan& plan, AgentArray& array) {
  size_t most = 1;
  for (size_t point = 0; point < plan.size(); ++point) most = std::max(most, plan.gpu_count(point));
  if (most == 1) return;
  std::optional<std::string> asked = array.gpus;
  for (const std::string& option : array.sbatch_options) {
    if (option.starts_with("--gpus")) asked = option.substr(option.find('=') + 1);
    if (!option.starts_with("--gres=")) continue;
    // It takes the place of the --gres that --gpus makes.
    asked = "0";
    for (const std::string& resource : split(option.substr(option.find('=') + 1), ',')) {
      if (resource.starts_with("gpu")) asked = resource;
    }
  }
  if (!asked) array.gpus = asked = std::to_string(most);
  const auto count = parse_number(split(*asked, ':').back());
  if (const double given = count ? count->number() : 1; given < static_cast<double>(most))
    throw input_error("the sweep has a gpu_count of {}, and each agent would ask for only {}", most, given);
}

Exit submit_agents(const Arguments& arguments) {
  // A task that is pre-empted may come back on other nodes, each with a key of its own.
  constexpr int kNodesATask = 4;
  AgentArray array = array_from(arguments);
  const Seconds queue_time = arguments.parsed("--queue-time", parse_duration).value_or(86400);
  const std::vector<std::string> named = arguments.names("--tag");
  std::set<std::string> tags(named.begin(), named.end());
  tags.insert(kSlurmTag);
  std::optional<SweepRequest> request;
  if (arguments.has("SWEEP_FILE")) request = sweep_for_agents(arguments, queue_time, tags);
  if (request) ask_for_enough_gpus(*request->plan, array);
  array.cpus = arguments.count("--cpus", array.gpus ? 4 : 1, 4096);
  if (!request && (arguments.has("--set") || arguments.has("--wait") || arguments.has("--until")))
    throw input_error("--set, --until and --wait need a sweep file");
  for (const std::string& tag : tags) array.agent_options.push_back("--tag=" + tag);
  if (arguments.has("--dry-run")) {
    auto words = mapped(array.sbatch_command(), shell_quoted);
    print(fmt::format("{} <<'SCRIPT'\n{}SCRIPT\n", join(words, " "), array.script("TOKEN")));
    return Exit::fine;
  }

  const std::optional<double> until = arguments.until();
  Client client = arguments.client();
  std::optional<std::string> token =
      arguments.has("--join") || !client.database() ? arguments.token("--join") : std::nullopt;
  if (!token && !client.database())
    throw input_error(
        "a login cannot invite agents; run nightbench invite on the coordinator's machine, and pass the "
        "token with --join -");
  if (token) token = Invitation::from_token(*token).token();
  if (request || !token) client.require_coordinator();
  array.check();
  if (request) pin_models(*request, tell, show_download);
  // Tasks may have to run one after another.
  const Seconds running = std::min(array.agents * array.time_limit, std::max(array.time_limit, 7.0 * 86400));
  if (!token) token = client.invite({kNodesATask * array.agents, queue_time + running, Role::agent});
  if (request) {
    client.submit(request->submission, until, show_upload);
    tell_wrapped(fmt::format("Sweep {} waits up to {} for its agents.", request->submission.id.text,
                             format_duration(request->plan->definition().run_on.wait)));
  }
  std::string job;
  try {
    job = array.submit(*token);
  } catch (const Error&) {
    if (request) client.change(message::Control{request->submission.id.text, SweepAction::cancel});
    throw;
  }
  print(printable(job) + "\n");
  tell_wrapped(fmt::format("Slurm job {} has {}, with logs in {}", job,
                           counted(static_cast<size_t>(array.agents), "agent"), array.log_folder.native()));
  return arguments.has("--wait") ? wait_for_sweep(arguments, client, request.value().submission.id)
                                 : Exit::fine;
}

}  // namespace

Command slurm_command() {
  return {
      .name = "slurm",
      .summary = "Submit agents to Slurm as an array job, and print its id",
      .options = {{"SWEEP_FILE", "", "A sweep file to submit too, which waits for these agents"},
                  {"--agents", "N", "How many, each in an allocation of its own (default: 1)"},
                  {"--partition", "NAME", "Slurm's partition"},
                  {"--gpus", "[TYPE:]N", "For each agent (default: the sweep's largest gpu_count above 1)"},
                  {"--cpus", "N", "For each agent (default: 1, or 4 with GPUs)"},
                  {"--time-limit", "DURATION", "Of each allocation (default: 4h)"},
                  {"--queue-time", "DURATION", "How long the sweep waits for an agent (default: 24h)"},
                  {"--sbatch", "OPTION", "One more for sbatch, as in --sbatch=--mem=64G",
                   Option::Count::repeated},
                  {"--join", "TOKEN",
                   "In place of a new one; - reads standard input (default under a login: NIGHTBENCH_TOKEN)"},
                  kTagOption,
                  kIdleForOption,
                  kCacheDirOption,
                  kCacheLimitOption,
                  kPythonOption,
                  kLlamaBenchOption,
                  kAllowCommandsOption,
                  kSecretOption,
                  kSetOption,
                  kUntilOption,
                  {"--wait", "", "Follow the sweep to its end, and exit as run would"},
                  {"--dry-run", "", "Print the call of sbatch, and submit nothing"}},
      .run = submit_agents,
      .takes_settings = true};
}

}  // namespace nightbench
