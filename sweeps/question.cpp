#include "sweeps/question.h"

#include "base/units.h"
#include "sweeps/parameter_reader.h"

namespace nightbench {
namespace {

constexpr size_t kMostLimits = 8;

bool is_one_word(std::string_view text) {
  return !text.empty() && text.find_first_of(" \t<>=!()*+") == std::string_view::npos;
}

Limit parse_limit(const std::string& text) {
  const size_t at = text.find_first_of("<>");
  if (at != std::string::npos) {
    const bool is_strict = text.compare(at + 1, 1, "=") != 0;
    std::string name(trim(text.substr(0, at)));
    std::string amount(trim(text.substr(at + (is_strict ? 1 : 2))));
    const bool is_turned = parse_quantity(name).has_value();
    if (is_turned) std::swap(name, amount);
    if (const auto bound = parse_quantity(amount); bound && is_one_word(name))
      return {name,          (text[at] == '>') != is_turned ? Better::higher : Better::lower,
              bound->amount, is_strict,
              bound->unit,   text};
  }
  throw input_error(
      "expected limits on metrics, joined by 'and', as in ttft.p99 <= 500ms and quality.kl <= 0.02, not "
      "'{}'; "
      "a condition on parameters goes under where",
      shorten(text, 80));
}

std::vector<Limit> parse_limits(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  std::vector<std::vector<std::string>> conditions(1);
  for (const std::string& word : split(text, ' ')) {
    if (lowercase(word) == "and") {
      conditions.emplace_back();
    } else if (!word.empty()) {
      conditions.back().push_back(word);
    }
  }
  return mapped(conditions,
                [](const std::vector<std::string>& words) { return parse_limit(join(words, " ")); });
}

void read_budget(const YamlEntry& entry, SearchBudget& search) {
  if (!parse_number(expect_scalar(entry))) {
    search.time = scalar_as(entry, parse_duration);
    if (search.time == 0) throw error_at(entry.place, "budget must be more than 0s");
    return;
  }
  const Parameter jobs{"a budget of jobs", ParameterType::count, std::nullopt, kLeastSearchJobs,
                       kMostSearchJobs};
  search.jobs = scalar_as(
      entry, [&](const std::string& text) { return static_cast<size_t>(jobs.read(text).integer()); });
}

}  // namespace

std::vector<std::string> Goal::metrics() const {
  std::vector<std::string> names = mapped(limits, &Limit::metric);
  names.insert(names.begin(), metric);
  return names;
}

std::string Goal::text() const {
  return fmt::format("the {} {}{}{}", better == Better::higher ? "most" : "least", metric,
                     limits.empty() ? "" : " with ", join(mapped(limits, &Limit::text), " and "));
}

Params Goal::cell_of(const Params& params, const std::optional<std::string>& model_mapping) const {
  Params cell;
  for (const std::string& name : per) {
    if (const auto value = lookup(params, name))
      cell[name] = name == "model" && model_mapping ? Value(*model_mapping) : *value;
  }
  return cell;
}

Goal read_goal(const YamlEntry& entry) {
  const YamlNode& map = expect_map(entry);
  expect_keys(map, {"maximize", "minimize", "such_that", "per"}, "goal");
  const YamlEntry* most = map.find("maximize");
  const YamlEntry* least = map.find("minimize");
  if ((most == nullptr) == (least == nullptr))
    throw error_at(entry.place,
                   "a goal has either maximize or minimize, as in goal: {{maximize: decode.throughput}}");
  const YamlEntry& objective = most != nullptr ? *most : *least;
  Goal goal{entry.place, expect_scalar(objective), most != nullptr ? Better::higher : Better::lower};
  if (!is_one_word(goal.metric))
    throw error_at(objective.place, "{} takes the name of one metric, not '{}'", objective.key,
                   shorten(goal.metric, 80));
  if (const YamlEntry* conditions = map.find("such_that")) {
    for (const YamlEntry& item : items_of(*conditions))
      std::ranges::move(scalar_as(item, parse_limits), std::back_inserter(goal.limits));
    if (goal.limits.size() > kMostLimits)
      throw error_at(conditions->place, "such_that has up to {} limits", kMostLimits);
  }
  if (const YamlEntry* per = map.find("per")) goal.per = mapped(items_of(*per), expect_scalar);
  std::erase(goal.per, "hardware");  // each class has its own answer anyway
  return goal;
}

SearchBudget read_search(const YamlEntry& entry) {
  SearchBudget search;
  if (!entry.value->is_map()) {
    read_budget(entry, search);
    return search;
  }
  expect_keys(*entry.value, {"budget", "seed"}, "search");
  const YamlEntry* budget = entry.value->find("budget");
  if (budget == nullptr)
    throw error_at(entry.place, "search needs a budget: a number of jobs, or a duration such as 8h");
  read_budget(*budget, search);
  if (const YamlEntry* seed = entry.value->find("seed"))
    search.seed = scalar_as(*seed, [](const std::string& text) {
      return static_cast<uint64_t>(find_parameter("seed")->read(text).integer());
    });
  return search;
}

GateRule read_gate(const YamlEntry& entry) {
  if (!entry.value->is_map()) return {entry.place, scalar_as(entry, parse_share)};
  const YamlNode& map = *entry.value;
  expect_keys(map, {"fail_if_slower", "metric", "base"}, "gate");
  const YamlEntry* limit = map.find("fail_if_slower");
  if (limit == nullptr) throw error_at(entry.place, "a gate needs fail_if_slower, such as 5%");
  GateRule gate{entry.place, scalar_as(*limit, parse_share)};
  if (const YamlEntry* metrics = map.find("metric")) gate.metrics = mapped(items_of(*metrics), expect_scalar);
  if (const YamlEntry* base = map.find("base")) gate.base = expect_scalar(*base);
  return gate;
}

}  // namespace nightbench
