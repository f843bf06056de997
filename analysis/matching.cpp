#include "analysis/matching.h"

#include <algorithm>

#include "base/json.h"
#include "core/engine.h"

namespace nightbench {
namespace {

using Settings = std::map<std::string, std::string>;

bool is_import(const PointSummary& point) { return point.example.is_import(); }

// Those that apply. One that only follows from others is no setting of its own.
Settings settings_of(const PointSummary& point) {
  const ResultRow& row = point.example;
  const Params chosen = row.chosen();
  const Params complete = is_import(point) ? row.params : with_defaults(row.identity());
  Settings settings;
  for (const auto& [name, value] : complete) {
    if (is_import(point) || parameter_applies(name, complete)) settings[name] = to_json_text(value);
  }
  if (!is_import(point) && !chosen.contains("max_sequence_len")) settings["max_sequence_len"] = "";
  if (!row.params.contains("precision") || row.traits.reported.contains("precision"))
    settings.erase("precision");
  if (!is_import(point)) settings["gpu_count"] = std::to_string(gpu_count_of(complete));
  settings.erase("commit");
  settings.erase("repo");
  settings["hardware"] = row.hardware_class.text;
  return settings;
}

bool has_precision_of_file(const ResultRow& row) {
  const EngineDescriptor* engine = find_engine(row.params);
  return has_precision_of_file(row.params) ||
         (engine != nullptr && !engine->is_built_in && row.traits.quantization);
}

class Matcher {
 public:
  Matcher(const std::vector<PointSummary>& bases, const std::vector<PointSummary>& candidates)
      : bases_(bases), candidates_(candidates) {
    std::ranges::transform(bases, std::back_inserter(base_settings_), settings_of);
    std::ranges::transform(candidates, std::back_inserter(candidate_settings_), settings_of);
  }

  Matching match(const std::set<std::string>& named, const std::set<std::string>& ignored) && {
    choose_what_is_apart(named, ignored);
    const std::vector<std::string> shared = settings_of_all();
    const auto key_of = [&](const Settings& settings) {
      return mapped(shared, [&](const std::string& name) { return settings.at(name); });
    };
    std::map<std::vector<std::string>, std::vector<size_t>> alike;
    for (size_t base = 0; base < bases_.size(); ++base) alike[key_of(base_settings_[base])].push_back(base);
    std::set<size_t> partnered;
    std::set<size_t> used;
    for (size_t candidate = 0; candidate < candidates_.size(); ++candidate) {
      std::vector<size_t> fitting = alike[key_of(candidate_settings_[candidate])];
      std::erase_if(fitting, [&](size_t base) { return !mismatches(base, candidate).empty(); });
      partnered.insert(fitting.begin(), fitting.end());
      for (const size_t base : nearest_of_each(fitting, candidate)) {
        matching_.matches.push_back({base, candidate});
        used.insert(base);
      }
      if (fitting.empty())
        add_single(matching_.single_candidates, candidate, bases_.size(),
                   [&](size_t base) { return mismatches(base, candidate); });
    }
    for (size_t base = 0; base < bases_.size(); ++base) {
      if (!partnered.contains(base))
        add_single(matching_.single_bases, base, candidates_.size(),
                   [&](size_t candidate) { return mismatches(base, candidate); });
    }
    matching_.passed_over = partnered.size() - used.size();
    return std::move(matching_);
  }

 private:
  static std::set<std::string> values_of(const std::vector<PointSummary>& points,
                                         const std::vector<Settings>& settings, const std::string& field) {
    std::set<std::string> values;
    const std::string name = setting_named_by(field);
    for (size_t i = 0; i < points.size(); ++i) {
      if (field.starts_with("checkpoint") || is_any_of(field, "series_id", "point_id", "result_id")) {
        values.insert(points[i]
                          .example.column(field == "checkpoint" ? "checkpoint_sha256" : field)
                          .value_or("")
                          .spelled());
      } else {
        values.insert(settings[i].contains(name) ? settings[i].at(name) : "");
      }
    }
    return values;
  }

