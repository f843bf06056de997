#include "agent/adapters/server_startup.h"

#include <algorithm>

#include "base/json.h"
#include "base/quick_json.h"
#include "base/units.h"
#include "core/serving/server_address.h"
#include "engine/serving/dialect.h"

namespace nightbench {
namespace {

constexpr Seconds kQuestionTime = 30;
constexpr const char* kModelsPath = "/v1/models";

// Asks a server questions until a deadline.
struct ServerVisit {
  const EngineSite& site;
  const ServerPreset& preset;
  Endpoint endpoint;
  Seconds patience;
  Seconds start = steady_now();

  Seconds time_left() const { return std::max(0.001, start + patience - steady_now()); }

  HttpAnswer ask(const std::string& path, Seconds timeout = kQuestionTime,
                 const std::optional<std::string>& json = {}) const {
    HttpAnswer answer = endpoint.ask(path, std::min(timeout, time_left() + 1), site.cancel, json);
    if (site.cancel.raised()) throw Stopped();
    return answer;
  }

  // `is_ours` says whether an answer can be trusted to be this server's, and throws if none will come.
  void wait_until_ready(const std::function<bool(bool has_answered)>& is_ours) const {
    std::string path = preset.ready_path;
    for (Seconds pause = 0.005;; pause = std::min(1.3 * pause, 0.1)) {
      const HttpAnswer answer = ask(path);
      // A server of unknown kind may have no such route. One that is loading answers 503.
      const bool is_up_without_route = preset.program.empty() && answer.status >= 300 && answer.status < 500;
      if (is_up_without_route && std::exchange(path, kModelsPath) != kModelsPath) continue;
      if (is_ours(answer.is_ok() || is_up_without_route)) return;
      if (steady_now() > start + patience)
        throw StartupTimeout(fmt::format("the server was not ready after {}: {}", format_duration(patience),
                                         answer.describe()));
      site.remark(fmt::format("starting the server, {}", format_duration(std::round(steady_now() - start))));
      if (site.cancel.wait(pause)) throw Stopped();
    }
  }

  std::vector<std::string> models() const {
    const HttpAnswer answer = ask(kModelsPath);
    if (answer.status == 401 || answer.status == 403)
      throw input_error("the server wants an API key, or another one; list its variable under secrets ({})",
                        answer.describe());
    const Json list = parse_json_quickly(answer.body).value_or(Json());
    std::vector<std::string> names;
    for (const Json& model :
         list.contains("data") && list.at("data").is_array() ? list.at("data") : Json::array()) {
      if (model.contains("id") && model.at("id").is_string()) names.push_back(model.at("id"));
    }
    return names;
  }

