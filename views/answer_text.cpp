#include "views/answer_text.h"

#include <cmath>

#include "agent/adapters/adapter.h"
#include "base/json.h"
#include "base/units.h"
#include "views/brief_text.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

std::string named_figure(const PointSummary& point, const std::string& metric) {
  if (const auto figure = lookup(point.figures, metric)) return metric + " " + figure_text(*figure);
  const auto reason = is_scored_metric(metric) && point.quality ? point.quality->absent : std::nullopt;
  return "no " + metric + (reason ? " (" + *reason + ")" : "");
}

std::string figures_text(const PointSummary& point, const std::vector<std::string>& metrics) {
  return join(mapped(metrics, [&](const std::string& metric) { return named_figure(point, metric); }), ", ");
}

std::vector<std::string> recipe_of(const SweepAnswer& sweep, const ResultRow& row) {
  const EngineDescriptor* engine = find_engine(row.params);
  if (engine == nullptr) return {};
  const PinnedModel model = lookup(sweep.submission.models, row.model).value_or(PinnedModel{});
  if (model.random_config)
    return {"nightbench reproduce " + row.id.text + "  # only nightbench has these seeded weights"};
  Params params = with_defaults(row.params);
  // A file that came quantized has decided it.
  if (!row.params.contains("precision") && engine->seeds_weights) params.erase("precision");
  std::vector<std::string> lines = adapter_for(params).recipe(params, model.path);
  if (!lines.empty() && params.contains("repo"))
    lines.insert(lines.begin(), fmt::format("# in a build of commit {}", row.code_commit));
  return lines;
}

void add_costs(const Goal& goal, const Answer& answer, const std::vector<std::string>& labels,
               AnswerText& text) {
  const PointSummary& chosen = answer.evidence;
  for (const Limit& limit : goal.limits)
    text.lines.push_back(
        fmt::format("Meets {}, with {}", limit.text, figure_text(chosen.figures.at(limit.metric))));
  if (const auto& score = chosen.quality) {
    std::vector<std::string> unsaid = keys_of(score->windows);
    std::erase_if(unsaid,
                  [&](const std::string& metric) { return std::ranges::count(goal.metrics(), metric) > 0; });
    text.lines.push_back(
        score->windows.empty()
            ? "Its quality is unknown: " + score->absent.value_or("")
            : fmt::format("Against {} it has {}", score->reference_model,
                          figures_text(chosen, unsaid.empty() ? keys_of(score->windows) : unsaid)));
  }
  if (chosen.figures.contains("cost.per_million_tokens"))
    text.lines.push_back("It has " + named_figure(chosen, "cost.per_million_tokens"));
  if (!answer.unlimited) return;
  const PointSummary& other = answer.points[*answer.unlimited];
  const double best = other.figures.at(goal.metric).median;
  const std::string share =
      best == 0 ? "some"
                : fmt::format("{:.1f}%", 100 * std::abs(chosen.figures.at(goal.metric).median / best - 1));
  text.lines.push_back(
      fmt::format("For the limits it gives up {}: {} has {}, but {}", share, labels[*answer.unlimited],
                  named_figure(other, goal.metric),
                  figures_text(other, mapped(limits_broken_by(goal, other), &Limit::metric))));
}

std::vector<std::string> caveats_of(const SweepAnswer& sweep, const Answer& answer) {
  const Goal& goal = sweep.definition.goal.value();
  const PointSummary& chosen = answer.evidence;
  std::vector<std::string> caveats;
  if (!answer.is_confirmed)
    caveats.push_back(fmt::format("It is not confirmed{}, so having been chosen may flatter its figure",
                                  sweep.is_finished ? "" : " yet"));
  for (const Limit& limit : goal.limits) {
    const Figure& figure = chosen.figures.at(limit.metric);
    if (figure.interval && (!limit.holds(figure.interval->low) || !limit.holds(figure.interval->high)))
      caveats.push_back(fmt::format("The interval of {} reaches past its limit", limit.metric));
  }
  if (const std::string remarks = remarks_on(chosen); !remarks.empty())
    caveats.push_back("Among its trials: " + remarks);
  const auto is_unscored = [&](const PointSummary& point) {
    return !point.ok.empty() && std::ranges::any_of(goal.metrics(), [&](const std::string& metric) {
      return !point.figures.contains(metric);
    });
  };
  if (const auto left_out = std::ranges::find_if(answer.points, is_unscored); left_out != answer.points.end())
    caveats.push_back(
        fmt::format("{} could not be judged, such as one with {}",
                    counted(static_cast<size_t>(std::ranges::count_if(answer.points, is_unscored)), "point"),
                    figures_text(*left_out, goal.metrics())));
  return caveats;
}