  void choose_what_is_apart(const std::set<std::string>& named, const std::set<std::string>& ignored) {
    std::set<std::string>& apart = matching_.apart = ignored;
    for (const std::string& field : named) {
      const std::set<std::string> theirs = values_of(candidates_, candidate_settings_, field);
      if (std::ranges::none_of(values_of(bases_, base_settings_, field),
                               [&](const std::string& value) { return theirs.contains(value); }))
        apart.insert(setting_named_by(field));
    }
    // Two files differ in their precision too, which nobody chose.
    if ((apart.contains("model") || named.contains("quantization") || named.contains("types.quantization")) &&
        is_one_gguf(bases_) && is_one_gguf(candidates_))
      apart.insert({"model", "precision"});
    // To name two sweeps, or two commands, is to ask for those whatever their folders are.
    const bool names_sweeps =
        std::ranges::any_of(named, [](const std::string& field) { return field.starts_with("sweep"); });
    const bool names_settings = std::ranges::any_of(
        apart, [](const std::string& name) { return name == "command" || name == "engine"; });
    if ((names_sweeps || names_settings) && !share_a_folder()) apart.insert("folder");
    // What `auto` became follows from the hardware, and that from the device.
    if (apart.contains("hardware") || apart.contains("device")) {
      apart.insert({"hardware", "device"});
      leave_out_default_threads(bases_, base_settings_);
      leave_out_default_threads(candidates_, candidate_settings_);
    }
  }

  static bool is_one_gguf(const std::vector<PointSummary>& points) {
    return std::ranges::all_of(points, [&](const PointSummary& point) {
      return has_precision_of_file(point.example) && point.example.model == points.front().example.model;
    });
  }

  bool share_a_folder() const {
    const auto one_of_each = [](const std::vector<PointSummary>& points) {
      std::map<std::string, const ResultRow*> rows;
      for (const PointSummary& point : points)
        rows[point.example.traits.repository.value_or("") +
             point.example.traits.folder.value_or(point.example.sweep_folder)] = &point.example;
      return rows;
    };
    const auto theirs = one_of_each(candidates_);
    return std::ranges::any_of(one_of_each(bases_), [&](const auto& ours) {
      return std::ranges::any_of(
          theirs, [&](const auto& other) { return may_share_folder(*ours.second, *other.second); });
    });
  }

  static void leave_out_default_threads(const std::vector<PointSummary>& points,
                                        std::vector<Settings>& settings) {
    for (size_t i = 0; i < points.size(); ++i) {
      const Params& hardware = points[i].example.hardware;
      if (hardware.contains("cores") && settings[i].contains("threads") &&
          settings[i]["threads"] == hardware.at("cores").spelled())
        settings[i]["threads"] = "all";
    }
  }

  std::vector<std::string> settings_of_all() const {
    std::map<std::string, size_t> counts;
    for (const auto* side : {&base_settings_, &candidate_settings_}) {
      for (const Settings& settings : *side) {
        for (const auto& entry : settings) ++counts[entry.first];
      }
    }
    std::vector<std::string> names;
    for (const auto& [name, count] : counts) {
      if (count == bases_.size() + candidates_.size() && !is_any_of(name, "model", "precision") &&
          !is_apart(name))
        names.push_back(name);
    }
    return names;
  }

  // Filters that name the very points leave nothing to match on.
  bool is_apart(const std::string& name) const {
    return matching_.apart.contains(name) || (matching_.apart.contains("point") && name != "hardware") ||
           matching_.apart.contains("series");
  }

  bool have_same(size_t base, size_t candidate, const char* column) const {
    const std::optional<Value> value = bases_[base].example.column(column);
    return value && value == candidates_[candidate].example.column(column);
  }

  bool spell_alike(size_t base, size_t candidate, const char* parameter) const {
    const std::optional<Value> value = lookup(bases_[base].example.params, parameter);
    return value && value == lookup(candidates_[candidate].example.params, parameter);
  }