  // A server of unknown kind may be any of the known ones.
  std::optional<std::string> version() const {
    for (const ServerPreset& kind : server_presets()) {
      if (kind.version_path.empty() || (&kind != &preset && !preset.program.empty())) continue;
      if (const HttpAnswer answer = ask(kind.version_path); answer.is_ok()) {
        if (auto text = text_in_json(answer.body, kind.version_key)) return text;
      }
    }
    return std::nullopt;
  }
};

ProcessRequest server_request(const EngineSite& site, const ServerCommand& command,
                              const std::vector<std::string>& arguments) {
  ProcessRequest request = site.request_for(arguments, {});
  for (const auto& [name, value] : command.environment()) request.environment[name] = value;
  if (!site.gpus.empty()) request.environment["CUDA_VISIBLE_DEVICES"] = join(site.gpus, ",");
  return request;
}

// Returns the last line that it printed.
std::string run_helper(const EngineSite& site, const ServerCommand& command, const std::string& words,
                       Attempt& attempt) {
  const ProcessOutcome outcome =
      run_process(server_request(site, command, command.with_arguments(words)), site.cancel);
  if (outcome.report.ending == SupervisorReport::Ending::stopped) throw Stopped();
  attempt.cpu_time += outcome.report.cpu_seconds;
  if (outcome.succeeded()) return last_line(outcome.log).erase(0, 2);
  attempt.log += outcome.log;
  throw environment_error("{} {} failed{}", command.preset().program, words, last_line(outcome.log));
}

// Such a server reads its model only now.
void make_first_request(const ServerVisit& visit, const std::string& model) {
  visit.site.remark("the server is loading its model");
  const Dialect dialect{visit.preset.api, model};
  const HttpAnswer answer = visit.ask(dialect.path(), visit.patience, dialect.body({{"user", "Hello"}}, 1));
  if (answer.is_ok()) return;
  if (steady_now() > visit.start + visit.patience)
    throw StartupTimeout("the server had not loaded its model after " + format_duration(visit.patience));
  throw environment_error("the server could not load its model: {}", answer.describe());
}

std::string own_model_name(const ServerVisit& visit, const ServerCommand& command) {
  if (!visit.preset.model_name.empty()) return command.filled(visit.preset.model_name);
  const std::vector<std::string> names = visit.models();
  const std::string path = command.filled("{model}");
  return names.empty() || std::ranges::count(names, path) > 0 ? path : names.front();
}

}  // namespace

KeptServer& start_server(const EngineSite& site, const EngineInput& input,
                         const std::optional<std::string>& key, Attempt& attempt) {
  const int port = free_port();
  const ServerCommand command(site, input, port);
  const ServerPreset& preset = command.preset();
  const bool is_custom = preset.program.empty();
  if (const std::string program = command.arguments().front(); !is_custom && !can_run(program))
    throw unsupported_error("there is no {}; {}", program,
                            site.checkout ? "have build leave it there, or set program"
                                          : "put it on the agent's PATH, or set program");
  ReadyServer ready{.root = fmt::format("http://127.0.0.1:{}", port)};
  if (!preset.version_arguments.empty())
    ready.version = run_helper(site, command, preset.version_arguments, attempt);

  const ServerVisit visit{site, preset, {ready.root, key}, site.timeout};
  auto started =
      std::make_unique<KeptServer>(server_request(site, command, command.arguments()), site.scratch);
  KeptServer& server = *started;
  *site.kept = std::move(started);
  visit.wait_until_ready([&](bool has_answered) {
    if (server.has_ended()) throw environment_error("the server ended before it was ready");
    // Another program may have taken the port meanwhile. Only a custom server can be outside the tree.
    ready.is_in_tree = has_answered && server.tree().listens_on(port).value_or(true);
    return has_answered && (ready.is_in_tree || is_custom);
  });
  if (!preset.import_arguments.empty()) {
    write_file(site.scratch / "import", command.filled(preset.import_file));
    run_helper(site, command, preset.import_arguments, attempt);
  }
  ready.model = own_model_name(visit, command);
  if (preset.loads_lazily) make_first_request(visit, ready.model);
  ready.startup = steady_now() - visit.start;
  if (!ready.version) ready.version = visit.version();
  if (!site.gpus.empty() && !is_custom && server.tree().cuda_processes() == 0)
    throw unsupported_error("this {} does not use the GPU; is it a build for the CPU?", preset.program);
  server.ready = ready;
  return server;
}

ReadyServer reach_server(const EngineSite& site, const Params& params,
                         const std::optional<std::string>& key) {
  constexpr Seconds kPatience = 10;
  ReadyServer ready{ServerAddress::parse(spelled(params, "url")).value().root, spelled(params, "model")};
  const ServerVisit visit{
      site, *find_server_preset(params), {ready.root, key}, std::min(site.timeout, kPatience)};
  try {
    visit.wait_until_ready(std::identity());
  } catch (const StartupTimeout& error) {
    throw environment_error("{}", error.what());  // a longer timeout would not help
  }
  const std::vector<std::string> names = visit.models();
  if (ready.model.empty() && names.size() != 1)
    throw input_error("the server lists {}, so set model{}", counted(names.size(), "model"),
                      names.empty() ? "" : " to one of " + shorten(join(names, ", "), 400));
  if (ready.model.empty()) ready.model = names.front();
  ready.version = visit.version();
  return ready;
}

}  // namespace nightbench