// A search may have tried, or a retraction left, one value only of some axis, which is still part of the
// setting.
std::vector<std::string> labels_of(const SweepDefinition& sweep, const Answer& answer) {
  std::vector<std::string> labels = setting_labels(answer.points);
  if (!sweep.search && labels.size() > 1) return labels;
  std::set<std::string> names;
  for (const auto* axes : {&sweep.axes, &sweep.forced}) {
    for (const Axis& axis : *axes) {
      if (axis.size > 1) names.insert(axis.names.begin(), axis.names.end());
    }
  }
  for (size_t index = 0; index < labels.size(); ++index) {
    Params setting = answer.points[index].example.params;
    std::erase_if(setting, [&](const auto& entry) {
      return !names.contains(entry.first) || answer.per.contains(entry.first);
    });
    if (!setting.empty()) labels[index] = describe(setting);
  }
  return labels;
}

std::string lack_of_choice(const SweepDefinition& sweep, const Answer& answer) {
  const std::string& metric = sweep.goal.value().metric;
  if (answer.nearest.empty())
    return fmt::format("No point has worked and reported {}{}", metric,
                       metric.starts_with("cost.") ? ", which needs --price" : "");
  return sweep.search
             ? fmt::format("None of the {} tried meets the limits", counted(answer.points.size(), "point"))
             : "No point meets the limits";
}

std::string pair_label(const Plan& plan, const GateRow& row) {
  const std::string& side = plan.definition().pair_on.value();
  Params setting = plan.params(row.candidate);
  const std::string sides = fmt::format("{}={} against {}", side, shorten(spelled(setting, side), 40),
                                        shorten(spelled(plan.params(row.base), side), 40));
  std::erase_if(setting, [&](const auto& entry) {
    return entry.first == side || !plan.varying().contains(entry.first);
  });
  return setting.empty() ? sides : sides + ", at " + describe(setting);
}

Json point_json(const Goal& goal, const PointSummary& point) {
  Json figures = Json::object();
  std::vector<std::string> metrics = goal.metrics();
  add_quality_cost(metrics, std::vector{point});
  for (const std::string& metric : metrics) {
    const auto figure = lookup(point.figures, metric);
    if (!figure) continue;
    figures[metric] = {{"median", figure->median},
                       {"unit", figure->unit},
                       {"low", figure->interval ? Json(figure->interval->low) : Json()},
                       {"high", figure->interval ? Json(figure->interval->high) : Json()}};
  }
  return {{"params", encode(point.example.params)},
          {"point_id", point.example.point_id.text},
          {"trials", point.trials()},
          {"figures", figures}};
}

}  // namespace

