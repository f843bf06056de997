#include "sweeps/definition.h"

#include "base/files.h"
#include "base/statistics/estimates.h"
#include "base/units.h"
#include "core/engine.h"
#include "core/metrics.h"
#include "core/secrets.h"
#include "core/serving/request_metrics.h"
#include "sweeps/parameter_reader.h"

namespace nightbench {
namespace {

// The hardware that `where` may ask about: what all slots of a class have in common.
void add_class_fields(Fields& fields) {
  Fields all;
  add_hardware_fields(all);
  for (const std::string name : {"device", "name", "memory", "power_limit", "cpu", "cores", "os", "arch"}) {
    fields.insert(all.extract("hardware." + name));
  }
}

class SweepReader {
 public:
  explicit SweepReader(const std::string& file) {
    sweep_.file = file;
    sweep_.name = Path(file).stem();
  }

  SweepDefinition read(const YamlNode& root, const std::vector<std::string>& sets) && {
    if (root.is_null())
      throw error_at(root.place, "the file is empty; nightbench init writes one to start from");
    if (!root.is_map())
      throw error_at(root.place, "a sweep is a mapping, with keys such as params and matrix");
    if (const YamlEntry* version = root.find("version");
        version != nullptr && expect_scalar(*version) != "1") {
      throw error_at(version->place, "this release reads sweep files of version 1, not '{}'",
                     shorten(version->value->text, 20));
    }
    for (const YamlEntry& entry : root.entries) read_key(entry);
    // They are parameters, but stand as well beside `quality`.
    for (const char* name : {kReferenceModel, kQualityText}) {
      if (const YamlEntry* entry = root.find(name)) sweep_.params.emplace(name, parameters_.value(*entry));
    }
    for (const std::string& assignment : sets) read_assignment(parse_assignment(assignment));
    parameters_.finish(sweep_keys(), sweep_);
    // These name parameters, so they wait until all are known.
    for (const auto& [key, entry] : dependent_) read_dependent_key(entry);
    if (sweep_.goal) check_goal(*sweep_.goal);
    if (sweep_.search) check_search();
    if (sweep_.gate) check_gate(*sweep_.gate);
    sweep_.check_size();
    warn_of_tests_on_auto();
    return std::move(sweep_);
  }

 private:
  void read_key(const YamlEntry& entry) {
    const std::string& key = entry.key;
    if (key == "name") {
      sweep_.name = expect_scalar(entry);
      if (sweep_.name.empty() || sweep_.name.size() > 200)
        throw error_at(entry.place, "a name has 1 to 200 bytes");
    } else if (key == "params") {
      sweep_.params = parameters_.values(entry);
    } else if (key == "matrix") {
      for (const YamlEntry& axis : expect_map(entry).entries) add_axis(parameters_.axis(axis));
    } else if (key == "zip") {
      for (const YamlEntry& group : items_of(entry)) add_axis(parameters_.zip_group(group));
    } else if (key == "include") {
      for (const YamlEntry& point : items_of(entry)) sweep_.includes.push_back(parameters_.values(point));
    } else if (key == "overrides") {
      for (const YamlEntry& item : items_of(entry)) read_override(item);
      dependent_[key] = entry;
    } else if (key == "exclude" || key == "where" || key == "pair_on") {
      dependent_[key] = entry;
    } else if (key == "run_on") {
      for (const YamlEntry& setting : expect_map(entry).entries) read_run_on(setting);
    } else if (key == "trials") {
      read_trials(entry);
    } else if (key == "priority") {
      sweep_.priority = static_cast<int>(whole_number(entry, -1000, 1000));
    } else if (key == "reruns") {
      sweep_.reruns = static_cast<int>(whole_number(entry, 0, 10));
    } else if (key == "timeout") {
      sweep_.timeout = scalar_as(entry, parse_duration);
      if (sweep_.timeout == 0) throw error_at(entry.place, "timeout must be more than 0s");
    } else if (key == "files") {
      for (const YamlEntry& item : items_of(entry)) sweep_.files.push_back(expect_scalar(item));
    } else if (key == "secrets") {
      for (const YamlEntry& item : items_of(entry)) sweep_.secrets.insert(variable_name(item));
    } else if (key == "workdir" || key == "results") {
      (key == "workdir" ? sweep_.workspace.workdir : sweep_.workspace.results) = expect_scalar(entry);
    } else if (key == "build_timeout") {
      sweep_.workspace.build_timeout = scalar_as(entry, parse_duration);
    } else if (is_question_key(key)) {
      read_question(entry);
    } else if (!is_any_of(key, "version", kReferenceModel, kQualityText) && !key.starts_with("x-")) {
      throw unknown_key(entry);
    }
  }