  std::vector<std::string> mismatches(size_t base, size_t candidate) const {
    const Settings& ours = base_settings_[base];
    const Settings& theirs = candidate_settings_[candidate];
    // Between two of a kind, what only one has is a difference. Else it does not apply to the other, or is
    // not known.
    const bool of_a_kind =
        bases_[base].example.source_format == candidates_[candidate].example.source_format &&
        bases_[base].example.engine == candidates_[candidate].example.engine;
    std::set<std::string> names;
    for (const auto& [side, other] : {std::pair(&ours, &theirs), std::pair(&theirs, &ours)}) {
      for (const auto& [name, value] : *side) {
        const bool may_be_lacking =
            !of_a_kind || (!is_import(bases_[base]) && find_parameter(name) != nullptr);
        if (!is_apart(name) && (other->contains(name) ? other->at(name) != value : !may_be_lacking))
          names.insert(name);
      }
    }
    if (have_same(base, candidate, "checkpoint_sha256")) names.erase("model");
    // A mapping says that its files are one model, whatever precision each of them has.
    const ResultRow& one = bases_[base].example;
    const ResultRow& other = candidates_[candidate].example;
    if (one.traits.model_mapping && one.traits.model_mapping == other.traits.model_mapping &&
        one.model != other.model) {
      names.erase("model");
      if (has_precision_of_file(one) || has_precision_of_file(other)) names.erase("precision");
    }
    if (of_a_kind && !is_apart("folder") &&
        !may_share_folder(bases_[base].example, candidates_[candidate].example))
      names.insert("folder");
    return {names.begin(), names.end()};
  }

  // Of bases that are one setting at several commits or times, the one that was measured most like the
  // candidate.
  std::vector<size_t> nearest_of_each(const std::vector<size_t>& fitting, size_t candidate) const {
    const std::set<SweepId> sweeps = distinct(candidates_[candidate].ok, &ResultRow::sweep_id);
    const auto closeness = [&](size_t base) {
      const bool side_by_side = std::ranges::any_of(
          bases_[base].ok, [&](const ResultRow& row) { return sweeps.contains(row.sweep_id); });
      const ResultRow& ours = bases_[base].example;
      const ResultRow& theirs = candidates_[candidate].example;
      const bool same_place = ours.traits.folder || ours.sweep_folder == theirs.sweep_folder;
      return std::tuple(spell_alike(base, candidate, "repo"), same_place, !bases_[base].ok.empty(),
                        have_same(base, candidate, "checkpoint_sha256"), side_by_side,
                        ours.traits.environment == theirs.traits.environment,
                        have_same(base, candidate, "code_commit"), spell_alike(base, candidate, "commit"),
                        bases_[base].example.position);
    };
    std::map<Settings, size_t> nearest;
    for (const size_t base : fitting) {
      Settings setting = base_settings_[base];
      if (!is_apart("model")) setting.erase("model");
      size_t& best = nearest.emplace(setting, base).first->second;
      if (closeness(base) > closeness(best)) best = base;
    }
    auto chosen = mapped(nearest, [&](const auto& entry) { return entry.second; });
    std::ranges::sort(chosen);
    return chosen;
  }

  static void add_single(std::vector<Matching::Single>& singles, size_t point, size_t others,
                         const std::function<std::vector<std::string>(size_t)>& mismatches_with) {
    constexpr size_t kMostExplained = 100;  // since each is held against the whole of the other side
    std::vector<std::string>& fewest = singles.emplace_back(Matching::Single{point, {}}).differs_in;
    for (size_t other = 0; other < others && singles.size() <= kMostExplained && fewest.size() != 1;
         ++other) {
      if (auto names = mismatches_with(other); fewest.empty() || names.size() < fewest.size())
        fewest = std::move(names);
    }
  }

  const std::vector<PointSummary>& bases_;
  const std::vector<PointSummary>& candidates_;
  std::vector<Settings> base_settings_;
  std::vector<Settings> candidate_settings_;
  Matching matching_;
};

}  // namespace

std::string setting_named_by(const std::string& field) {
  if (field.starts_with("params.")) return field.substr(field.find('.') + 1);
  if (field.starts_with("hardware.") ||
      is_any_of(field, "hardware_class", "machine", "machine_name", "machine_id"))
    return "hardware";
  if (field == "series_id" || field == "result_id") return "series";
  if (field == "point_id") return "point";
  return field == "checkpoint" || field == "checkpoint_sha256" ? "model" : field;
}

Matching match_points(const std::vector<PointSummary>& bases, const std::vector<PointSummary>& candidates,
                      const std::set<std::string>& named, const std::set<std::string>& ignored) {
  return Matcher(bases, candidates).match(named, ignored);
}

}  // namespace nightbench
