#include "analysis/history.h"

#include <algorithm>

#include "analysis/percentiles.h"
#include "analysis/spilling.h"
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
bool has_several_repos_at_once(const Rows& results) {
  std::map<std::string, Value> of_sweep;
  return std::ranges::any_of(results, [&](const ResultRow& row) {
    const auto repo = lookup(row.params, "repo");
    return repo && of_sweep.emplace(row.sweep_id.text, *repo).first->second != *repo;
  });
}

// The repository and folder of a result. One that lacks either takes that of another result of its setting.
class ResultFolders {
 public:
  explicit ResultFolders(const Rows& results) {
    for (const ResultRow& row : results) {
      if (row.traits.folder)
        noted_[lasting_identity(row)][place_of(row)] = {row.traits.repository, row.traits.folder,
                                                        row.sweep_folder};
    }
  }

  std::string of(const ResultRow& row, const std::string& identity) const {
    const auto noted = noted_.find(identity);
    if (!row.is_of_own_code() || row.traits.repository || noted == noted_.end()) return place_of(row);
    const auto rank = [&](const ResultRow& other) {
      return std::tuple(other.traits.folder.has_value(), other.traits.repository.has_value(),
                        other.sweep_folder == row.sweep_folder);
    };
    auto best = std::pair(rank(row), place_of(row));
    ResultRow other;
    for (const auto& [place, parts] : noted->second) {
      std::tie(other.traits.repository, other.traits.folder, other.sweep_folder) = parts;
      if (may_share_folder(row, other) && rank(other) > best.first) best = {rank(other), place};
    }
    return best.second;
  }

 private:
  static std::string place_of(const ResultRow& row) {
    return row.traits.repository.value_or("") + row.traits.folder.value_or("");
  }

  using Parts = std::tuple<std::optional<std::string>, std::optional<std::string>, std::string>;
  std::map<std::string, std::map<std::string, Parts>> noted_;  // by identity and place
};

// Sets the history's `steps` and `unit`.
void find_steps(const Rows& rows, History& history) {
  std::map<std::string, Rows::Indices> parts;
  for (uint32_t index = 0; const ResultRow& row : rows) {
    // One file may hold runs of several days.
    const std::string when = row.is_import() ? row.started_at : "";
    if (row.metrics.contains(history.metric))
      parts[history.axis == HistoryAxis::time ? row.sweep_id.text + when : ""].push_back(index);
    ++index;
  }
  if (parts.empty()) return;
  PointSpill spill;
  const Points points = concatenated(
      mapped(parts, [&](const auto& part) { return spill.summarize(rows.picked(part.second)); }));
  struct Moment {
    uint32_t point;
    std::optional<int64_t> commit_number;
    std::string time;
    int64_t position;
    std::string unit;
  };
  std::vector<Moment> moments;
  for (const PointSummary& point : points) {
    moments.push_back({static_cast<uint32_t>(moments.size()), point.example.commit_number,
                       point.example.started_at, point.ok.front()->position,
                       point.figures.at(history.metric).unit});
    for (const ResultRow& row : point.ok) moments.back().time = std::min(moments.back().time, row.started_at);
  }
  const bool numbered =
      std::ranges::all_of(moments, [](const Moment& one) { return one.commit_number.has_value(); });
  const bool dated = std::ranges::all_of(moments, [](const Moment& one) { return !one.time.empty(); });
  std::ranges::sort(moments, {}, [&](const Moment& one) {
    return std::tuple(numbered && history.axis == HistoryAxis::commit ? *one.commit_number : 0,
                      dated ? std::string_view(one.time) : std::string_view(), one.position);
  });
  // An engine that changed the metric's unit has started it afresh.
  history.unit = moments.back().unit;
  std::erase_if(moments, [&](const Moment& one) { return one.unit != history.unit; });
  history.steps = LazyList<History::Step>::made_by(
      moments.size(),
      [points = points.picked(mapped(moments, &Moment::point)), times = mapped(moments, &Moment::time)](
          size_t index) { return History::Step{*points.at(index), times[index]}; });
}

void find_changes(Sqlite& database, double margin, History& history) {
  constexpr size_t kNear = 2;
  std::vector<std::vector<double>> values;
  for (const History::Step& step : history.steps) {
    std::ranges::transform(trials_of(step.point, history.metric), std::back_inserter(values.emplace_back()),
                           &TrialValue::value);
  }
  const auto between = [&](size_t before, size_t after) {
    return differences(environment_of(database, history.steps.at(before)->point),
                       environment_of(database, history.steps.at(std::min(after, values.size() - 1))->point));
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

// Results belong together if they have one series, under whatever model name, or one lasting identity.
std::vector<Rows> history_lines(const Rows& results) {
  std::vector<Rows::Indices> lines;
  std::map<std::string, size_t> known;
  const bool by_repo = has_several_repos_at_once(results);
  const ResultFolders folders(results);
  for (uint32_t index = 0; index < results.size(); ++index) {
    const Rows::Item row = results.at(index);
    if (row->superseded || !row->is_ok()) continue;
    const std::string setting = lasting_identity(*row);
    const std::string repo = (by_repo ? spelled(row->params, "repo") : "") + folders.of(*row, setting);
    const std::string series = row->series_id.text + repo;
    const std::string identity = setting + repo;
    const size_t line = known.contains(series)     ? known.at(series)
                        : known.contains(identity) ? known.at(identity)
                                                   : lines.size();
    known.emplace(identity, line);
    if (!row->series_id.empty()) known.emplace(series, line);
    lines.resize(std::max(lines.size(), line + 1));
    lines[line].push_back(index);
  }
  return mapped(lines, [&](const Rows::Indices& line) { return results.picked(line); });
}

std::vector<History> histories_of_line(Sqlite& database, const Rows& rows, const HistoryRequest& request) {
  const Rows line = at_hand(rows);
  const PointSummary newest = pool_results(line.part(line.size() - 1, 1));
  std::vector<std::string> metrics =
      request.is_of_all_guarded ? guarded_metrics(newest, true) : followed_metrics(newest);
  if (request.metric) metrics = {*request.metric};
  if (!request.is_of_all_guarded) metrics.resize(1);
  const bool one_commit = std::ranges::all_of(
      line, [&](const ResultRow& row) { return row.code_commit == newest.example.code_commit; });
  std::vector<History> histories;
  for (const std::string& metric : metrics) {
    History history{.metric = metric,
                    .axis = request.axis.value_or(one_commit ? HistoryAxis::time : HistoryAxis::commit)};
    find_steps(line, history);
    if (history.steps.empty()) continue;
    find_changes(database, request.margin, history);
    histories.push_back(std::move(history));
  }
  return histories;
}

std::vector<History> histories_of(Sqlite& database, std::vector<ResultRow> results,
                                  const HistoryRequest& request) {
  std::vector<History> histories;
  add_percentiles(database, results, {request.metric.value_or("")});
  for (const Rows& line : history_lines(std::move(results)))
    std::ranges::move(histories_of_line(database, line, request), std::back_inserter(histories));
  return histories;
}

}  // namespace nightbench
