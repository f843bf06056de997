#include <cmath>
#include "analysis/sensitivity.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/sweep_argument.h"
#include "cli/terminal.h"
#include "client/sweep_request.h"
#include "views/summary_table.h"
#include "workflows/forecast.h"
#include "workflows/needs.h"

namespace nightbench {
namespace {

// Rows of points under one leading column: their parameters as one object for JSON, and a column each
// otherwise.
class PointTable {
 public:
  static constexpr size_t kMostOnScreen = 1000;

  PointTable(const std::string& first_column, const std::set<std::string>& names, TableFormat format,
             const MemoryNeeds* memory)
      : names_(in_table_order(names)), format_(format), memory_(memory), table_{{first_column}, {}} {
    if (format == TableFormat::json) names_ = {"params"};
    table_.columns.insert(table_.columns.end(), names_.begin(), names_.end());
    if (memory != nullptr) table_.columns.emplace_back(is_for_people(format) ? "memory" : "memory_bytes");
  }

  bool is_full() const { return format_ == TableFormat::table && table_.rows.size() == kMostOnScreen; }

  void add(const std::string& first, const Params& params) {
    if (is_full()) return;
    std::vector<Cell>& row = table_.rows.emplace_back(std::vector<Cell>{first});
    for (const std::string& name : names_) {
      if (format_ == TableFormat::json) {
        row.push_back(Cell::nested(to_json_text(params)));
      } else {
        row.push_back(is_for_people(format_) ? parameter_cell(params, name) : Cell(lookup(params, name)));
      }
    }
    if (memory_ == nullptr) return;
    const auto bytes = memory_->of(params);
    row.push_back(!bytes                   ? Cell()
                  : is_for_people(format_) ? Cell::figure(format_quantity(*bytes, "B"))
                                           : Cell(static_cast<int64_t>(std::min(*bytes, 1e18))));
  }

  std::string text() const {
    return render(table_, format_) +
           (is_full() ? fmt::format("(the first {}; --format csv lists all)\n", kMostOnScreen) : "");
  }

