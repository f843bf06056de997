#include "analysis/match_settings.h"

#include "base/json.h"
#include "core/engine.h"

namespace nightbench {

PointSettings SettingsTable::settings_of(const PointSummary& point) {
  const ResultRow& row = point.example;
  const Params complete = row.is_import() ? row.params : with_defaults(row.identity());
  std::map<std::string, std::string> texts;
  for (const auto& [name, value] : complete) {
    if (row.is_import() || parameter_applies(name, complete)) texts[name] = to_json_text(value);
  }
  if (!row.is_import() && !row.chosen().contains("max_sequence_len")) texts["max_sequence_len"] = "";
  if (!row.params.contains("precision") || row.traits.reported.contains("precision"))
    texts.erase("precision");
  if (!row.is_import()) texts["gpu_count"] = std::to_string(gpu_count_of(complete));
  texts.erase("commit");
  texts.erase("repo");
  texts["hardware"] = row.hardware_class.text;
  for (const auto& entry : texts) place_of(entry.first);
  PointSettings settings(names_.size());
  for (const auto& [name, text] : texts) settings[place_of(name)] = number_of(text);
  return settings;
}

size_t SettingsTable::place_of(const std::string& name) {
  const auto [entry, is_new] = places_.try_emplace(name, names_.size());
  if (is_new) names_.push_back(name);
  return entry->second;
}

}  // namespace nightbench
