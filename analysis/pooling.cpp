#include "analysis/pooling.h"

#include "base/json.h"

namespace nightbench {
namespace {

// Code with no commit, or a dirty one, may have changed between two sweeps with nothing to show it. So may
// the user's own, where there is no telling which folder it ran in.
bool is_of_known_code(const ResultRow& row, Pooling pooling) {
  if (pooling == Pooling::by_all_that_is_recorded && row.is_of_own_code() && !row.traits.folder &&
      row.sweep_folder.empty())
    return false;
  return row.code_dirty == false && !row.code_commit.empty() &&
         (!row.is_import() || !row.hardware_class.empty());
}

std::vector<std::string> pooling_key(const ResultRow& row, Pooling pooling) {
  const std::string series = row.series_id.text;
  std::vector<std::string> key = {series.empty() ? row.point_id.text : series, row.model, row.code_commit,
                                  to_json_text(row.code_dirty),
                                  is_of_known_code(row, pooling) ? "" : row.sweep_id.text};
  if (pooling == Pooling::by_all_that_is_recorded)
    key.insert(key.end(),
               {row.traits.folder.value_or(row.sweep_folder), to_json_text(row.traits.environment)});
  return key;
}

// A sweep that ran across an upgrade has earlier records that say less of the same environment.
void complete_environments(std::vector<ResultRow>& results) {
  const auto point_of = [](const ResultRow& row) {
    return row.sweep_id.text + row.series_id.text + row.machine_id.text;
  };
  const auto has_setup = [](const ResultRow& row) { return row.traits.has_setup; };
  if (std::ranges::all_of(results, has_setup) || std::ranges::none_of(results, has_setup)) return;
  std::map<std::string, const Traits*> first_later;
  for (const ResultRow& row : results) {
    if (has_setup(row) && row.is_ok()) first_later.try_emplace(point_of(row), &row.traits);
  }
  for (ResultRow& row : results) {
    const auto later = first_later.find(point_of(row));
    if (!has_setup(row) && later != first_later.end() &&
        std::ranges::includes(later->second->environment, row.traits.environment))
      row.traits.environment = later->second->environment;
  }
}

}  // namespace

bool was_called_off(const ResultRow& row) {
  return row.status == Status::skipped || row.status == Status::cancelled;
}

// A trial that fails early has not said its commit or quantization, and still counts against those of its
// point that ended ok. One that was called off counts with those that failed, if none ended ok.
std::vector<std::vector<ResultRow>> group_results(std::vector<ResultRow> results, Pooling pooling) {
  using Key = std::vector<std::string>;
  const auto point_of = [](const ResultRow& row) {
    return Key{row.sweep_id.text, row.point_id.text, row.hardware_class.text};
  };
  std::erase_if(results, [](const ResultRow& row) { return row.superseded; });
  if (pooling == Pooling::by_all_that_is_recorded) complete_environments(results);
  std::set<Key> measured;
  std::map<Key, Key> measured_as;
  for (const ResultRow& row : results) {
    if (row.is_ok()) measured_as[point_of(row)] = *measured.insert(pooling_key(row, pooling)).first;
  }
  for (const ResultRow& row : results) {
    if (!row.is_ok() && !was_called_off(row))
      measured_as.try_emplace(point_of(row), pooling_key(row, pooling));
  }
  std::map<Key, size_t> places;
  std::vector<std::vector<ResultRow>> groups;
  for (ResultRow& row : results) {
    Key key = pooling_key(row, pooling);
    if (!measured.contains(key) && measured_as.contains(point_of(row))) key = measured_as.at(point_of(row));
    const size_t place = places.emplace(std::move(key), groups.size()).first->second;
    groups.resize(places.size());
    groups[place].push_back(std::move(row));
  }
  return groups;
}

bool may_share_folder(const ResultRow& a, const ResultRow& b) {
  if (a.traits.repository && b.traits.repository && a.traits.repository != b.traits.repository) return false;
  if (a.traits.folder.has_value() == b.traits.folder.has_value()) return a.traits.folder == b.traits.folder;
  const ResultRow& noted = a.traits.folder ? a : b;
  const std::string& earlier = (a.traits.folder ? b : a).sweep_folder;
  return earlier.empty() || earlier == noted.sweep_folder || noted.traits.folder == "." ||
         earlier.ends_with("/" + noted.traits.folder.value_or(""));
}

}  // namespace nightbench
