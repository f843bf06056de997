#include "analysis/matching.h"

#include <algorithm>

#include "analysis/match_settings.h"
#include "analysis/nearest_base.h"
#include "base/json.h"
#include "core/engine.h"

namespace nightbench {
namespace {

bool has_precision_of_file(const ResultRow& row) {
  const EngineDescriptor* engine = find_engine(row.params);
  return has_precision_of_file(row.params) ||
         (engine != nullptr && !engine->is_built_in && row.traits.quantization);
}

// All that decides whether a point has another for its partner, but for its checkpoint. The points of a long
// history are of few kinds, so kinds are held against each other, and not points. A number stands for a text.
struct MatchKind {
  PointSettings settings;
  uint32_t source_format, engine, model, model_mapping, repo;
  uint32_t place;  // an index into Matcher::places_
  bool is_import, has_precision_of_file, has_ok_trial;

  auto operator<=>(const MatchKind&) const = default;
};

struct MatchedSide {
  const Points& points;
  std::vector<PointSettings> settings{};  // by point, until they are sorted into kinds
  std::vector<bool> uses_all_cores{};
  std::vector<Measured> measured{};  // by point
  std::vector<MatchKind> kinds{};
  std::vector<uint32_t> kind_of{};  // by point
};

class Matcher {
 public:
  Matcher(const Points& bases, const Points& candidates) : bases_{bases}, candidates_{candidates} {
    for (MatchedSide* side : {&bases_, &candidates_}) {
      for (const PointSummary& point : side->points) read_settings(point, *side);
    }
    for (MatchedSide* side : {&bases_, &candidates_}) {
      for (PointSettings& settings : side->settings) settings.resize(table_.names().size());
    }
  }

  Matching match(const std::set<std::string>& named, const std::set<std::string>& ignored) && {
    choose_what_is_apart(named, ignored);
    shared_ = settings_of_all();
    sort_into_kinds(bases_);
    sort_into_kinds(candidates_);
    index_bases();
    std::set<size_t> used;
    for (size_t candidate = 0; candidate < candidates_.points.size(); ++candidate) {
      const std::vector<size_t> nearest = nearest_of_each(candidate);
      for (const size_t base : nearest) matching_.matches.push_back({base, candidate});
      used.insert(nearest.begin(), nearest.end());
      if (nearest.empty()) add_single(false, candidate);
    }
    for (size_t base = 0; base < bases_.points.size(); ++base) {
      const uint32_t kind = bases_.kind_of[base];
      if (!partnered_kinds_.contains(kind) &&
          !partnered_checkpoints_.contains({kind, bases_.measured[base].values[Measured::checkpoint]}))
        add_single(true, base);
    }
    matching_.passed_over = bases_.points.size() - matching_.single_bases.size() - used.size();
    return std::move(matching_);
  }

 private:
  void read_settings(const PointSummary& point, MatchedSide& side) {
    const ResultRow& row = point.example;
    const PointSettings& settings = side.settings.emplace_back(table_.settings_of(point));
    const auto cores = lookup(row.hardware, "cores");
    side.uses_all_cores.push_back(cores && settings[threads_] == table_.number_of(cores->spelled()));
    has_unnoted_folder_ = has_unnoted_folder_ || (!row.traits.folder && !row.sweep_folder.empty());
  }

  std::set<uint32_t> values_of(const MatchedSide& side, const std::string& field) {
    if (field.starts_with("checkpoint") || is_any_of(field, "series_id", "point_id", "result_id")) {
      const std::string column = field == "checkpoint" ? "checkpoint_sha256" : field;
      return distinct(side.points, [&](const PointSummary& point) {
        return number_(point.example.column(column).value_or("").spelled());
      });
    }
    const auto place = static_cast<size_t>(std::ranges::find(table_.names(), setting_named_by(field)) -
                                           table_.names().begin());
    return distinct(side.settings, [&](const PointSettings& settings) {
      return place < settings.size() && settings[place] != 0 ? settings[place] : table_.number_of("");
    });
  }

  void choose_what_is_apart(const std::set<std::string>& named, const std::set<std::string>& ignored) {
    std::set<std::string>& apart = matching_.apart = ignored;
    for (const std::string& field : named) {
      const std::set<uint32_t> theirs = values_of(candidates_, field);
      if (std::ranges::none_of(values_of(bases_, field),
                               [&](uint32_t value) { return theirs.contains(value); }))
        apart.insert(setting_named_by(field));
    }
    // Two files differ in their precision too, which nobody chose.
    if ((apart.contains("model") || named.contains("quantization") || named.contains("types.quantization")) &&
        is_one_gguf(bases_.points) && is_one_gguf(candidates_.points))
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
      leave_out_default_threads(bases_);
      leave_out_default_threads(candidates_);
    }
    is_apart_at_ = mapped(table_.names(), [&](const std::string& name) { return is_apart(name); });
  }

