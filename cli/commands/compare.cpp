#include "analysis/compare.h"

#include <algorithm>

#include "analysis/filter.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "formats/long_table.h"
#include "views/comparison_tables.h"

namespace nightbench {
namespace {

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

void print_comparison(const Comparison& comparison, double margin, const Gate* gate, TableFormat format) {
  if (is_for_people(format)) {
    if (!comparison.rows.empty()) print(render(comparison_for_people(comparison, margin, gate), format));
    return;
  }
  const std::vector<Verdict> verdicts = comparison.verdicts(margin);
  LongTable table;
  for (size_t first = 0; first <= verdicts.size(); first += LongTable::kItemsInPart)
    table.add(comparison_for_programs(comparison, verdicts, gate, first, first + LongTable::kItemsInPart));
  table.write(format, print);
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
  print_comparison(comparison, margin, slowdown ? &gate : nullptr, format);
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