 private:
  std::vector<std::string> names_;
  TableFormat format_;
  const MemoryNeeds* memory_;  // null for no such column
  Table table_;
};

std::string points_text(const Plan& plan, const MemoryNeeds& memory, bool excluded, TableFormat format) {
  auto given = distinct(plan.definition().places, [&](const auto& entry) { return entry.first; });
  const bool only_varying = is_for_people(format) && !excluded && plan.size() > 1;
  PointTable table(excluded ? "reason" : "point_id", only_varying ? plan.varying() : given, format,
                   excluded || plan.models().empty() ? nullptr : &memory);
  if (excluded) {
    plan.for_each_dropped(
        [&](const Params& params, const std::string& reason) { table.add(reason, params); });
  } else {
    constexpr size_t kSampleOfSearch = 10;
    const size_t count = plan.definition().search ? std::min(plan.size(), kSampleOfSearch) : plan.size();
    for (size_t point = 0; point < count && !table.is_full(); ++point)
      table.add(plan.id(point).text, plan.params(point));
  }
  return table.text();
}

std::string needs_text(const Plan& plan, const ClassNeeds& needs) {
  const std::string points = counted(needs.points, needs.is_sample ? "sampled point" : "point");
  std::string text;
  if (needs.too_large > 0) {
    text += fmt::format("    Too large: {} of {}. The largest needs {}, and has {}.\n", needs.too_large,
                        points, format_quantity(needs.most_memory, "B"), format_quantity(needs.memory, "B"));
  } else if (needs.most_memory > 0) {
    text += fmt::format("    Weights and cache take up to {} of its {}.\n",
                        format_quantity(needs.most_memory, "B"), format_quantity(needs.memory, "B"));
  }
  if (!needs.time) return text + "    No earlier job of these points shows how long it takes.\n";
  const SweepDefinition& sweep = plan.definition();
  const bool may_be_longer = !sweep.search && (sweep.adapts() || needs.timed_points < needs.points);
  text += fmt::format("    It should take {} {}, going by earlier jobs of {}.\n",
                      may_be_longer ? "at least" : "about", format_duration(*needs.time),
                      sweep.search ? counted(needs.timed_points, "point")
                                   : fmt::format("{} of {}", needs.timed_points, points));
  return text;
}

std::string totals_text(const Plan& plan, const Forecast& forecast, const MemoryNeeds& memory,
                        Sqlite* history) {
  std::string text = fmt::format("{}: {}\n", plan.definition().name, plan.size_text());
  if (plan.definition().search) text += "  The points above are a sample; the search chooses its own.\n";
  if (const auto& goal = plan.definition().goal)
    text += fmt::format("  The goal is {}. Each answer gets {} confirming trials.\n", goal->text(),
                        kConfirmingTrials);
  if (plan.scores_quality()) text += "  Quality is scored first, in jobs that are not timed or counted.\n";
  if (plan.size() > 0 && spelled(plan.params(0), "request_rate") == "max")
    text += "  A trial tries about 10 loads. With 100 `requests` at 1 a second, that takes 15 minutes.\n";
  for (const auto& [reason, count] : plan.dropped())
    text += fmt::format("  {} excluded: {}\n", count, reason);
  for (const auto& [model, bytes] : memory.downloads())
    text += fmt::format("  {} to download for {}\n", format_quantity(bytes, "B"), model);
  text += forecast.for_fleet ? "On the connected agents:\n" : "On this machine:\n";
  for (const auto& [name, jobs] : forecast.jobs_by_class) {
    text += fmt::format("  {} for {}\n",
                        plan.definition().search ? "a share of the budget" : counted(jobs, "job"), name);
    const auto& search = plan.definition().search;
    const size_t share = search ? search->jobs.value_or(0) / forecast.jobs_by_class.size() : jobs;
    if (const auto devices = lookup(forecast.devices_by_class, name))
      text += needs_text(plan, needs_on(plan, memory, devices->front(), share, devices->size(),
                                        share > 0 ? history : nullptr));
  }
  if (forecast.unclaimed_jobs > 0)
    text += fmt::format("  {} that would be skipped: {}\n", counted(forecast.unclaimed_jobs, "job"),
                        forecast.obstacle);
  return printable(text, Lines::keep);
}

// A login's history is on its coordinator, which a plan does not ask.
std::optional<Sqlite> own_history(const Arguments& arguments) {
  const auto path = arguments.client().database();
  return path && std::filesystem::exists(path->file()) ? std::optional(open_reader(*path)) : std::nullopt;
}

std::string sensitivity_text(const Plan& plan, Sqlite* history) {
  const SweepDefinition& sweep = plan.definition();
  const auto noise = history != nullptr ? earlier_noise(*history, plan) : std::nullopt;
  if (!noise && !sweep.gate) return "";
  constexpr double kUsualNoise = 0.03;
  const double deviation = noise ? noise->deviation : kUsualNoise;
  const std::string basis =
      noise ? fmt::format("In {}, {} varied by {:.1f}% between trials.",
                          counted(noise->results, "earlier result"), noise->metric, 100 * deviation)
            : fmt::format("No earlier result shows its noise, so take {:.0f}% between trials.",
                          100 * deviation);
  std::string outlook;
  if (sweep.goal) {
    const double trials = sweep.search ? kConfirmingTrials : static_cast<double>(sweep.most_trials());
    outlook = fmt::format("Expect the answer to tell settings apart that differ by {:.1f}% or more.",
                          100 * std::max(kNegligibleShare, 2.8 * 1.25 * deviation * std::sqrt(2 / trials)));
  } else if (const auto slowdown = detectable_slowdown(plan, deviation)) {
    outlook = fmt::format("Expect {} to find a slowdown of {:.1f}% or more, 4 times in 5.",
                          sweep.gate ? "the gate" : "a comparison with the run before", 100 * *slowdown);
  } else {
    outlook = fmt::format("With {}, it can show no change, however large.", sweep.trials_text());
  }
  return printable(basis) + "\n" + outlook + "\n";
}

// A plan is worth seeing with the network down, too.
std::vector<AgentProfile> reachable_agents(const Arguments& arguments) {
  try {
    return arguments.client().agents();
  } catch (const Error& error) {
    if (error.fault() != Fault::environment) throw;
    tell(std::string("warning: ") + error.what());
    return {};
  }
}

}  // namespace

Command plan_command() {
  return {"plan",
          "List a sweep's points, with the memory, downloads and time that they need",
          {kSweepWordsOption,
           kSaveOption,
           kSetOption,
           {"--excluded", "", "List what was dropped, and why, in place of the points"},
           kFormatOption},
          [](const Arguments& arguments) {
            const TableFormat format = arguments.format();
            const SweepRequest request = read_sweep_argument(arguments);
            check_models(request, tell);
            const MemoryNeeds memory(request, tell);
            std::optional<Sqlite> database = own_history(arguments);
            Sqlite* history = database ? &*database : nullptr;
            const std::string totals =
                totals_text(*request.plan, forecast_jobs(reachable_agents(arguments), request.plan), memory,
                            history) +
                sensitivity_text(*request.plan, history);
            print(points_text(*request.plan, memory, arguments.has("--excluded"), format));
            (format == TableFormat::table ? print : tell_block)("\n" + totals);
            return Exit::fine;
          }};
}

}  // namespace nightbench
