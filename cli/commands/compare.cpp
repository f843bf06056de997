#include "analysis/compare.h"

#include <algorithm>

#include "analysis/filter.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

constexpr size_t kMostListed = 20;

// Columns for what varies among the candidates, and for what else varies among their bases.
Table comparison_labels(const Comparison& comparison) {
  std::vector<PointSummary> bases;
  std::vector<PointSummary> candidates;
  for (const Comparison::Row& row : comparison.rows) {
    bases.push_back({.example = comparison.bases[row.base].example});
    candidates.push_back({.example = comparison.candidates[row.candidate].example});
  }
  Table table = label_table(candidates);
  const Table theirs = label_table(bases);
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

Table comparison_for_people(const Comparison& comparison, double margin, const Gate* gate) {
  Table table = comparison_labels(comparison);
  const std::vector<Verdict> verdicts = comparison.verdicts(margin);
  table.columns.insert(table.columns.end(), {"metric", "base", "candidate", "ratio", "trials", "verdict"});
  for (size_t i = 0; i < comparison.rows.size(); ++i) {
    const Comparison::Row& row = comparison.rows[i];
    const Ratio& ratio = comparison.ratios[i];
    const Figure& base = comparison.bases[row.base].figures.at(row.metric);
    const Figure& candidate = comparison.candidates[row.candidate].figures.at(row.metric);
    table.rows[i].insert(
        table.rows[i].end(),
        {row.metric, median_text(base), median_text(candidate), Cell::figure(ratio_text(ratio)),
         ratio.pairs() > 0 ? counted(ratio.pairs(), "pair")
                           : fmt::format("{} and {}", base.trials, candidate.trials),
         name_of(verdicts[i]) + (gate != nullptr && gate->fired[i] ? ", fails the gate" : "")});
  }
  return table;
}

Table comparison_for_programs(const Comparison& comparison, double margin, const Gate* gate) {
  Table table{{"params", "metric", "unit", "better", "verdict", "ratio", "low", "high", "base", "candidate",
               "pairs", "base_trials", "candidate_trials", "fails_gate", "warnings", "base_params"},
              {}};
  const std::vector<Verdict> verdicts = comparison.verdicts(margin);
  const std::vector<std::string> copied = {"series_id", "hardware_class", "code_commit", "checkpoint_sha256"};
  for (const std::string& column : copied)
    table.columns.insert(table.columns.end(), {column, "base_" + column});
  table.columns.emplace_back("folder");
  for (size_t i = 0; i < comparison.rows.size(); ++i) {
    const Comparison::Row& row = comparison.rows[i];
    const Ratio& ratio = comparison.ratios[i];
    const PointSummary& base = comparison.bases[row.base];
    const PointSummary& candidate = comparison.candidates[row.candidate];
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
       std::span(comparison.missing).first(std::min(comparison.missing.size(), kMostListed))) {
    const PointSummary& point = (missing.is_base ? comparison.bases : comparison.candidates)[missing.point];
    notes.push_back(fmt::format("{} the {} {}: {}.",
                                missing.is_failure ? "Too many trials fail in" : "No partner for",
                                missing.is_base ? "base" : "candidate", point_title(point), missing.reason));
  }
  if (comparison.missing.size() > kMostListed)
    notes.push_back(fmt::format("No partner for {} more.", comparison.missing.size() - kMostListed));
  if (comparison.rows.empty() && !comparison.bases.empty() && !comparison.candidates.empty())
    notes.emplace_back("--ignore NAME matches points whatever they have for NAME.");
  return notes;
}

// Adds its verdict to the notes.
Exit conclude_gate(const Comparison& comparison, const Gate& gate, const Arguments& arguments,
                   std::vector<std::string>& notes) {
  const std::string limit = arguments.required("--fail-if-slower");
  const auto fired = static_cast<size_t>(std::ranges::count(gate.fired, true));
  const auto blind = static_cast<size_t>(std::ranges::count(gate.blind, true));
  const auto failing =
      static_cast<size_t>(std::ranges::count(comparison.missing, true, &Comparison::Missing::is_failure));
  const bool lacks_partners = comparison.missing.size() > failing && !arguments.has("--allow-missing");
  const std::string rows = counted(comparison.rows.size(), "row");
  if (fired > 0)
    notes.push_back(fmt::format("The gate fails: slower by more than {} in {} of {}.", limit, fired, rows));
  if (lacks_partners)
    notes.push_back(fmt::format("The gate fails: no partner for {}; --allow-missing permits that.",
                                counted(comparison.missing.size() - failing, "point")));
  if (failing > 0)
    notes.push_back(fmt::format("The gate fails: the candidate breaks in {}.", counted(failing, "point")));
  if (blind > 0) {
    notes.push_back(
        fmt::format("The gate could never fire in {} of {}: a row needs 6 pairs, or 4 trials on each side, "
                    "all above zero.",
                    blind, rows));
  }
  if (fired > 0 || lacks_partners || failing > 0) return Exit::failed;
  if (comparison.rows.empty()) notes.emplace_back("The gate has nothing to measure.");
  if (blind > 0 || comparison.rows.empty()) return Exit::bad_input;
  notes.push_back(
      fmt::format("The gate passes: none of {} is shown to be slower by more than {}.", rows, limit));
  return Exit::fine;
}

Exit compare_sides(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  const double margin = arguments.margin();
  const std::optional<double> slowdown = arguments.parsed("--fail-if-slower", parse_share);
  Sqlite database = open_reader(arguments.database());
  check_metric_names(database, arguments.names("--metric"));
  const Comparison comparison =
      compare_results(database, {arguments.required("BASE"), arguments.required("CANDIDATE"),
                                 arguments.text("--where").value_or(""), arguments.names("--metric"),
                                 arguments.names("--ignore"), arguments.better(), slowdown.has_value()});
  const char* empty_side = comparison.bases.empty()        ? "BASE"
                           : comparison.candidates.empty() ? "CANDIDATE"
                                                           : nullptr;
  if (empty_side != nullptr && !slowdown) throw input_error("no result matches {}", empty_side);
  const Gate gate = judge_gate(comparison.ratios, slowdown.value_or(0));
  std::vector<std::string> notes = comparison_notes(comparison);
  if (empty_side != nullptr) notes.push_back(fmt::format("No result matches {}.", empty_side));
  const Exit exit = slowdown                  ? conclude_gate(comparison, gate, arguments, notes)
                    : comparison.rows.empty() ? Exit::bad_input
                                              : Exit::fine;
  if (!is_for_people(format) || !comparison.rows.empty())
    print(render((is_for_people(format) ? comparison_for_people : comparison_for_programs)(
                     comparison, margin, slowdown ? &gate : nullptr),
                 format));
  print_notes(notes, format);
  return exit;
}

}  // namespace

Command compare_command() {
  return {
      "compare",
      "Hold one selection of results against another: ratios, intervals and verdicts",
      {{"BASE", "", "A filter, such as commit=1a2b3c", Option::Count::required},
       {"CANDIDATE", "", "Another; points are matched on all that the two do not set apart",
        Option::Count::required},
       {"--where", "FILTER", "For both sides"},
       {"--metric", "NAME", "What to compare (default: each point's main metric)", Option::Count::repeated},
       {"--ignore", "NAME", "Match points whatever they have for this parameter, or for hardware",
        Option::Count::repeated},
       kMarginOption,
       kBetterOption,
       {"--fail-if-slower", "PERCENT", "Exit 1 if a row is shown to be slower by more than this"},
       {"--allow-missing", "", "Let the gate pass though a point has no partner"},
       kFormatOption},
      compare_sides,
      Reach::reads};
}

}  // namespace nightbench