  static bool is_one_gguf(const Points& points) {
    const std::string model = points.empty() ? "" : points.front()->example.model;
    return std::ranges::all_of(points, [&](const PointSummary& point) {
      return has_precision_of_file(point.example) && point.example.model == model;
    });
  }

  bool share_a_folder() const {
    const auto one_of_each = [](const Points& points) {
      std::map<std::string, ResultRow> rows;
      for (const PointSummary& point : points)
        rows[point.example.traits.repository.value_or("") +
             point.example.traits.folder.value_or(point.example.sweep_folder)] = point.example;
      return rows;
    };
    const auto theirs = one_of_each(candidates_.points);
    return std::ranges::any_of(one_of_each(bases_.points), [&](const auto& ours) {
      return std::ranges::any_of(
          theirs, [&](const auto& other) { return may_share_folder(ours.second, other.second); });
    });
  }

  void leave_out_default_threads(MatchedSide& side) {
    for (size_t point = 0; point < side.settings.size(); ++point) {
      if (side.uses_all_cores[point]) side.settings[point][threads_] = table_.number_of("all");
    }
  }

  // The places of those that every point has, and that partners must agree in.
  std::vector<size_t> settings_of_all() const {
    std::vector<size_t> places;
    for (size_t place = 0; place < table_.names().size(); ++place) {
      const auto has_it = [&](const PointSettings& settings) { return settings[place] != 0; };
      if (!is_any_of(table_.names()[place], "model", "precision") && !is_apart_at_[place] &&
          std::ranges::all_of(bases_.settings, has_it) && std::ranges::all_of(candidates_.settings, has_it))
        places.push_back(place);
    }
    return places;
  }

  // Filters that name the very points leave nothing to match on.
  bool is_apart(const std::string& name) const {
    return matching_.apart.contains(name) || (matching_.apart.contains("point") && name != "hardware") ||
           matching_.apart.contains("series");
  }

  template <class T>
  uint32_t number_if_any(const std::optional<T>& value) {
    return value ? number_(to_json_text(*value)) : 0;
  }

  uint32_t place_of(const ResultRow& row) {
    // A sweep's folder only stands in for one that an older record has not noted.
    const std::string sweep_folder = has_unnoted_folder_ || row.sweep_folder.empty() ? row.sweep_folder : "*";
    const auto [known, is_new] = known_places_.try_emplace(
        {number_if_any(row.traits.repository), number_if_any(row.traits.folder), number_(sweep_folder)},
        static_cast<uint32_t>(places_.size()));
    if (is_new) {
      ResultRow& place = places_.emplace_back();
      place.traits.repository = row.traits.repository;
      place.traits.folder = row.traits.folder;
      place.sweep_folder = sweep_folder;
    }
    return known->second;
  }

  void sort_into_kinds(MatchedSide& side) {
    std::map<MatchKind, uint32_t> known;
    for (size_t index = 0; const PointSummary& point : side.points) {
      const ResultRow& row = point.example;
      const auto [kind, is_new] =
          known.try_emplace({std::move(side.settings[index++]), number_(row.source_format),
                             number_(row.engine), number_(row.model), number_if_any(row.traits.model_mapping),
                             number_if_any(lookup(row.params, "repo")), place_of(row), row.is_import(),
                             has_precision_of_file(row), !point.ok.empty()},
                            static_cast<uint32_t>(known.size()));
      if (is_new) side.kinds.push_back(kind->first);
      side.kind_of.push_back(kind->second);
      const auto sweeps =
          distinct(point.ok, [&](const ResultRow& trial) { return number_(trial.sweep_id.text) + 1; });
      side.measured.push_back(
          {{number_(row.checkpoint_sha256), 0, number_(to_json_text(row.traits.environment)),
            number_(row.code_commit), number_if_any(lookup(row.params, "commit"))},
           {sweeps.begin(), sweeps.end()},
           row.position});
    }
    side.settings.clear();
  }

  PointSettings shared_part(const MatchKind& kind) const {
    return mapped(shared_, [&](size_t place) { return kind.settings[place]; });
  }

  void index_bases() {
    std::vector<std::vector<uint32_t>> members(bases_.kinds.size());
    for (uint32_t base = 0; base < bases_.kind_of.size(); ++base)
      members[bases_.kind_of[base]].push_back(base);
    for (uint32_t kind = 0; kind < bases_.kinds.size(); ++kind) {
      bases_of_kind_.emplace_back(bases_.measured, std::move(members[kind]));
      alike_[shared_part(bases_.kinds[kind])].push_back(kind);
    }
  }

