#include "workflows/export.h"

#include "analysis/filter.h"
#include "analysis/spilling.h"
#include "base/json.h"
#include "core/metrics.h"
#include "formats/exports.h"
#include "formats/jsonl.h"
#include "formats/table.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

using Writing = std::function<void(std::string_view)>;

// A row for each result and metric; a result with none still has one. `names` are their parameters'.
void write_csv(Sqlite& database, const Filter& filter, const std::set<std::string>& names,
               const Writing& write) {
  std::vector<std::string> columns = result_columns(database);
  std::erase_if(columns, [](const std::string& name) { return name == "params" || name == "hardware"; });
  const std::vector<std::string> parameters = in_table_order(names);
  Table heading{columns, {}};
  for (const std::string& name : parameters) heading.columns.push_back("params." + name);
  heading.columns.insert(heading.columns.end(),
                         {"metric", "unit", "n", "mean", "median", "p95", "stdev", "min", "max"});
  write(render(heading, TableFormat::csv));
  filter.for_each(database, [&](const ResultRow& row) {
    auto cells = mapped(columns, [&](const std::string& name) { return Cell(row.column(name)); });
    for (const std::string& name : parameters) cells.push_back(Cell(lookup(row.params, name)));
    std::string shared = csv_line(cells);
    shared.back() = ',';
    std::string lines;
    for (const auto& [metric, s] : summaries_of(whole_result(database, row))) {
      if (s.n != 0)
        lines += shared + csv_line({metric, s.unit, s.n, s.mean, s.median, s.p95, s.stdev, s.min, s.max});
    }
    write(lines.empty() ? shared + csv_line(std::vector<Cell>(heading.columns.size() - cells.size()))
                        : lines);
  });
}

// What qualifies a speed, and has no place in these layouts.
void tell_caveats(const LazyList<Result>& trials, const Notice& notice) {
  std::map<Flag, size_t> flagged;
  std::map<std::string, double> errors;  // the worst, by quantization
  for (const Result& trial : trials) {
    for (const Flag flag : trial.flags) ++flagged[flag];
    if (const auto error = trial.metrics.find("quality.logit_error"); error != trial.metrics.end()) {
      double& worst = errors[trial.types.quantization.value_or("quantized")];
      for (const double value : error->second.values) worst = std::max(worst, value);
    }
  }
  for (const auto& [flag, count] : flagged)
    notice(fmt::format("Not shown in this layout: {} flagged {}.", counted(count, "trial"), name_of(flag)));
  for (const auto& [scheme, error] : errors)
    notice(fmt::format("Not shown in this layout: {} has a quality.logit_error of up to {:.2g}.", scheme,
                       error));
}

LazyList<Result> typical_trials(Sqlite& database, const Rows& rows, const Notice& notice) {
  std::vector<ResultId> ids;
  size_t without = 0;
  bool several = false;
  for (const PointSummary& point : PointSpill().summarize(rows)) {
    several = several || point.trials() > 1;
    if (point.typical.empty()) {
      ++without;
    } else {
      ids.push_back(point.typical);
    }
  }
  if (ids.empty()) throw input_error("none of the matching results ended ok");
  auto trials = LazyList<Result>::made_by(ids.size(), [&database, ids](size_t index) {
    return from_record(without_secrets(require_result(database, ids[index].text)).record);
  });
  if (without > 0)
    notice(fmt::format("Left out, with no trial that ended ok: {}.", counted(without, "point")));
  tell_caveats(trials, notice);
  if (several)
    notice("This layout holds one trial a point, so each has its median trial. jsonl and csv hold them all.");
  return trials;
}

}  // namespace

void export_results(Sqlite& database, const std::string& filter, ExportFormat format,
                    const std::function<void(std::string_view)>& write, const Notice& notice) {
  const Transaction snapshot(database);
  const Filter wanted(database, filter);
  // A first pass, so that a filter which fails at some result does so before anything is written.
  std::set<std::string> parameters;
  bool any = false;
  wanted.for_each(database, [&](const ResultRow& row) {
    any = true;
    if (format != ExportFormat::csv) refuse_if_retracted(row);
    if (format == ExportFormat::jsonl && !row.traits.has_setup)
      refuse_if_secret(stored_result(database, row));
    for (const auto& entry : row.params) parameters.insert(entry.first);
  });
  if (!any) throw input_error("no result matches");
  const auto trials = [&] { return typical_trials(database, spill_results(database, filter), notice); };
  switch (format) {
    case ExportFormat::jsonl:
      wanted.for_each(database, [&](const ResultRow& row) {
        write(terminal_safe_json(jsonl_line(stored_result(database, row))));
      });
      break;
    case ExportFormat::csv: write_csv(database, wanted, parameters, write); break;
    case ExportFormat::steps_json: write(terminal_safe_json(steps_json(trials()))); break;
    case ExportFormat::steps_ms_json: write(terminal_safe_json(steps_ms_json(trials()))); break;
    case ExportFormat::optimum_benchmark: write(terminal_safe_json(optimum_benchmark_json(trials()))); break;
    case ExportFormat::policy_json: write(terminal_safe_json(policy_json(trials()))); break;
  }
}

}  // namespace nightbench
