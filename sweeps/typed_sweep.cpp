#include "sweeps/typed_sweep.h"

#include <algorithm>
#include <cctype>

#include "base/json.h"
#include "core/model_folder.h"
#include "sweeps/definition.h"
#include "sweeps/yaml.h"

namespace nightbench {
namespace {

bool is_assignment(const std::string& word) {
  return word.find('=') != std::string::npos && !std::filesystem::exists(word);
}

bool is_top_key(const std::string& key) {
  return key.starts_with("run_on.") || std::ranges::count(sweep_keys(), key) > 0;
}

std::string scalar_text(std::string_view text, bool is_quoted = false) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:@%").find(static_cast<char>(c)) != std::string_view::npos;
  };
  const bool stays = !is_quoted && !text.empty() && std::ranges::all_of(text, is_plain) && text != "-" &&
                     !text.ends_with(':') && std::string_view(":@%").find(text[0]) == std::string_view::npos;
  return stays ? std::string(text) : to_json_text(std::string(text));
}

std::string list_text(const std::vector<std::string>& items) { return "[" + join(items, ", ") + "]"; }

// In YAML's flow style. `spell` may change each scalar.
std::string flow_text(const YamlNode& node, const std::function<std::string(const std::string&)>& spell) {
  if (node.is_scalar()) return scalar_text(spell(node.text), node.quoted);
  if (node.is_list())
    return list_text(mapped(node.items, [&](const Yaml& item) { return flow_text(*item, spell); }));
  if (node.is_null()) return "null";
  const auto entry_text = [&](const YamlEntry& entry) {
    return scalar_text(entry.key) + ": " + flow_text(*entry.value, spell);
  };
  return "{" + join(mapped(node.entries, entry_text), ", ") + "}";
}

// If it names a path that exists.
std::string as_absolute(const std::string& text) {
  const size_t start = text.starts_with("random:") ? text.find(':') + 1 : 0;
  const Path path = text.substr(start);
  return std::filesystem::exists(path) ? text.substr(0, start) + std::filesystem::absolute(path).native()
                                       : text;
}

std::string name_for(const std::string& model) {
  const Path path =
      Path(model.substr(model.starts_with("random:") ? model.find(':') + 1 : 0)).lexically_normal();
  const Path last = path.has_filename() ? path.filename() : path.parent_path().filename();
  const std::string name = last.extension() == ".gguf" ? last.stem() : last;
  return name.empty() || name.starts_with('.') ? "sweep" : name;
}

}  // namespace

bool starts_typed_sweep(const std::string& word) {
  if (std::filesystem::exists(Path(word) / kConfigFile) || lowercase(word).ends_with(".gguf")) return true;
  if (std::filesystem::exists(word)) return false;
  return is_assignment(word) || (!word.ends_with(".yaml") && !word.ends_with(".yml") &&
                                 word.find_first_of(":,/") != std::string::npos);
}

std::string with_commas_as_list(const std::string& assignment) {
  if (assignment.find('=') == std::string::npos)
    throw input_error("expected KEY=VALUE after the sweep file, not '{}'", shorten(assignment, 80));
  const YamlEntry entry = parse_assignment(assignment);
  const YamlNode& value = *entry.value;
  const bool may_be_list =
      !is_top_key(entry.key) || entry.key.starts_with("run_on.") || is_any_of(entry.key, "files", "secrets");
  if (!may_be_list || !value.is_scalar() || value.quoted || value.text.find(',') == std::string::npos)
    return assignment;
  return entry.key + "=" + list_text(mapped(split(value.text, ','), [](const std::string& item) {
           return scalar_text(trim(item));
         }));
}

std::string typed_sweep_text(const std::vector<std::string>& words, const Path& folder) {
  std::vector<std::string> models;
  std::vector<std::string> assignments;
  for (const std::string& word : words) {
    if (is_assignment(word)) {
      assignments.push_back(with_commas_as_list(word));
      continue;
    }
    if (!starts_typed_sweep(word))
      throw input_error("'{}' is neither a model nor KEY=VALUE; several values are written as in batch=1,2",
                        shorten(word, 80));
    std::ranges::copy(std::filesystem::exists(word) ? std::vector{word} : split(word, ','),
                      std::back_inserter(models));
  }
  const auto spelt = mapped(models, [](const std::string& model) { return scalar_text(model); });
  if (!models.empty())
    assignments.insert(assignments.begin(),
                       "model=" + (models.size() == 1 ? models.front() : list_text(spelt)));

  const bool moves = !std::filesystem::equivalent(folder, ".");
  std::map<std::string, std::string> sections;
  std::string others;
  std::set<std::string> seen;
  for (const std::string& assignment : assignments) {
    const YamlEntry entry = parse_assignment(assignment);
    if (!seen.insert(entry.key).second)
      throw input_error("{0} is given twice; several values are written as in {0}=A,B",
                        shorten(entry.key, 80));
    const std::string key = entry.key.substr(
        entry.key.starts_with("params.") || entry.key.starts_with("run_on.") ? entry.key.find('.') + 1 : 0);
    if (moves && is_any_of(key, "command", "entry", "files", "workdir"))
      throw input_error("{} starts at the sweep's folder, so save this sweep in the working folder", key);
    const bool is_path = moves && is_any_of(key, "model", kReferenceModel, kQualityText, "workload", "repo",
                                            "program", "python");
    const auto spell = [&](const std::string& text) { return is_path ? as_absolute(text) : text; };
    const std::string line = scalar_text(key) + ": " + flow_text(*entry.value, spell) + "\n";
    const Parameter* parameter = find_parameter(key);
    const bool is_axis = (entry.value->is_list() && (parameter == nullptr || !parameter->holds_list())) ||
                         (entry.value->is_map() && entry.value->find("from") != nullptr);
    if (entry.key.starts_with("run_on.")) {
      sections["run_on"] += "  " + line;
    } else if (is_top_key(entry.key)) {
      others += line;
    } else {
      sections[is_axis ? "matrix" : "params"] += "  " + line;
    }
  }
  std::string text = seen.contains("name")
                         ? ""
                         : "name: " + scalar_text(name_for(models.empty() ? "" : models.front())) + "\n";
  for (const char* section : {"params", "matrix", "run_on"}) {
    if (sections.contains(section)) text += fmt::format("{}:\n{}", section, sections[section]);
  }
  return text + others;
}

}  // namespace nightbench
