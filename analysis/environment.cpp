#include "analysis/environment.h"

#include <algorithm>

namespace nightbench {

void add_environment(Environment& environment, const Result& result) {
  const auto add = [&](const std::string& name, const std::optional<std::string>& value) {
    if (value) environment[name].insert(*value);
  };
  const Code& code = result.code;
  if (code.commit) add("commit", *code.commit + (code.dirty == true ? "-dirty" : ""));
  add("shipped files", code.files_sha256);
  const Traits traits = traits_of(result);
  for (const auto& [name, value] : traits.environment) add(name, without_secrets(value));
  add("folder", traits.folder);
  if (result.setup && !result.setup->build_edits.empty())
    add("edited by the build", join(result.setup->build_edits, ", "));
  add("machine", result.machine_name);
  add("quantization", quantization_of(result));
  if (result.checkpoint) {
    add("checkpoint", result.checkpoint->sha256);
    add("config", result.checkpoint->config_sha256);
  }
  const Params hardware = result.hardware ? hardware_values(*result.hardware) : Params{};
  for (const std::string name : {"power_limit", "os_version", "kernel"}) {
    std::string spaced = name;
    std::ranges::replace(spaced, '_', ' ');
    if (hardware.contains("hardware." + name)) add(spaced, hardware.at("hardware." + name).spelled());
    if (result.origin && result.origin->hardware.contains(name))
      add(spaced, result.origin->hardware.at(name).spelled());
  }
}

Environment environment_of(Sqlite& database, const PointSummary& point) {
  Environment environment;
  // Records are large, and one speaks for its machine's part in a sweep.
  std::set<std::vector<std::string>> seen;
  for (const ResultRow& row : point.ok) {
    if (seen.insert({row.sweep_id.text, row.machine_name, row.hardware_json}).second)
      add_environment(environment, whole_result(database, row));
  }
  return environment;
}

std::string abbreviated(const std::string& text) {
  const size_t digits = std::min(text.find('-'), text.size());
  return digits >= 32 && is_hex(text.substr(0, digits), digits) ? text.substr(0, 12) + text.substr(digits)
                                                                : text;
}

std::string Difference::text() const {
  const auto side = [this](const std::string& values) {
    const auto parts =
        mapped(split(values, ','), [](auto& one) { return abbreviated(std::string(trim(one))); });
    if (values.empty() && name == "quantization") return std::string("none recorded");
    return values.empty() ? (name.starts_with("variable ") ? "unset" : "unknown")
                          : shorten(join(parts, ", "), 100);
  };
  return fmt::format("{} {} -> {}", name, side(before), side(after));
}

std::vector<Difference> differences(const Environment& before, const Environment& after) {
  std::map<std::string, Difference> all;
  for (const auto& [name, values] : before) all[name].before = join({values.begin(), values.end()}, ", ");
  for (const auto& [name, values] : after) all[name].after = join({values.begin(), values.end()}, ", ");
  std::vector<Difference> changed;
  for (const auto& [name, sides] : all) {
    // Only a record from before folders were noted lacks one.
    const bool is_unknown = name == "folder" && (sides.before.empty() || sides.after.empty());
    if (sides.before != sides.after && !is_unknown) changed.push_back({name, sides.before, sides.after});
  }
  return changed;
}

}  // namespace nightbench