  static bool is_question_key(const std::string& key) {
    return is_any_of(key, "quality", "goal", "search", "gate");
  }

  // `false` turns any of them off.
  void read_question(const YamlEntry& entry) {
    const bool is_off = entry.value->is_scalar() && parse_bool(entry.value->text) == false;
    question_places_[entry.key] = entry.place;
    if (entry.key == "quality") {
      sweep_.quality = scalar_as(entry, [](const std::string& text) {
        return Parameter{"it", ParameterType::flag}.read(text).flag();
      });
    } else if (entry.key == "goal") {
      sweep_.goal = is_off ? std::nullopt : std::optional(read_goal(entry));
    } else if (entry.key == "search") {
      sweep_.search = is_off ? std::nullopt : std::optional(read_search(entry));
    } else {
      sweep_.gate = is_off ? std::nullopt : std::optional(read_gate(entry));
    }
  }

  // A misspelt metric would otherwise show only in the morning.
  void check_metric(const Place& place, const std::string& name) {
    std::vector<std::string> known = mapped(known_metrics(), &MetricDefinition::name);
    const auto percentile = Percentile::parse(name);
    if (std::ranges::count(serving_metric_names(), percentile ? percentile->metric : name) > 0 &&
        !parameters_.has_own_program() && !sweep_.places.contains("engine"))
      throw error_at(place, "{} is a metric of engine: server", name);
    std::ranges::move(serving_metric_names(), std::back_inserter(known));
    if (is_scored_metric(name) && !parameters_.has_own_program()) {
      if (sweep_.quality == false) throw error_at(place, "{} is not measured under quality: false", name);
      if (name == kQualityPerplexity && !sweep_.places.contains(kQualityText))
        throw error_at(place, "{} needs a quality_text", name);
    }
    if (std::ranges::count(known, percentile ? percentile->metric : name) > 0 || name.starts_with("decode_"))
      return;
    if (sweep_.places.contains(name) || find_parameter(name) != nullptr)
      throw error_at(place, "{} is a parameter, and no metric; a condition on parameters goes under where",
                     name);
    if (!parameters_.has_own_program())
      throw error_at(place, "unknown metric '{}'{}", shorten(name, 100), suggestion(name, known));
  }

  void check_goal(const Goal& goal) {
    for (const std::string& name : goal.metrics()) check_metric(goal.place, name);
    for (const Limit& limit : goal.limits) {
      const auto percentile = Percentile::parse(limit.metric);
      const std::string& metric = percentile ? percentile->metric : limit.metric;
      const MetricDefinition* known = find_metric(metric);
      if (known == nullptr && !is_any_of(metric, "ttft", "itl", "tpot", "e2el")) continue;
      const std::string unit = known == nullptr ? "s" : known->unit;
      if (!limit.unit.empty() && limit.unit != unit)
        throw error_at(goal.place, "in {}: {} is {}", limit.text, limit.metric,
                       unit.empty() ? "a plain number" : "measured in " + unit);
      if (limit.unit.empty() && limit.bound != 0 && is_any_of(unit, "s", "B"))
        throw error_at(goal.place, "in {}: the limit needs a unit, as in {}", limit.text,
                       unit == "s" ? "500ms" : "8GiB");
    }
    for (const std::string& name : goal.per) {
      if (!parameters_.fields().contains(name))
        throw error_at(goal.place, "per: unknown parameter '{}'{}", shorten(name, 80),
                       suggestion(name, keys_of(parameters_.fields())));
    }
    if (sweep_.gate) throw error_at(goal.place, "a sweep has a goal or a gate, not both");
  }

  void check_search() {
    const Place& place = question_places_.at("search");
    if (!sweep_.goal)
      throw error_at(place, "search needs a goal, such as goal: {{maximize: decode.throughput}}");
    if (sweep_.pair_on || !sweep_.includes.empty())
      throw error_at(place, "a search chooses its own points, so it does not go with {}",
                     sweep_.pair_on ? "pair_on" : "include");
    for (const std::string& name : sweep_.goal->per) {
      if (std::ranges::any_of(sweep_.overrides,
                              [&](const Override& override) { return override.set.contains(name); }))
        throw error_at(place, "in a search, no override may set {}, which is under per", name);
    }
    if (question_places_.contains("trials"))
      sweep_.warnings.push_back(question_places_.at("trials").text() +
                                ": a search decides its own trials, so this is ignored");
  }

