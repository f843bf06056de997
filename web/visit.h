#pragma once

// One request to the dashboard, and its database queries, which a page and its JSON route share.

#include <optional>
#include <set>
#include <span>

#include "analysis/audit.h"
#include "analysis/brief.h"
#include "analysis/compare.h"
#include "analysis/history.h"
#include "analysis/regressions.h"
#include "storage/catalogue.h"
#include "views/agent_tables.h"
#include "web/address.h"

namespace nightbench {

// What a static HTML report includes.
struct ReportScope {
  std::string filter;
  std::vector<SweepId> sweeps;
  std::optional<std::set<std::string>> checkpoints;  // all of them if unset
};

// The part of a list that `page` in the address names.
struct Paging {
  size_t first = 0;
  size_t end = 0;
  size_t total = 0;
  std::optional<Address> previous;
  std::optional<Address> next;

  template <class Item>
  std::vector<Item> of(const std::vector<Item>& items) const {
    const auto part = std::span(items).subspan(first, end - first);
    return {part.begin(), part.end()};
  }
};

struct FleetState {
  bool coordinator_up = false;
  std::vector<AgentView> agents;  // connected agents first
  std::map<AgentId, std::vector<RunningJob>> jobs;
  std::vector<SweepProgress> queue;  // the unfinished sweeps
};

struct Histories {
  std::vector<History> list;
  bool whole = true;  // if false, the histories cover only the newest results
};

// The front page refreshes itself while sweeps run, and reading every history each time would disturb them.
struct KeptRegressions {
  std::vector<OpenRegression> list{};
  size_t results = 0;  // in the database when the list was made
  std::vector<SweepId> unfinished{};
  Seconds made_at = 0;
};

// Thrown where the address names nothing.
struct NotFound : Error {
  explicit NotFound(const std::string& message) : Error(Fault::input, message) {}
};

// The database must have a transaction open for as long as the Visit is used.
struct Visit {
  const DatabasePath& path;
  Sqlite& database;
  JobFinder& job_finder;
  Address address;
  const ReportScope* report = nullptr;  // set while a static report is written
  std::string subject{};                // the id at the end of the path
  KeptRegressions* kept_regressions = nullptr;

  std::string filter() const;
  Paging paging(size_t total, size_t usual_size) const;

  std::vector<SweepId> sweeps() const;
  SweepEntry sweep(const std::string& reference) const;
  Brief brief(const SweepId& sweep) const;
  // Returns one page of the matching results, starting where `before` in the address says.
  Slice results() const;
  StoredResult result() const;
  Histories histories(bool is_of_all_guarded = false) const;
  std::vector<OpenRegression> regressions() const;
  // Of `base` and `candidate` in the address. Throws an input error past kMostResultsAtOnce on a side.
  Comparison comparison() const;
  std::vector<CheckpointEntry> checkpoints() const;
  // Throws an input error past kMostResultsAtOnce.
  Audit audit() const;
  FleetState fleet() const;
  // Returns the jobs of the 24 hours up to the newest job, oldest first.
  std::vector<JobSpan> last_night() const;
};

}  // namespace nightbench