AnswerText answer_text(const SweepAnswer& sweep, const Answer& answer) {
  const Goal& goal = sweep.definition.goal.value();
  const std::vector<std::string> labels = labels_of(sweep.definition, answer);
  AnswerText text{answer.points.front().example.hardware_class.text +
                      (answer.per.empty() ? "" : ", " + describe(answer.per)),
                  ""};
  if (!answer.choice) {
    text.verdict = lack_of_choice(sweep.definition, answer);
    for (const size_t index : answer.nearest)
      text.lines.push_back(fmt::format("Nearest: {}, with {}", labels[index],
                                       figures_text(answer.points[index], goal.metrics())));
    if (const std::string& error = answer.points.front().error; answer.nearest.empty() && !error.empty())
      text.lines.push_back("One failed with: " + shorten(error, 300));
    return text;
  }
  text.verdict = labels[*answer.choice];
  text.figure = fmt::format("{}, from {}", named_figure(answer.evidence, goal.metric),
                            counted(answer.evidence.trials(), answer.is_confirmed ? "fresh trial" : "trial"));
  add_costs(goal, answer, labels, text);
  for (const size_t index : answer.ties) {
    const PointSummary& rival = answer.points[index];
    text.lines.push_back(fmt::format("Cannot be told from {}, with {} from {}", labels[index],
                                     figure_text(rival.figures.at(goal.metric)),
                                     counted(rival.trials(), "trial")));
  }
  if (answer.unreliable) {
    const PointSummary& rival = answer.points[*answer.unreliable];
    const std::string remarks = remarks_on(rival);
    text.lines.push_back(fmt::format("{} has {}, but did not hold up: {}", labels[*answer.unreliable],
                                     named_figure(rival, goal.metric),
                                     remarks.empty() ? "its fresh trials broke a limit" : remarks));
  }
  text.caveats = caveats_of(sweep, answer);
  text.recipe = recipe_of(sweep, answer.evidence.example);
  return text;
}

std::string gate_verdict_text(const SweepAnswer& sweep) {
  const std::string limit = fmt::format("{:g}%", 100 * sweep.definition.gate.value().slowdown);
  const std::string rows = counted(sweep.gate.size(), "row");
  const auto with = [&](GateVerdict verdict) {
    return std::ranges::count(sweep.gate, verdict, &GateRow::verdict);
  };
  if (with(GateVerdict::slower) > 0)
    return fmt::format("The gate fails: slower by more than {} in {} of {}.", limit,
                       with(GateVerdict::slower), rows);
  if (with(GateVerdict::broken) > 0)
    return fmt::format("The gate fails: the candidate breaks in {} of {}.", with(GateVerdict::broken), rows);
  if (sweep.gate_fails())
    return sweep.is_finished ? "The gate fails: too few pairs of trials have its metric for it to decide."
                             : "The gate has too few trials so far.";
  if (with(GateVerdict::undecided) == 0)
    return fmt::format("The gate passes: each of {} is shown to be within {}.", rows, limit);
  return fmt::format(
      "The gate passes{}: none of {} is shown to be slower by more than {}, though {} undecided.",
      sweep.is_finished ? "" : " so far", rows, limit,
      with(GateVerdict::undecided) == 1 ? "1 is" : fmt::format("{} are", with(GateVerdict::undecided)));
}

Table gate_table(const SweepAnswer& sweep, TableFormat format) {
  const Plan& plan = *sweep.plan;
  std::vector<GateRow> rows = sweep.gate;
  if (!is_for_people(format)) {
    Table table{{"hardware_class", "params", "base_params", "metric", "cost_ratio", "low", "high", "pairs",
                 "verdict"},
                {}};
    for (const GateRow& row : rows)
      table.rows.push_back({row.hardware_class, Cell::nested(to_json_text(plan.params(row.candidate))),
                            Cell::nested(to_json_text(plan.params(row.base))), Cell::text(row.metric),
                            row.ratio, Cell::low(row.interval), Cell::high(row.interval), row.pairs,
                            name_of(row.verdict)});
    return table;
  }
  std::ranges::stable_sort(rows, std::greater{}, &GateRow::verdict);
  const bool has_classes = distinct(rows, &GateRow::hardware_class).size() > 1;
  Table table{{"pair", "metric", "time, over the base's", "pairs", "verdict"}, {}};
  for (const GateRow& row : rows) {
    const std::string ratio =
        (row.ratio ? fmt::format("{:.3f}", *row.ratio) : "") +
        (row.interval ? fmt::format(" [{:.3f}, {:.3f}]", row.interval->low, row.interval->high) : "");
    table.rows.push_back({pair_label(plan, row) + (has_classes ? " on " + row.hardware_class : ""),
                          row.metric, Cell::figure(ratio), row.pairs, name_of(row.verdict)});
  }
  return table;
}

