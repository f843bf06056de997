#include "agent/adapters/server_command.h"

#include <algorithm>

#include "base/error.h"
#include "base/folders.h"
#include "base/text.h"
#include "core/known_params.h"

namespace nightbench {
namespace {

std::vector<std::string> words_in(const std::string& text, const Params& values) {
  std::vector<std::string> words = split(text, ' ');
  std::erase(words, "");
  return mapped(words, [&](const std::string& word) { return fill_placeholders(word, values); });
}

// Each server.NAME, by NAME.
Params options_among(const Params& params) {
  const std::string& prefix = engine_of(params).option_prefix;
  Params options;
  for (const auto& [name, value] : params) {
    if (name.starts_with(prefix))
      options[name.substr(prefix.size())] = value.is_text() ? fill_placeholders(value.text(), params) : value;
  }
  return options;
}

// With a repo it is always the commit's own, so that an installed server is never measured in its place.
std::string server_program(const EngineSite& site, const Params& params, const ServerPreset& preset) {
  const bool is_named = params.contains("program");
  const std::string program = is_named        ? spelled(params, "program")
                              : site.checkout ? preset.built_program
                                              : program_of_environment(preset.program);
  if (site.checkout) return *site.checkout / program;
  if (program.starts_with("~/")) return home_folder() / program.substr(2);
  return program.find('/') == std::string::npos ? program : (site.folder / program).native();
}

}  // namespace

ServerCommand::ServerCommand(const EngineSite& site, const EngineInput& input, int port)
    : preset_(*find_server_preset(input.params)),
      values_(input.params),
      program_(server_program(site, input.params, preset_)) {
  if (input.model_path) values_["model"] = *input.model_path;
  values_["port"] = port;
  values_["scratch"] = site.scratch.native();
  values_["on_cpu"] = spelled(values_, "device") == "cpu" ? 1 : 0;
  values_["gpu_layers"] = spelled(values_, "device") == "cpu" ? 0 : 999;
}

void ServerCommand::add_option(const std::string& name, const Value& value,
                               std::vector<std::string>& words) const {
  std::string option = "--" + name;
  if (!preset_.program.empty()) {
    // What follows a dot is a key of the option's JSON.
    std::replace(option.begin(), std::ranges::find(option, '.'), '_', '-');
    if (const auto own = std::ranges::find(words, option); own != words.end())
      words.erase(own, own + (own + 1 == words.end() || own[1].starts_with("--") ? 1 : 2));
  }
  if (value != Value(false)) words.push_back(option);
  if (!value.is_bool()) words.push_back(value.spelled());
  if (value == Value(false) && preset_.negates_options && !option.starts_with("--no-") &&
      !option.starts_with("--disable-"))
    words.push_back("--no-" + option.substr(2));
}

std::vector<std::string> ServerCommand::arguments_with(const Params& values,
                                                       const std::string& program) const {
  const KnownParams known(values);
  std::vector<std::string> words =
      mapped(known.command, [&](const std::string& word) { return fill_placeholders(word, values); });
  if (!preset_.program.empty()) {
    const auto placing =
        gpu_count_of(values) > 1 ? preset_.on_several_gpus : lookup(preset_.devices, known.device);
    words = words_in(preset_.arguments + " " + placing.value_or(""), values);
    words.insert(words.begin(), program);
  }
  if (values.contains("precision") && preset_.takes_dtype)
    add_option("dtype",
               known.precision == Precision::fp32   ? "float32"
               : known.precision == Precision::fp16 ? "float16"
                                                    : "bfloat16",
               words);
  for (const auto& [name, value] : preset_.variable_prefix.empty() ? options_among(values) : Params()) {
    if (spelled(values, "command").find(fmt::format("{{{}{}}}", known.engine->option_prefix, name)) ==
        std::string::npos)
      add_option(name, value, words);
  }
  return words;
}

std::map<std::string, std::string> ServerCommand::variables_with(const Params& values) const {
  std::map<std::string, std::string> variables = environment_for(values);
  variables.insert(preset_.environment.begin(), preset_.environment.end());
  for (auto& entry : variables) entry.second = fill_placeholders(entry.second, values);
  for (const auto& [option, value] : preset_.variable_prefix.empty() ? Params() : options_among(values)) {
    std::string name = option;
    for (char& c : name) c = c == '-' ? '_' : static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    variables[preset_.variable_prefix + name] = value.spelled();
  }
  return variables;
}

std::map<std::string, std::string> ServerCommand::environment() const {
  std::map<std::string, std::string> variables = variables_with(values_);
  if (spelled(values_, "device") == "cpu") variables.try_emplace("CUDA_VISIBLE_DEVICES", "");
  // The model that was delivered is the one that is measured.
  if (!preset_.program.empty()) variables.insert({{"HF_HUB_OFFLINE", "1"}, {"DO_NOT_TRACK", "1"}});
  return variables;
}

std::vector<std::string> ServerCommand::with_arguments(const std::string& words) const {
  std::vector<std::string> arguments = words_in(words, values_);
  arguments.insert(arguments.begin(), program_);
  return arguments;
}

std::string ServerCommand::as_recorded() const {
  Params values = with_secrets_masked(values_);
  for (const char* name : {"model", "port", "scratch"}) values.erase(name);
  std::vector<std::string> words;
  for (const auto& [name, value] : variables_with(values)) words.push_back(name + "=" + value);
  for (const std::string& word : arguments_with(values, preset_.program))
    words.push_back(word.find_first_of(" \"'") == std::string::npos ? word : shell_quoted(word));
  return join(words, " ");
}

}  // namespace nightbench