  void check_gate(const GateRule& gate) {
    for (const std::string& name : gate.metrics) check_metric(gate.place, name);
    if (!sweep_.pair_on && sweep_.places.contains("commit")) sweep_.pair_on = "commit";
    if (!sweep_.pair_on)
      throw error_at(gate.place, "a gate needs pair_on, to name the parameter in which its two sides differ");
  }

  // Its message must not repeat what may be the secret itself.
  static std::string variable_name(const YamlEntry& item) {
    const std::string& name = item.value->text;
    if (!item.value->is_scalar() || !is_variable_name(name) || without_secrets(name) != name)
      throw error_at(item.place,
                     "secrets lists the names of variables, as in [HF_TOKEN], and not their values");
    return name;
  }

  static Error unknown_key(const YamlEntry& entry) {
    std::string hint = suggestion_or_list(entry.key, sweep_keys());
    if (find_parameter(entry.key) != nullptr || entry.key == "env" ||
        engine_declaring(entry.key) != nullptr) {
      hint = "; it is a parameter, so indent it under params or matrix";
    } else if (entry.value->anchored && !nearest(entry.key, sweep_keys())) {
      hint = fmt::format("; a key that only holds an anchor starts with x-, as in x-{}", entry.key);
    }
    return error_at(entry.place, "unknown key '{}'{}", shorten(entry.key, 80), hint);
  }

  // For a program of the user's, these names may be free parameters.
  bool sets_question(const YamlEntry& entry) const {
    if (!is_question_key(entry.key)) return false;
    return question_places_.contains(entry.key) || !parameters_.has_own_program() ||
           (entry.value->is_map() && entry.value->find("from") == nullptr);
  }

  void read_assignment(const YamlEntry& entry) {
    const std::string& key = entry.key;
    if (key.starts_with("run_on.")) {
      read_run_on({key.substr(key.find('.') + 1), entry.place, entry.value});
    } else if (is_any_of(key, "name", "trials", "timeout", "pair_on", "where", "priority", "reruns") ||
               sets_question(entry)) {
      read_key(entry);
    } else {
      const Axis axis = parameters_.value_or_axis(
          key.starts_with("params.") ? YamlEntry{key.substr(key.find('.') + 1), entry.place, entry.value}
                                     : entry);
      if (const std::vector<std::string> parts = split(entry.value->text, ',');
          !entry.value->quoted && parts.size() > 1 && std::ranges::all_of(parts, [](const std::string& part) {
            return parse_number(trim(part)).has_value();
          })) {
        throw error_at(entry.place, "for several values write [{0}], and for text '{0}'", entry.value->text);
      }
      const auto replaced = [&](const Axis& other) { return other.names == axis.names; };
      std::erase_if(sweep_.axes, replaced);
      std::erase_if(sweep_.forced, replaced);
      sweep_.forced.push_back(axis);
    }
  }

  void add_axis(Axis axis) {
    for (const std::string& name : axis.names) {
      const auto [earlier, added] = axis_lines_.emplace(name, axis.place.line);
      if (!added)
        throw error_at(axis.place, "{} is in two axes, on line {} and on line {}", name, earlier->second,
                       axis.place.line);
    }
    sweep_.axes.push_back(std::move(axis));
  }

  void read_override(const YamlEntry& item) {
    const YamlNode& map = expect_map(item);
    expect_keys(map, {"when", "set"}, "an override");
    const YamlEntry* set = map.find("set");
    if (set == nullptr || map.find("when") == nullptr)
      throw error_at(item.place, "an override needs both when and set");
    sweep_.overrides.push_back({{}, parameters_.values(*set)});
  }

  void read_trials(const YamlEntry& entry) {
    sweep_.adaptive.reset();
    question_places_["trials"] = entry.place;
    if (!entry.value->is_map()) {
      sweep_.trials = static_cast<size_t>(whole_number(entry, 1, kMaxTrials));
      return;
    }
    const YamlNode& map = *entry.value;
    expect_keys(map, {"min", "max", "precision", "metric"}, "trials");
    AdaptiveTrials& adaptive = sweep_.adaptive.emplace();
    const auto count = [&](const char* key, size_t fallback) {
      return map.find(key) != nullptr ? static_cast<size_t>(whole_number(*map.find(key), 1, kMaxTrials))
                                      : fallback;
    };
    sweep_.trials = count("min", kTrialsForSequence);
    adaptive.most = count("max", std::max(adaptive.most, sweep_.trials));
    if (adaptive.most < std::max(sweep_.trials, kTrialsForSequence)) {
      throw error_at(
          entry.place,
          "max must be no less than min, and at least {}, the fewest trials that can be stopped on",
          kTrialsForSequence);
    }
    if (const YamlEntry* precision = map.find("precision"))
      adaptive.precision = scalar_as(*precision, parse_share);
    if (const YamlEntry* metric = map.find("metric")) read_adapted_metric(*metric);
  }