std::string answer_for_people(const SweepAnswer& sweep, size_t width) {
  std::string out;
  const auto add = [&](const std::string& line) { out += wrapped(printable(without_secrets(line)), width); };
  if (sweep.definition.gate) {
    if (!sweep.gate.empty()) out = render_within(gate_table(sweep, TableFormat::table), 1, width) + "\n";
    add(gate_verdict_text(sweep));
    return out;
  }
  add(fmt::format("The goal is {}.", sweep.definition.goal.value().text()));
  if (sweep.answers.empty()) add("No job has run.");
  for (const Answer& answer : sweep.answers) {
    const AnswerText text = answer_text(sweep, answer);
    out += "\n";
    add(fmt::format("Answer on {}: {}", text.scope, text.verdict));
    if (!text.figure.empty()) add("  " + text.figure);
    for (const auto* lines : {&text.lines, &text.caveats}) {
      for (const std::string& line : *lines) add("  " + line);
    }
    if (!text.recipe.empty()) add("  To run it yourself:");
    for (const std::string& line : text.recipe) out += "    " + printable(without_secrets(line)) + "\n";
  }
  return out;
}

Table answer_table(const SweepAnswer& sweep, TableFormat format) {
  if (sweep.definition.gate) return gate_table(sweep, format);
  const Goal& goal = sweep.definition.goal.value();
  Table table{{"hardware_class", "per", "params", "metric", "unit", "median", "low", "high", "trials",
               "confirmed", "point_id", "figures", "runners_up", "unlimited", "nearest", "caveats", "recipe"},
              {}};
  if (is_for_people(format)) table.columns = {"on", "answer", "figure", "notes"};
  for (const Answer& answer : sweep.answers) {
    AnswerText text = answer_text(sweep, answer);
    if (is_for_people(format)) {
      std::ranges::move(text.caveats, std::back_inserter(text.lines));
      table.rows.push_back({text.scope, text.verdict, text.figure, join(text.lines, ". ")});
      continue;
    }
    const auto listed = [&](const std::vector<size_t>& points) {
      return Cell::nested(canonical_json(
          mapped(points, [&](size_t index) { return point_json(goal, answer.points[index]); })));
    };
    const auto chosen = [&](Cell cell) { return answer.choice ? std::move(cell) : Cell(); };
    const Figure figure = lookup(answer.evidence.figures, goal.metric).value_or(Figure{});
    table.rows.push_back(
        {answer.points.front().example.hardware_class.text, Cell::nested(to_json_text(answer.per)),
         chosen(Cell::nested(to_json_text(answer.evidence.example.params))), goal.metric, chosen(figure.unit),
         chosen(figure.median), Cell::low(figure.interval), Cell::high(figure.interval), figure.trials,
         answer.is_confirmed, Cell::text(answer.evidence.example.point_id.text),
         chosen(Cell::nested(canonical_json(point_json(goal, answer.evidence).at("figures")))),
         listed(answer.ties),
         answer.unlimited ? Cell::nested(canonical_json(point_json(goal, answer.points[*answer.unlimited])))
                          : Cell(),
         listed(answer.nearest), Cell::nested(to_json_text(text.caveats)),
         Cell::text(without_secrets(join(text.recipe, "\n")))});
  }
  return table;
}

Table summary_for_programs(const Brief& brief, const std::optional<SweepAnswer>& sweep) {
  Table table = brief_for_programs(brief);
  table.columns.emplace_back("question");
  Cell& question = table.rows.front().emplace_back();
  if (sweep)
    question = Cell::nested(canonical_json(
        {{"search", sweep->definition.search.has_value()},
         {"gate_fails", sweep->gate_fails()},
         {"rows", parse_json(render(answer_table(*sweep, TableFormat::json), TableFormat::json))}}));
  return table;
}

}  // namespace nightbench
