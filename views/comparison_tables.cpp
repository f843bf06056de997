#include "views/comparison_tables.h"

#include <algorithm>

#include "base/json.h"
#include "base/units.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

constexpr size_t kMostUnpartnered = 20;

// Columns for what varies among the candidates, and for what else varies among their bases.
Table comparison_labels(const Comparison& comparison) {
  Points::Indices bases;
  Points::Indices candidates;
  for (const Comparison::Row& row : comparison.rows) {
    bases.push_back(static_cast<uint32_t>(row.base));
    candidates.push_back(static_cast<uint32_t>(row.candidate));
  }
  Table table = label_table(comparison.candidates.picked(candidates));
  const Table theirs = label_table(comparison.bases.picked(bases));
  for (size_t column = 0; column < theirs.columns.size(); ++column) {
    const auto own =
        static_cast<size_t>(std::ranges::find(table.columns, theirs.columns[column]) - table.columns.begin());
    bool repeats = own < table.columns.size();
    for (size_t row = 0; repeats && row < table.rows.size(); ++row)
      repeats = table.rows[row][own].value == theirs.rows[row][column].value;
    if (repeats) continue;
    table.columns.push_back("base " + theirs.columns[column]);
    for (size_t row = 0; row < table.rows.size(); ++row) table.rows[row].push_back(theirs.rows[row][column]);
  }
  return table;
}

std::string median_text(const Figure& figure) {
  return format_quantity(figure.median, figure.unit) +
         (figure.with_discarded
              ? fmt::format(" ({} with discarded runs)", format_quantity(*figure.with_discarded, figure.unit))
              : "");
}

}  // namespace

Table comparison_for_people(const Comparison& comparison, double margin, const Gate* gate) {
  Table table = comparison_labels(comparison);
  const std::vector<Verdict> verdicts = comparison.verdicts(margin);
  table.columns.insert(table.columns.end(), {"metric", "base", "candidate", "ratio", "trials", "verdict"});
  for (size_t i = 0; i < comparison.rows.size(); ++i) {
    const Comparison::Row& row = comparison.rows[i];
    const Ratio& ratio = comparison.ratios[i];
    const Figure base = comparison.bases.at(row.base)->figures.at(row.metric);
    const Figure candidate = comparison.candidates.at(row.candidate)->figures.at(row.metric);
    table.rows[i].insert(
        table.rows[i].end(),
        {row.metric, median_text(base), median_text(candidate), Cell::figure(ratio_text(ratio)),
         ratio.pairs() > 0 ? counted(ratio.pairs(), "pair")
                           : fmt::format("{} and {}", base.trials, candidate.trials),
         name_of(verdicts[i]) + (gate != nullptr && gate->fired[i] ? ", fails the gate" : "")});
  }
  return table;
}

Table comparison_for_programs(const Comparison& comparison, const std::vector<Verdict>& verdicts,
                              const Gate* gate, size_t first, size_t end) {
  Table table{{"params", "metric", "unit", "better", "verdict", "ratio", "low", "high", "base", "candidate",
               "pairs", "base_trials", "candidate_trials", "fails_gate", "warnings", "base_params"},
              {}};
  const std::vector<std::string> copied = {"series_id", "hardware_class", "code_commit", "checkpoint_sha256"};
  for (const std::string& column : copied)
    table.columns.insert(table.columns.end(), {column, "base_" + column});
  table.columns.emplace_back("folder");
  for (size_t i = first; i < std::min(end, comparison.rows.size()); ++i) {
    const Comparison::Row& row = comparison.rows[i];
    const Ratio& ratio = comparison.ratios[i];
    const PointSummary base = *comparison.bases.at(row.base);
    const PointSummary candidate = *comparison.candidates.at(row.candidate);
    const auto interval = ratio.interval();
    std::vector<Cell>& cells = table.rows.emplace_back(std::vector<Cell>{
        Cell::nested(to_json_text(candidate.example.params)), row.metric, base.figures.at(row.metric).unit,
        name_of(row.better), name_of(verdicts[i]), ratio.estimate(), Cell::low(interval),
        Cell::high(interval), base.figures.at(row.metric).median, candidate.figures.at(row.metric).median,
        ratio.pairs(), base.figures.at(row.metric).trials, candidate.figures.at(row.metric).trials,
        gate != nullptr ? Cell(static_cast<bool>(gate->fired[i])) : Cell(),
        Cell::nested(to_json_text(row.warnings)), Cell::nested(to_json_text(base.example.params))});
    for (const std::string& column : copied)
      cells.insert(cells.end(), {Cell(candidate.example.column(column)), Cell(base.example.column(column))});
    cells.emplace_back(candidate.example.traits.folder);
  }
  return table;
}

std::vector<std::string> comparison_notes(const Comparison& comparison) {
  std::vector<std::string> notes;
  if (!comparison.rows.empty())
    notes.emplace_back("A ratio is the candidate over the base, with its 95% interval.");
  if (comparison.rows.size() > 1)
    notes.push_back(fmt::format("The verdicts allow for there being {} rows.", comparison.rows.size()));
  if (std::ranges::any_of(comparison.ratios,
                          [](const Ratio& ratio) { return ratio.estimate() && !ratio.interval(); }))
    notes.emplace_back("An interval needs 6 pairs, or 4 trials on each side.");
  if (std::ranges::any_of(comparison.ratios, [](const Ratio& ratio) { return !ratio.estimate(); }))
    notes.emplace_back("A metric that reaches zero or less has no ratio.");
  if (comparison.passed_over > 0)
    notes.push_back(fmt::format(
        "Passed over {} of the base, for one of the same setting that is nearer in sweep, commit or time.",
        counted(comparison.passed_over, "point")));
  std::map<std::string, size_t> warnings;
  for (const Comparison::Row& row : comparison.rows) {
    for (const std::string& warning : row.warnings) ++warnings[warning];
  }
  for (const auto& [warning, rows] : warnings)
    notes.push_back(fmt::format("Warning, in {}: {}", counted(rows, "row"), warning));
  for (const Comparison::Missing& missing :
       std::span(comparison.missing).first(std::min(comparison.missing.size(), kMostUnpartnered))) {
    const PointSummary point =
        *(missing.is_base ? comparison.bases : comparison.candidates).at(missing.point);
    notes.push_back(fmt::format("{} the {} {}: {}.",
                                missing.is_failure ? "Too many trials fail in" : "No partner for",
                                missing.is_base ? "base" : "candidate", point_title(point), missing.reason));
  }
  if (comparison.missing.size() > kMostUnpartnered)
    notes.push_back(fmt::format("No partner for {} more.", comparison.missing.size() - kMostUnpartnered));
  if (comparison.rows.empty() && !comparison.bases.empty() && !comparison.candidates.empty())
    notes.emplace_back("--ignore NAME matches points whatever they have for NAME.");
  return notes;
}

}  // namespace nightbench
