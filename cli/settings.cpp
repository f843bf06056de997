#include "cli/settings.h"

#include <algorithm>
#include <cctype>

#include "base/folders.h"
#include "sweeps/yaml.h"

namespace nightbench {
namespace {

struct Configured {
  std::vector<std::string> values;  // none for a switch that is off
  Place place;
};

struct ConfigFile {
  std::optional<Path> database;
  std::map<std::pair<std::string, std::string>, Configured> options;  // by command and flag
};

// A token is a secret, and the rest say what to do this once.
bool is_setting(const Option& option) {
  return option.name.starts_with("--") &&
         !is_any_of(option.name, "--join", "--set", "--until", "--wait", "--dry-run", "--slurm");
}

// The variables that the commands read themselves.
const char* shared_variable(const std::string& flag) {
  return flag == "--cache-dir"     ? "NIGHTBENCH_CACHE_DIR"
         : flag == "--python"      ? "NIGHTBENCH_PYTHON"
         : flag == "--llama-bench" ? "NIGHTBENCH_LLAMA_BENCH"
         : flag == "--webhook"     ? "NIGHTBENCH_WEBHOOK"
                                   : nullptr;
}

std::string variable_for(const Command& command, const Option& option) {
  std::string name = "NIGHTBENCH_" + command.name + option.name.substr(1);
  for (char& letter : name) letter = letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return name;
}

std::vector<std::string> switch_values(const std::string& text) {
  if (lowercase(text) == "true" || text == "1") return {"true"};
  if (lowercase(text) == "false" || text == "0") return {};
  throw input_error("expected true or false, not '{}'", shorten(text, 80));
}

std::optional<Path> config_file_path() {
  if (const auto named = environment_variable("NIGHTBENCH_CONFIG")) return *named;
  const auto base = environment_variable("XDG_CONFIG_HOME");
  for (const Path& folder : {base ? Path(*base) : home_folder() / ".config", system_root() / "etc"}) {
    if (std::error_code denied; std::filesystem::exists(folder / "nightbench/config.yaml", denied))
      return folder / "nightbench/config.yaml";
  }
  return std::nullopt;
}

std::string single_value(const YamlNode& node, const YamlEntry& entry) {
  if (!node.is_scalar()) throw error_at(entry.place, "{} takes a single value", entry.key);
  return node.text;
}

Path path_from(const Path& file, const std::string& text) {
  return text.starts_with("~/") ? home_folder() / text.substr(2)
                                : std::filesystem::absolute(file).parent_path() / text;
}

Configured read_setting(const Path& file, const Option& option, const YamlEntry& entry) {
  Configured setting{{}, entry.place};
  for (const Yaml& item :
       option.repeats() && entry.value->is_list() ? entry.value->items : std::vector{entry.value}) {
    const std::string text = single_value(*item, entry);
    if (option.value.empty())
      return {with_context(entry.place.text(), [&] { return switch_values(text); }), entry.place};
    const bool is_path = option.value == "FILE" || option.value == "DIR" ||
                         (option.value == "PROGRAM" && text.find('/') != std::string::npos);
    setting.values.push_back(is_path ? path_from(file, text).native() : text);
  }
  return setting;
}

void read_section(const Path& file, const Command& command, const YamlEntry& section, ConfigFile& config) {
  if (!section.value->is_map() && !section.value->is_null())
    throw error_at(section.place, "{} takes a map of that command's flags, without their dashes",
                   section.key);
  std::vector<std::string> keys;
  for (const Option& option : command.options) {
    if (is_setting(option)) keys.push_back(option.name.substr(2));
  }
  for (const YamlEntry& entry : section.value->entries) {
    if (std::ranges::count(keys, entry.key) == 0)
      throw error_at(entry.place, "{} has no setting '{}'{}", section.key, shorten(entry.key, 80),
                     suggestion_or_list(entry.key, keys));
    const Option& option = *std::ranges::find(command.options, "--" + entry.key, &Option::name);
    config.options[{command.name, option.name}] = read_setting(file, option, entry);
  }
}

// A mistake in one command's section should not stop those that have none.
ConfigFile read_config_file(bool with_sections) {
  ConfigFile config;
  const auto file = config_file_path();
  if (!file) return config;
  const Yaml root = parse_yaml(decode_text(read_file(*file, kMaxSweepBytes), *file), *file);
  if (!root->is_map() && !root->is_null()) throw error_at(root->place, "a config file is a map");
  if (const YamlEntry* version = root->find("version"); version != nullptr && version->value->text != "1")
    throw error_at(version->place, "this release reads config files of version 1; upgrade nightbench");
  std::vector<Command> commands = all_commands();
  std::erase_if(commands, [](const Command& command) { return !command.takes_settings; });
  std::vector<std::string> keys = {"version", "db"};
  for (const Command& command : commands) keys.push_back(command.name);
  for (const YamlEntry& entry : root->entries) {
    if (std::ranges::count(keys, entry.key) == 0)
      throw error_at(entry.place, "unknown key '{}'{}", shorten(entry.key, 80),
                     suggestion_or_list(entry.key, keys));
    if (entry.key == "db") config.database = path_from(*file, single_value(*entry.value, entry));
    if (const auto command = std::ranges::find(commands, entry.key, &Command::name);
        with_sections && command != commands.end())
      read_section(*file, *command, entry, config);
  }
  return config;
}

const ConfigFile& config_file() {
  static const ConfigFile config = read_config_file(true);
  return config;
}

}  // namespace

Settled with_settings(const Command& command, const Arguments& flags) {
  // `slurm` has told such an agent all that it is to do.
  if (flags.has("--slurm")) return {flags, {}};
  auto given = flags.given();
  std::map<std::string, std::string> origins;
  for (const Option& option : command.options) {
    if (!command.takes_settings || !is_setting(option) || flags.has(option.name)) continue;
    const char* shared = shared_variable(option.name);
    const std::string variable = shared != nullptr ? shared : variable_for(command, option);
    if (const auto text = environment_variable(variable.c_str())) {
      given[option.name] = option.value.empty() ? with_context(variable, [&] { return switch_values(*text); })
                                                : std::vector{*text};
      origins[option.name] = variable;
    } else if (const auto found = config_file().options.find({command.name, option.name});
               found != config_file().options.end()) {
      given[option.name] = found->second.values;
      origins[option.name] = found->second.place.text();
    } else if (option.is_required()) {
      throw input_error("{} is required; see --help", option.name);
    }
  }
  return {Arguments(std::move(given)), std::move(origins)};
}

std::optional<Path> configured_database() { return read_config_file(false).database; }

}  // namespace nightbench