  // Sorted by name.
  std::vector<std::string> mismatches(const MatchKind& base, const MatchKind& candidate,
                                      bool share_checkpoint) const {
    // Between two of one tool, what only one has is a difference. Else it does not apply to the other, or is
    // not known.
    const bool of_one_tool = base.source_format == candidate.source_format && base.engine == candidate.engine;
    std::set<std::string> names;
    for (size_t place = 0; place < base.settings.size(); ++place) {
      if (base.settings[place] == candidate.settings[place] || is_apart_at_[place]) continue;
      const std::string& name = table_.names()[place];
      const bool may_be_lacking = !of_one_tool || (!base.is_import && find_parameter(name) != nullptr);
      if ((base.settings[place] != 0 && candidate.settings[place] != 0) || !may_be_lacking)
        names.insert(name);
    }
    if (share_checkpoint) names.erase("model");
    // A mapping says that its files are one model, whatever precision each of them has.
    if (base.model_mapping != 0 && base.model_mapping == candidate.model_mapping &&
        base.model != candidate.model) {
      names.erase("model");
      if (base.has_precision_of_file || candidate.has_precision_of_file) names.erase("precision");
    }
    if (of_one_tool && !is_apart("folder") &&
        !may_share_folder(places_[base.place], places_[candidate.place]))
      names.insert("folder");
    return {names.begin(), names.end()};
  }

  auto closeness(size_t base, size_t candidate) const {
    const MatchKind& ours = bases_.kinds[bases_.kind_of[base]];
    const MatchKind& theirs = candidates_.kinds[candidates_.kind_of[candidate]];
    const auto share = [&](Measured::Aspect aspect) {
      return bases_.measured[base].shares(candidates_.measured[candidate], aspect);
    };
    const ResultRow& place = places_[ours.place];
    const bool same_place = place.traits.folder || place.sweep_folder == places_[theirs.place].sweep_folder;
    return std::tuple(ours.repo != 0 && ours.repo == theirs.repo, same_place, ours.has_ok_trial,
                      share(Measured::checkpoint), share(Measured::sweep), share(Measured::environment),
                      share(Measured::code_commit), share(Measured::commit_parameter),
                      bases_.measured[base].position);
  }

  // Of the fitting bases that are one setting at several commits or times, the one that was measured most
  // like the candidate. It notes all that fit as partnered.
  std::vector<size_t> nearest_of_each(size_t candidate) {
    const MatchKind& own = candidates_.kinds[candidates_.kind_of[candidate]];
    const Measured& measured = candidates_.measured[candidate];
    std::map<PointSettings, size_t> nearest;
    for (const uint32_t kind : alike_[shared_part(own)]) {
      if (!mismatches(bases_.kinds[kind], own, true).empty()) continue;
      const size_t base = bases_of_kind_[kind].nearest_to(measured);
      if (mismatches(bases_.kinds[kind], own, false).empty()) {
        partnered_kinds_.insert(kind);
      } else if (bases_.measured[base].shares(measured, Measured::checkpoint)) {
        partnered_checkpoints_.emplace(kind, measured.values[Measured::checkpoint]);
      } else {
        continue;
      }
      PointSettings setting = bases_.kinds[kind].settings;
      if (!is_apart("model")) setting[model_] = 0;
      size_t& best = nearest.emplace(setting, base).first->second;
      if (closeness(base, candidate) > closeness(best, candidate)) best = base;
    }
    auto chosen = mapped(nearest, [&](const auto& entry) { return entry.second; });
    std::ranges::sort(chosen);
    return chosen;
  }

  void add_single(bool is_base, size_t point) {
    constexpr size_t kMostExplained = 100;  // since each is held against the whole of the other side
    auto& singles = is_base ? matching_.single_bases : matching_.single_candidates;
    std::vector<std::string>& fewest = singles.emplace_back(Matching::Single{point, {}}).differs_in;
    const size_t others = (is_base ? candidates_ : bases_).points.size();
    for (size_t other = 0; other < others && singles.size() <= kMostExplained && fewest.size() != 1;
         ++other) {
      const size_t base = is_base ? point : other;
      const size_t candidate = is_base ? other : point;
      auto names =
          mismatches(bases_.kinds[bases_.kind_of[base]], candidates_.kinds[candidates_.kind_of[candidate]],
                     bases_.measured[base].shares(candidates_.measured[candidate], Measured::checkpoint));
      if (fewest.empty() || names.size() < fewest.size()) fewest = std::move(names);
    }
  }

  SettingsTable table_;
  size_t threads_ = table_.place_of("threads");
  size_t model_ = table_.place_of("model");
  std::vector<bool> is_apart_at_;  // by place in the table
  std::vector<size_t> shared_;     // see settings_of_all()
  Numbering number_;
  bool has_unnoted_folder_ = false;
  std::vector<ResultRow> places_;  // each has only a repository and folders
  std::map<std::array<uint32_t, 3>, uint32_t> known_places_;
  MatchedSide bases_;
  MatchedSide candidates_;
  std::vector<NearestBase> bases_of_kind_;
  std::map<PointSettings, std::vector<uint32_t>> alike_;  // kinds of bases, by their shared_part()
  std::set<uint32_t> partnered_kinds_;
  std::set<std::pair<uint32_t, uint32_t>> partnered_checkpoints_;  // of kinds whose model has another name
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

Matching match_points(const Points& bases, const Points& candidates, const std::set<std::string>& named,
                      const std::set<std::string>& ignored) {
  return Matcher(bases, candidates).match(named, ignored);
}

}  // namespace nightbench
