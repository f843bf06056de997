#include "sweeps/plan.h"

#include <algorithm>
#include <numeric>

#include "base/digest.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/units.h"
#include "core/engine.h"
#include "sweeps/gate_tally.h"

namespace nightbench {
namespace {

constexpr const char* kMergedReason = "the same as another point";

uint64_t id_number(const PointId& id) { return std::stoull(id.text, nullptr, 16); }

// The last axis varies fastest.
void apply_axes(const std::vector<Axis>& axes, size_t index, Params& point) {
  for (size_t i = axes.size(); i-- > 0; index /= axes[i].size) axes[i].apply(index % axes[i].size, point);
}

size_t combinations_of(const std::vector<Axis>& axes) {
  return std::accumulate(axes.begin(), axes.end(), size_t{1},
                         [](size_t size, const Axis& axis) { return size * axis.size; });
}

// `hardware` is null while it is not known.
Truth test_condition(const Condition& condition, const Params& complete, const Params* hardware,
                     bool sees_hardware = true) {
  try {
    return condition.expression.test([&](const std::string& name) -> Reading {
      // What `auto` comes to depends on the machine too.
      if (sees_hardware && (name == "threads" || name == "device") &&
          param(complete, name) == Value("auto")) {
        if (hardware == nullptr) return {std::nullopt, true};
        return {param(*hardware, name == "threads" ? "hardware.cores" : "hardware.device"), false, "auto"};
      }
      const Params* source = name.starts_with("hardware.") ? hardware : &complete;
      if (source == nullptr) return {std::nullopt, true};
      return {lookup(*source, name)};
    });
  } catch (const Error& error) {
    throw error_at(condition.place, "{}, at the point {}", error.what(),
                   describe(canonical_params(complete)));
  }
}

bool excludes(const Exclusion& exclusion, const Params& complete) {
  return std::ranges::all_of(exclusion.any_of, [&](const auto& match) {
    const auto found = complete.find(match.first);
    return found != complete.end() && std::ranges::count(match.second, found->second) > 0;
  });
}

}  // namespace

size_t combinations_of(const SweepDefinition& sweep) {
  return (combinations_of(sweep.axes) + sweep.includes.size()) * combinations_of(sweep.forced);
}

Plan::Plan(SweepDefinition definition) : sweep_(std::move(definition)), grid_(combinations_of(sweep_.axes)) {
  combinations_ = combinations_of(sweep_);
  sweep_.search ? survey() : expand_all();
  const bool is_named = std::ranges::any_of(sweep_.named_metrics(), is_scored_metric);
  scores_quality_ =
      !models_.empty() && sweep_.quality.value_or(is_named || !named_references_.empty() ||
                                                  std::ranges::any_of(varying_, trades_quality));
  if (sweep_.gate) settle_gate();
  for (const auto& [name, applied] : applied_) {
    if (!applied && sweep_.places.contains(name)) {
      sweep_.warnings.push_back(
          fmt::format("{}: {} applies to no point's engine, policy or cache mode, so it is ignored",
                      sweep_.places.at(name).text(), name));
    }
  }
  if (sweep_.pair_on && pairs() == size()) {
    sweep_.warnings.push_back(fmt::format("{}: pair_on pairs nothing, since no two points differ only in {}",
                                          sweep_.file, *sweep_.pair_on));
  }
}

void Plan::expand_all() {
  Numbering numbering;
  by_id_.reserve(combinations_);  // growing would visit every entry again, each a miss of the cache
  for (size_t combination = 0; combination < combinations_; ++combination) {
    const Expansion expansion = expand(combination);
    if (expansion.dropped_by) {
      ++dropped_[*expansion.dropped_by];
    } else {
      add(combination, expansion, numbering);
    }
  }
  if (points_.empty())
    throw input_error("{}: no point is left: {} dropped the last of {}", sweep_.file,
                      dropped_.rbegin()->first, combinations_);
  pairs_ = sweep_.pair_on ? numbering.pairs.size() : points_.size();
  order_groups(join_groups(numbering.processes.size()));
}

void Plan::settle_gate() {
  GateRule& gate = sweep_.gate.value();
  const std::string& side = sweep_.pair_on.value();
  if (pairs() == size())
    throw error_at(gate.place, "the gate has nothing to compare, since no two points differ only in {}",
                   side);
  // With up to three metrics for each pair, and room for a few hardware classes.
  const double level = GateTally::kLevel / static_cast<double>(10 * (size() - pairs()));
  size_t fewest = kTrialsForSequence;
  while (sequence_depth(fewest, level) == 0) ++fewest;
  if (sweep_.most_trials() < fewest)
    throw error_at(gate.place, "a gate over {} may need {} trials to fail, and trials allows {}",
                   counted(size() - pairs(), "pair"), fewest, sweep_.most_trials());
  std::map<size_t, std::vector<std::string>> sides;  // by pair
  for (size_t point = 0; point < size(); ++point)
    sides[pair_of(point)].push_back(spelled(params(point), side));
  std::erase_if(sides, [](const auto& entry) { return entry.second.size() < 2; });
  const std::string base = gate.base.value_or(sides.begin()->second.front());
  for (const auto& [pair, values] : sides) {
    if (std::ranges::count(values, base) == 0)
      throw error_at(gate.place, "the gate's base is {} '{}', which the pair of {} lacks", side,
                     shorten(base, 80), shorten(join(values, " and "), 80));
  }
  gate.base = base;
}

Plan::Expansion Plan::expand(size_t combination) const {
  const size_t forced_count = combinations_of(sweep_.forced);
  const size_t index = combination / forced_count;
  Expansion expansion{sweep_.params, std::nullopt};
  Params& point = expansion.params;
  const auto set = [&](const Params& values) {
    for (const auto& [name, value] : values) point[name] = value;
    apply_axes(sweep_.forced, combination % forced_count, point);
  };
  const bool is_included = index >= grid_;
  if (!is_included) apply_axes(sweep_.axes, index, point);
  set(is_included ? sweep_.includes[index - grid_] : Params());
  if (sweep_.pair_on) expansion.before_overrides = point;
  for (const Override& override :
       std::span(sweep_.overrides).first(is_included ? 0 : sweep_.overrides.size())) {
    Params chosen = point;
    choose_model_and_engine(chosen);
    if (test_condition(override.when, with_defaults(chosen), nullptr, false) == Truth::yes) set(override.set);
  }
  expansion.models_by_engine = nightbench::models_by_engine(point);
  choose_model_and_engine(point);
  for (auto [name, field] :
       {std::pair(kReferenceModel, &expansion.reference_model), {kQualityText, &expansion.quality_text}}) {
    if (point.contains(name) && !is_of_black_box(point)) *field = point.extract(name).mapped().spelled();
  }
  if (is_included) return expansion;
  if (sweep_.exclusions.empty() && !sweep_.where) return expansion;

  const Params complete = with_defaults(point);
  const auto exclusion = std::ranges::find_if(
      sweep_.exclusions, [&](const Exclusion& rule) { return excludes(rule, complete); });
  if (exclusion != sweep_.exclusions.end()) {
    expansion.dropped_by = "exclude at " + exclusion->place.text();
  } else if (sweep_.where) {
    const Truth kept = test_condition(*sweep_.where, complete, nullptr);
    if (kept == Truth::no) expansion.dropped_by = "where at " + sweep_.where->place.text();
    expansion.asks_hardware = kept == Truth::pending;
  }
  return expansion;
}

void Plan::add(size_t combination, const Expansion& expansion, Numbering& numbering) {
  Params canonical = canonical_params(expansion.params);
  const uint64_t id = id_number(point_id(canonical));
  const auto [known, added] = by_id_.emplace(id, static_cast<uint32_t>(points_.size()));
  if (!added) {
    ++dropped_[kMergedReason];
    if (!expansion.asks_hardware) points_[known->second].asks_hardware = false;
    return;
  }
  const Params complete = with_defaults(canonical);
  check_point(expansion, canonical, complete);
  const PointNeeds needs = needs_of(complete);
  const size_t stated_gpus =
      lookup(expansion.params, "gpu_count").value_or(0) == Value(0) ? 0 : gpu_count_of(complete);
  const uint32_t pair = sweep_.pair_on ? number_pair(expansion, complete, numbering) : known->second;
  points_.push_back({id, combination, pair, number_process(std::move(canonical), needs, numbering),
                     note_needs(complete, needs), pair, choice<Device>(complete, "device"),
                     nightbench::runs_user_code(complete), expansion.asks_hardware,
                     static_cast<uint8_t>(stated_gpus)});
}

// Also notes what the plan as a whole must know of the point.
void Plan::check_point(const Expansion& expansion, const Params& canonical, const Params& complete) {
  has_model_mappings_ = has_model_mappings_ || !expansion.models_by_engine.empty();
  if (!expansion.models_by_engine.empty() && !complete.contains("model"))
    throw error_at(sweep_.places.at("model"), "model has no entry for {}, and no default",
                   engine_of(complete).name);
  if (const auto conflict = find_conflict(complete)) {
    const auto place = sweep_.places.find(conflict->parameter);
    throw error_at(place == sweep_.places.end() ? Place{sweep_.file, 1} : place->second, "{}{}",
                   conflict->message, canonical.empty() ? "" : " (at the point " + describe(canonical) + ")");
  }
  const EngineDescriptor& engine = engine_of(complete);
  for (const auto& [name, value] : expansion.params) {
    const Parameter* own = engine.find_parameter(name);
    applied_[name] |=
        complete.contains(name) && complete.at(name) == (own != nullptr ? own->normalized(value) : value);
  }

  has_several_gpus_ = has_several_gpus_ || gpu_count_of(complete) > 1;
  if (complete.contains("repo")) revisions_[param(complete, "repo").text()].insert(revision_of(complete));
  if ((expansion.reference_model || expansion.quality_text) && complete.contains("model"))
    named_references_.insert(
        {expansion.reference_model.value_or(
             lookup(expansion.models_by_engine, "default").value_or(spelled(complete, "model"))),
         expansion.quality_text});
  note_what_varies(complete);
}

// From the axes' own values: what an override changes along `pair_on`, or what stops applying, must not split
// a pair.
uint32_t Plan::number_pair(const Expansion& expansion, const Params& complete, Numbering& numbering) const {
  Params others = expansion.before_overrides;
  others["device"] = param(complete, "device");
  others.erase(sweep_.pair_on.value());
  for (const Parameter& parameter : known_parameters()) {
    const auto found = others.find(parameter.name);
    if (found != others.end() && parameter.fixed_default == found->second) others.erase(found);
  }
  return numbering.pairs.emplace(id_number(point_id(others)), numbering.pairs.size()).first->second;
}

uint32_t Plan::number_process(Params canonical, const PointNeeds& needs, Numbering& numbering) const {
  if (needs.load_parameters.empty() || sweep_.search) return 0;
  for (const std::string& name : needs.load_parameters) {
    if (sweep_.workspace.workdir.value_or("").find("{" + name + "}") == std::string::npos)
      canonical.erase(name);
  }
  return numbering.processes.emplace(id_number(point_id(canonical)), numbering.processes.size() + 1)
      .first->second;
}

// Returns the point's position in outside_servers_.
uint32_t Plan::note_needs(const Params& complete, const PointNeeds& needs) {
  if (const auto model = complete.find("model"); model != complete.end() && needs.model_files) {
    models_[model->second.text()] |= engine_of(complete).is_built_in;
    if (needs.tokenizer) tokenizers_[model->second.text()] |= needs.model_code;
  }
  if (needs.workload) workloads_.insert(*needs.workload);
  starts_engines_ = starts_engines_ || !needs.outside_server;
  if (!needs.outside_server) return 0;
  if (outside_servers_.back() != needs.outside_server) outside_servers_.push_back(*needs.outside_server);
  return static_cast<uint32_t>(outside_servers_.size() - 1);
}

// Merges the pairs that have a process in common, by union-find. Returns the number of groups.
size_t Plan::join_groups(size_t processes) {
  if (processes == 0) return pairs_;
  std::vector<uint32_t> parent(pairs_);
  std::iota(parent.begin(), parent.end(), 0);
  const auto root_of = [&](uint32_t pair) {
    while (parent[pair] != pair) pair = parent[pair] = parent[parent[pair]];
    return pair;
  };
  std::unordered_map<uint32_t, uint32_t> first_pairs;  // by process
  for (const Point& point : points_) {
    if (point.process == 0) continue;
    const uint32_t joined = root_of(first_pairs.emplace(point.process, point.pair).first->second);
    parent[root_of(point.pair)] = joined;
  }
  std::unordered_map<uint32_t, uint32_t> groups;  // by root
  for (Point& point : points_) point.group = groups.emplace(root_of(point.pair), groups.size()).first->second;
  return groups.size();
}

void Plan::note_what_varies(const Params& complete) {
  if (!first_) first_ = complete;
  // A derived default varies with what it follows, and is not worth showing unless the file sets it.
  for (const auto& entry : sweep_.places) {
    if (lookup(complete, entry.first) != lookup(*first_, entry.first)) varying_.insert(entry.first);
  }
}

void Plan::order_groups(size_t count) {
  group_starts_.assign(count + 1, 0);
  for (const Point& point : points_) ++group_starts_[point.group + 1];
  std::partial_sum(group_starts_.begin(), group_starts_.end(), group_starts_.begin());
  group_members_.resize(points_.size());
  std::iota(group_members_.begin(), group_members_.end(), 0);
  std::ranges::sort(group_members_, {},
                    [&](uint32_t point) { return std::pair(points_[point].group, point); });
}

Params Plan::params(size_t point) const {
  return with_defaults(canonical_params(expand(points_[point].combination).params));
}

std::set<std::string> Plan::stated(size_t point) const {
  return distinct(expand(points_[point].combination).params, [](const auto& entry) { return entry.first; });
}

ModelsByEngine Plan::models_by_engine(size_t point) const {
  return has_model_mappings_ ? expand(points_[point].combination).models_by_engine : ModelsByEngine();
}

std::optional<Plan::Reference> Plan::reference(size_t point) const {
  const Expansion expansion = expand(points_[point].combination);
  if (!expansion.params.contains("model") || is_of_black_box(expansion.params)) return std::nullopt;
  if (expansion.reference_model) return Reference{*expansion.reference_model, expansion.quality_text};
  // A mapping's default is the original of the others. It is not fetched only for that, unless for its
  // tokenizer.
  const auto original = lookup(expansion.models_by_engine, "default");
  const bool has_original = original && (models_.contains(*original) || expansion.quality_text);
  return Reference{has_original ? *original : spelled(expansion.params, "model"), expansion.quality_text,
                   !has_original && models_.size() > 1};
}

std::string Plan::size_text() const {
  const auto& search = sweep_.search;
  if (!search) return fmt::format("{}, {} each", counted(size(), "point"), sweep_.trials_text());
  return fmt::format(
      "a search of {}, in {}", counted(combinations_, "combination"),
      search->jobs ? counted(*search->jobs, "job") : format_duration(search->time.value_or(0)));
}

PointId Plan::id(size_t point) const { return {fmt::format("{:016x}", points_[point].id)}; }

std::optional<size_t> Plan::find(const PointId& id) const {
  const auto found = is_hex(id.text, 16) ? by_id_.find(id_number(id)) : by_id_.end();
  return found == by_id_.end() ? std::nullopt : std::optional<size_t>(found->second);
}

bool Plan::suits(size_t point, const Hardware& hardware) const {
  if (device(point) != Device::automatic && device(point) != hardware.device) return false;
  return !points_[point].asks_hardware || suits(expand(points_[point].combination), hardware);
}

bool Plan::suits(const Expansion& expansion, const Hardware& hardware) const {
  if (!expansion.asks_hardware || !sweep_.where) return true;
  const Params values = hardware_values(hardware);
  const Params complete = with_defaults(expansion.params);
  try {
    return test_condition(*sweep_.where, complete, &values) == Truth::yes;
  } catch (const Error&) {
    // Such as a division by zero that only this hardware brings about. The sweep is under way by now, and
    // the point ends skipped if no other class takes it.
    return false;
  }
}

std::span<const uint32_t> Plan::group(size_t index) const {
  return std::span(group_members_)
      .subspan(group_starts_[index], group_starts_[index + 1] - group_starts_[index]);
}

void Plan::for_each_dropped(const std::function<void(const Params&, const std::string&)>& visit) const {
  if (sweep_.search)
    throw input_error("a search's grid is never expanded, so what it excludes cannot be listed");
  auto kept = points_.begin();
  for (size_t combination = 0; combination < combinations_; ++combination) {
    if (kept != points_.end() && kept->combination == combination) {
      ++kept;
      continue;
    }
    const Expansion expansion = expand(combination);
    visit(with_defaults(expansion.params), expansion.dropped_by.value_or(kMergedReason));
  }
}

std::string Plan::digest() const {
  uint64_t ids = 0;  // a sum, so that their order does not count
  for (const Point& point : points_) ids += point.id;
  if (sweep_.search) ids = surveyed_ids_ + combinations_;
  const RunOn& run_on = sweep_.run_on;
  Json identity = {ids,
                   points_.size(),
                   sweep_.name,
                   sweep_.trials,
                   encode(sweep_.pair_on),
                   sweep_.timeout,
                   sweep_.where ? sweep_.where->expression.text() : "",
                   run_on.each_machine,
                   run_on.tags,
                   run_on.machines,
                   run_on.min_memory};
  // Only where they are set, so that a sweep which an earlier release left unfinished is still resumed.
  if (!run_on.classes.empty()) identity.push_back(run_on.classes);
  if (sweep_.workspace.workdir || sweep_.workspace.results) identity.push_back(encode(sweep_.workspace));
  if (const auto& adaptive = sweep_.adaptive)
    identity.push_back({adaptive->most, adaptive->precision, encode(adaptive->metric)});
  if (const auto& goal = sweep_.goal) identity.push_back({goal->text(), goal->per});
  if (const auto& search = sweep_.search)
    identity.push_back({encode(search->jobs), encode(search->time), search->seed});
  if (const auto& gate = sweep_.gate) identity.push_back({gate->slowdown, gate->metrics, encode(gate->base)});
  if (sweep_.quality) identity.push_back(*sweep_.quality);
  for (const Reference& named : named_references_) identity.push_back({named.model, encode(named.text)});
  return sha256(canonical_json(identity));
}

}  // namespace nightbench
