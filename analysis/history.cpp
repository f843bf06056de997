#include "analysis/history.h"

#include <algorithm>

#include "analysis/percentiles.h"
#include "base/json.h"

namespace nightbench {
namespace {

// As a series is, but with the model's name for its hashes, and hardware at any power limit.
std::string lasting_identity(const ResultRow& row) {
  Params params = row.chosen();
  params.erase("commit");
  params.erase("repo");
  Params hardware = row.hardware;
  for (const char* name : {"power_limit", "host_memory", "os_version", "kernel", "driver", "runtime"})
    hardware.erase(name);
  if (hardware.contains("memory"))
    hardware["memory"] = whole_gibibytes(static_cast<int64_t>(hardware["memory"].number()));
  const std::string hardware_class = row.hardware_class.text;
  // A class of one machine stays one, and so does an import that names its machine but not the model of it.
  const std::string machine =
      hardware.contains("name")
          ? hardware_class.substr(std::min(hardware_class.find('@'), hardware_class.size()))
          : row.machine_name;
  return canonical_json({encode(params), encode(hardware), machine, row.source_format});
}

// From one sweep to the next, a repository may only have moved.
bool has_several_repos_at_once(const std::vector<ResultRow>& results) {
  std::map<std::string, Value> of_sweep;
  return std::ranges::any_of(results, [&](const ResultRow& row) {
    const auto repo = lookup(row.params, "repo");
    return repo && of_sweep.emplace(row.sweep_id.text, *repo).first->second != *repo;
  });
}

// The repository and folder of each result. One that lacks either takes that of another result of its
// setting.
std::vector<std::string> folders_of(const std::vector<ResultRow>& results) {
  const auto place_of = [](const ResultRow& row) {
    return row.traits.repository.value_or("") + row.traits.folder.value_or("");
  };
  std::map<std::string, std::map<std::string, const ResultRow*>> noted;  // by identity and place
  for (const ResultRow& row : results) {
    if (row.traits.folder) noted[lasting_identity(row)][place_of(row)] = &row;
  }
  std::vector<std::string> folders;
  for (const ResultRow& row : results) {
    const ResultRow* best = &row;
    const auto rank = [&](const ResultRow& other) {
      return std::tuple(other.traits.folder.has_value(), other.traits.repository.has_value(),
                        other.sweep_folder == row.sweep_folder);
    };
    if (row.is_of_own_code() && !row.traits.repository) {
      for (const auto& entry : noted[lasting_identity(row)]) {
        if (may_share_folder(row, *entry.second) && rank(*entry.second) > rank(*best)) best = entry.second;
      }
    }
    folders.push_back(place_of(*best));
  }
  return folders;
}

// Results belong together if they have one series, under whatever model name, or one lasting identity.
std::vector<std::vector<ResultRow>> split_into_lines(std::vector<ResultRow> results) {
  std::vector<std::vector<ResultRow>> lines;
  std::map<std::string, size_t> known;
  const bool by_repo = has_several_repos_at_once(results);
  const std::vector<std::string> folders = folders_of(results);
  for (size_t index = 0; index < results.size(); ++index) {
    ResultRow& row = results[index];
    if (row.superseded || !row.is_ok()) continue;
    const std::string repo = (by_repo ? spelled(row.params, "repo") : "") + folders[index];
    const std::string series = row.series_id.text + repo;
    const std::string identity = lasting_identity(row) + repo;
    const size_t line = known.contains(series)     ? known.at(series)
                        : known.contains(identity) ? known.at(identity)
                                                   : lines.size();
    known.emplace(identity, line);
    if (!row.series_id.empty()) known.emplace(series, line);
    lines.resize(std::max(lines.size(), line + 1));
    lines[line].push_back(std::move(row));
  }
  return lines;
}

std::vector<History::Step> steps_of(std::vector<ResultRow> rows, HistoryAxis axis,
                                    const std::string& metric) {
  std::map<std::string, std::vector<ResultRow>> parts;
  for (ResultRow& row : rows) {
    // One file may hold runs of several days.
    const std::string when = row.is_import() ? row.started_at : "";
    if (row.metrics.contains(metric))
      parts[axis == HistoryAxis::time ? row.sweep_id.text + when : ""].push_back(std::move(row));
  }
  std::vector<History::Step> steps;
  for (auto& part : parts) {
    for (PointSummary& point : summarize_points(std::move(part.second))) {
      std::string first = point.ok.front().started_at;
      for (const ResultRow& row : point.ok) first = std::min(first, row.started_at);
      steps.push_back({std::move(point), first});
    }
  }
  const auto all = [&](const auto& holds) { return std::ranges::all_of(steps, holds); };
  const bool numbered =
      all([](const History::Step& step) { return step.point.example.commit_number.has_value(); });
  const bool dated = all([](const History::Step& step) { return !step.time.empty(); });
  std::ranges::sort(steps, {}, [&](const History::Step& step) {
    return std::tuple(numbered && axis == HistoryAxis::commit ? *step.point.example.commit_number : 0,
                      dated ? step.time : "", step.point.ok.front().position);
  });
  return steps;
}

void find_changes(Sqlite& database, double margin, History& history) {
  constexpr size_t kNear = 2;
  std::vector<std::vector<double>> values;
  for (const History::Step& step : history.steps) {
    std::ranges::transform(trials_of(step.point, history.metric), std::back_inserter(values.emplace_back()),
                           &TrialValue::value);
  }
  const auto between = [&](size_t before, size_t after) {
    return differences(environment_of(database, history.steps[before].point),
                       environment_of(database, history.steps[std::min(after, values.size() - 1)].point));
  };
  for (const ChangePoint& point : find_change_points(values, margin)) {
    History::Change change{point, between(point.step - 1, point.step),
                           between(point.step - std::min(point.step, kNear + 1), point.step + kNear)};
    std::erase_if(change.nearby, [&](const Difference& difference) {
      return difference.name == "commit" ||
             std::ranges::count(change.differences, difference.name, &Difference::name) > 0;
    });
    history.changes.push_back(std::move(change));
  }
}

}  // namespace

std::vector<History> histories_of(Sqlite& database, std::vector<ResultRow> results,
                                  const HistoryRequest& request) {
  std::vector<History> histories;
  add_percentiles(database, results, {request.metric.value_or("")});
  for (std::vector<ResultRow>& rows : split_into_lines(std::move(results))) {
    const PointSummary newest = summarize_points({rows.back()}).front();
    std::vector<std::string> metrics =
        request.is_of_all_guarded ? guarded_metrics(newest, true) : followed_metrics(newest);
    if (request.metric) metrics = {*request.metric};
    if (!request.is_of_all_guarded) metrics.resize(1);
    const bool one_commit = std::ranges::all_of(
        rows, [&](const ResultRow& row) { return row.code_commit == rows.front().code_commit; });
    for (const std::string& metric : metrics) {
      History history{.metric = metric,
                      .axis = request.axis.value_or(one_commit ? HistoryAxis::time : HistoryAxis::commit)};
      history.steps =
          steps_of(&metric == &metrics.back() ? std::exchange(rows, {}) : rows, history.axis, metric);
      if (history.steps.empty()) continue;
      // An engine that changed the metric's unit has started it afresh.
      history.unit = history.steps.back().point.figures.at(metric).unit;
      std::erase_if(history.steps, [&](const History::Step& step) {
        return step.point.figures.at(metric).unit != history.unit;
      });
      find_changes(database, request.margin, history);
      histories.push_back(std::move(history));
    }
  }
  return histories;
}

}  // namespace nightbench