  // A command may report any metric, so one that is not known is only suspect.
  void read_adapted_metric(const YamlEntry& entry) {
    const std::string& name = sweep_.adaptive->metric.emplace(expect_scalar(entry));
    auto known = mapped(known_metrics(), &MetricDefinition::name);
    if (find_metric(name) == nullptr && !Percentile::parse(name) && !name.starts_with("decode_") &&
        nearest(name, known)) {
      sweep_.warnings.push_back(fmt::format("{}: a point that reports no '{}' stops at the fewest trials{}",
                                            entry.place.text(), shorten(name, 100), suggestion(name, known)));
    }
  }

  static int64_t whole_number(const YamlEntry& entry, int64_t least, int64_t most) {
    const Parameter number{entry.key, ParameterType::count, std::nullopt, least, most};
    const std::string& text = expect_scalar(entry);
    return with_context(entry.value->place.text(), [&] { return number.read(text); }).integer();
  }

  void read_run_on(const YamlEntry& entry) {
    RunOn& run_on = sweep_.run_on;
    if (entry.key == "each") {
      const std::string& each = expect_scalar(entry);
      if (each != "hardware" && each != "machine")
        throw error_at(entry.value->place, "each is hardware or machine, not '{}'", shorten(each, 80));
      run_on.each_machine = each == "machine";
    } else if (entry.key == "tags" || entry.key == "machines" || entry.key == "classes") {
      std::set<std::string>& names = entry.key == "tags"       ? run_on.tags
                                     : entry.key == "machines" ? run_on.machines
                                                               : run_on.classes;
      names.clear();
      for (const YamlEntry& item : items_of(entry)) names.insert(expect_scalar(item));
    } else if (entry.key == "min_memory") {
      run_on.min_memory = scalar_as(entry, parse_bytes);
    } else if (entry.key == "wait") {
      run_on.wait = scalar_as(entry, parse_duration);
    } else {
      throw error_at(
          entry.place, "unknown key '{}' in run_on{}", shorten(entry.key, 80),
          suggestion_or_list(entry.key, {"each", "tags", "machines", "classes", "min_memory", "wait"}));
    }
  }

  Condition condition(const YamlEntry& entry) const {
    Fields fields = parameters_.fields();
    add_class_fields(fields);
    return {entry.value->place,
            scalar_as(entry, [&](const std::string& text) { return Expression::parse(text, fields); })};
  }

  void read_dependent_key(const YamlEntry& entry) {
    if (entry.key == "where") {
      sweep_.where = condition(entry);
    } else if (entry.key == "pair_on") {
      read_pair_on(entry);
    } else if (entry.key == "exclude") {
      for (const YamlEntry& item : items_of(entry)) {
        Exclusion& exclusion = sweep_.exclusions.emplace_back(Exclusion{item.place, {}});
        for (const YamlEntry& match : expect_map(item).entries)
          exclusion.any_of[match.key] = parameters_.alternatives(match);
        if (exclusion.any_of.empty()) throw error_at(item.place, "an empty exclusion would drop every point");
      }
    } else {
      auto override = sweep_.overrides.begin();
      for (const YamlEntry& item : items_of(entry)) {
        const Condition& when = (override++)->when = condition(*item.value->find("when"));
        if (std::ranges::any_of(when.expression.names(),
                                [](const std::string& name) { return name.starts_with("hardware."); })) {
          throw error_at(
              when.place,
              "when cannot ask about hardware, since a point is the same on every machine; use where");
        }
      }
    }
  }

  void read_pair_on(const YamlEntry& entry) {
    const std::string& name = expect_scalar(entry);
    if (!parameters_.fields().contains(name)) {
      throw error_at(entry.value->place, "unknown parameter '{}'{}", shorten(name, 80),
                     suggestion(name, keys_of(parameters_.fields())));
    }
    if (name == "device")
      throw error_at(entry.value->place, "a pair runs on one device, so it cannot differ in device");
    sweep_.pair_on = name;
  }

