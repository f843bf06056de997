#include "analysis/pooling.h"

#include <array>

#include "analysis/numbering.h"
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

// What grouping needs to know of each result, in a few bytes.
class PoolingKeys {
 public:
  struct Entry {
    uint32_t index;  // among the results
    uint32_t key;    // equal for those that measured the same thing
    uint32_t point;  // equal for the jobs of one point of one sweep on one class of hardware
    bool is_ok, has_failed, has_setup;
  };

  PoolingKeys(const Rows& results, Pooling pooling) {
    for (uint32_t index = 0; const ResultRow& row : results) {
      if (!row.superseded) {
        const uint32_t point = number_in(points_, {number_(row.sweep_id.text), number_(row.point_id.text),
                                                   number_(row.hardware_class.text)});
        entries_.push_back({index, number_in(keys_, key_of(row, pooling)), point, row.is_ok(),
                            !row.is_ok() && !was_called_off(row), row.traits.has_setup});
      }
      ++index;
    }
  }

  std::vector<Entry> entries() && { return std::move(entries_); }

 private:
  using Key = std::array<uint32_t, 7>;

  static uint32_t number_in(std::map<Key, uint32_t>& known, const Key& key) {
    return known.try_emplace(key, static_cast<uint32_t>(known.size())).first->second;
  }

  Key key_of(const ResultRow& row, Pooling pooling) {
    const bool by_all = pooling == Pooling::by_all_that_is_recorded;
    return {number_(row.series_id.empty() ? row.point_id.text : row.series_id.text),
            number_(row.model),
            number_(row.code_commit),
            number_(to_json_text(row.code_dirty)),
            is_of_known_code(row, pooling) ? 0 : number_(row.sweep_id.text),
            by_all ? number_(row.traits.folder.value_or(row.sweep_folder)) : 0,
            by_all ? number_(to_json_text(row.traits.environment)) : 0};
  }

  Numbering number_;
  std::map<Key, uint32_t> keys_, points_;
  std::vector<Entry> entries_;
};

// A sweep that ran across an upgrade has earlier records that say less of the same environment.
Rows with_environments_completed(const Rows& results) {
  const auto point_of = [](const ResultRow& row) {
    return row.sweep_id.text + row.series_id.text + row.machine_id.text;
  };
  std::set<SweepId> with_earlier;
  for (const ResultRow& row : results) {
    if (!row.traits.has_setup) with_earlier.insert(row.sweep_id);
  }
  std::map<std::string, size_t> first_later;
  for (size_t index = 0; const ResultRow& row : results) {
    if (row.traits.has_setup && row.is_ok() && !row.superseded && with_earlier.contains(row.sweep_id))
      first_later.try_emplace(point_of(row), index);
    ++index;
  }
  if (first_later.empty()) return results;
  return {results.size(), [=](size_t index) -> Rows::Item {
            Rows::Item row = results.at(index);
            const auto place = row->traits.has_setup ? std::nullopt : lookup(first_later, point_of(*row));
            const Rows::Item later = place ? results.at(*place) : nullptr;
            if (!later || !std::ranges::includes(later->traits.environment, row->traits.environment))
              return row;
            auto completed = std::make_shared<ResultRow>(*row);
            completed->traits.environment = later->traits.environment;
            return completed;
          }};
}

}  // namespace

bool was_called_off(const ResultRow& row) {
  return row.status == Status::skipped || row.status == Status::cancelled;
}

// A trial that fails early has not said its commit or quantization, and still counts against those of its
// point that ended ok. One that was called off counts with those that failed, if none ended ok.
std::vector<Rows> group_results(const Rows& results, Pooling pooling) {
  using Entry = PoolingKeys::Entry;
  Rows rows = results;
  std::vector<Entry> entries = PoolingKeys(rows, pooling).entries();
  if (pooling == Pooling::by_all_that_is_recorded && std::ranges::any_of(entries, &Entry::has_setup) &&
      !std::ranges::all_of(entries, &Entry::has_setup)) {
    rows = with_environments_completed(results);
    entries = PoolingKeys(rows, pooling).entries();
  }
  std::vector<bool> measured(entries.size());  // by key
  std::map<uint32_t, uint32_t> measured_as;    // a key for each point
  for (const Entry& entry : entries) {
    if (!entry.is_ok) continue;
    measured[entry.key] = true;
    measured_as[entry.point] = entry.key;
  }
  for (const Entry& entry : entries) {
    if (entry.has_failed) measured_as.try_emplace(entry.point, entry.key);
  }
  std::map<uint32_t, size_t> places;
  std::vector<Rows::Indices> members;
  for (const Entry& entry : entries) {
    const uint32_t key =
        measured[entry.key] ? entry.key : lookup(measured_as, entry.point).value_or(entry.key);
    const size_t place = places.emplace(key, members.size()).first->second;
    members.resize(places.size());
    members[place].push_back(entry.index);
  }
  return mapped(members, [&](const Rows::Indices& indices) { return rows.picked(indices); });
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