  void warn_of_tests_on_auto() {
    const auto warn = [&](const Place& place) {
      if (!sweep_.places.contains("device"))
        sweep_.warnings.push_back(
            place.text() + ": device is auto in every point, and this sees it so; set device, or use where");
    };
    for (const Exclusion& exclusion : sweep_.exclusions) {
      if (exclusion.any_of.contains("device")) warn(exclusion.place);
    }
    for (const Override& override : sweep_.overrides) {
      if (override.when.expression.names().contains("device")) warn(override.when.place);
    }
  }

  SweepDefinition sweep_;
  ParameterReader parameters_;
  std::map<std::string, YamlEntry> dependent_;
  std::map<std::string, int> axis_lines_;
  std::map<std::string, Place> question_places_;
};

}  // namespace

std::optional<SweepSlot> RunOn::sweep_slot(const AgentProfile& agent, size_t slot) const {
  const Hardware& hardware = agent.slots.at(slot).hardware;
  const bool named = machines.empty() || machines.contains(agent.name);
  if (!named || !std::ranges::includes(agent.tags, tags) || static_cast<double>(hardware.memory) < min_memory)
    return std::nullopt;
  const ClassId own = each_machine ? machine_class(hardware, agent.machine_id) : hardware_class(hardware);
  if (!classes.empty() && !classes.contains(own.text) && !classes.contains(hardware_class(hardware).text))
    return std::nullopt;
  return SweepSlot{own, agent.name, agent.slots[slot], agent.allows_commands,
                   std::max<size_t>(1, agent.gpus_like(slot).size())};
}

void SweepDefinition::check_size() const {
  const auto product = [](const std::vector<Axis>& some) {
    double size = 1;
    for (const Axis& axis : some) size *= static_cast<double>(axis.size);
    return size;
  };
  const double points = (product(axes) + static_cast<double>(includes.size())) * product(forced);
  const Place place = axes.empty() ? Place{file} : axes.front().place;
  if (search && points > kMaxSearchedPoints)
    throw error_at(place, "the axes make {:.15g} combinations, and a search takes up to {:g}", points,
                   kMaxSearchedPoints);
  if (search) return;
  if (points > kMaxPoints)
    throw error_at(
        place,
        "the axes make {:.15g} combinations, and the limit is {} points, unless the sweep has a search",
        points, kMaxPoints);
  const size_t most = most_trials();
  if (const double jobs = points * static_cast<double>(most); jobs > kMaxJobs)
    throw error_at(place, "{} points with {} trials make {:.15g} jobs, and the limit is {}", points, most,
                   jobs, kMaxJobs);
}

std::string SweepDefinition::trials_text() const {
  return adapts() ? fmt::format("{} to {} trials", trials, most_trials()) : counted(trials, "trial");
}

std::vector<std::string> SweepDefinition::named_metrics() const {
  std::vector<std::string> names = goal ? goal->metrics() : gate ? gate->metrics : std::vector<std::string>();
  if (adaptive && adaptive->metric) names.push_back(*adaptive->metric);
  return names;
}

std::vector<std::string> sweep_keys() {
  return {"name",    "params",  "matrix",        "zip",     "exclude",  "where",  "overrides", "include",
          "run_on",  "trials",  "pair_on",       "timeout", "priority", "reruns", "version",   "files",
          "workdir", "results", "build_timeout", "secrets", "quality",  "goal",   "search",    "gate"};
}

YamlEntry parse_assignment(const std::string& assignment) {
  const size_t equals = assignment.find('=');
  const Place place{"--set " + shorten(assignment, 60)};
  if (equals == std::string::npos || equals == 0) throw error_at(place, "expected KEY=VALUE");
  if (find_invalid_utf8(assignment)) throw error_at(place, "this is not UTF-8 text");
  const std::string text(trim(assignment.substr(equals + 1)));
  YamlEntry entry{std::string(trim(assignment.substr(0, equals))), place, nullptr};
  if (text.empty() || std::string_view("[{\"'").find(text[0]) != std::string_view::npos) {
    entry.value = parse_yaml(text, place.file);
  } else {
    entry.value = std::make_shared<YamlNode>(YamlNode{YamlNode::Kind::scalar, place, text});
  }
  return entry;
}

SweepDefinition parse_sweep(std::string_view bytes, const std::string& file,
                            const std::vector<std::string>& sets) {
  return SweepReader(file).read(*parse_yaml(decode_text(bytes, file), file), sets);
}

}  // namespace nightbench
