#pragma once

// One request of the dashboard, and what it asks of the database. A page and its JSON route ask the same.

#include <optional>
#include <set>
#include <span>

#include "analysis/audit.h"
#include "analysis/brief.h"
#include "analysis/history.h"
#include "storage/catalogue.h"
#include "views/agent_tables.h"
#include "web/address.h"

namespace nightbench {

// What a report holds.
struct ReportScope {
  std::string filter;
  std::vector<SweepId> sweeps;
  std::optional<std::set<std::string>> checkpoints;  // nothing is all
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
  std::vector<AgentView> agents;  // those that are here first
  std::map<AgentId, std::vector<RunningJob>> jobs;
  std::vector<SweepProgress> queue;  // the unfinished sweeps
};

struct Histories {
  std::vector<History> list;
  bool whole = true;  // else of the newest results only
};

// Thrown where the address names nothing.
struct NotFound : Error {
  explicit NotFound(const std::string& message) : Error(Fault::input, message) {}
};

// The database has a transaction open meanwhile.
struct Visit {
  const DatabasePath& path;
  Sqlite& database;
  JobFinder& job_finder;
  Address address;
  const ReportScope* report = nullptr;
  std::string subject{};  // the id at the end of the path

  std::string filter() const;
  Paging paging(size_t total, size_t usual_size) const;

  std::vector<SweepId> sweeps() const;
  SweepEntry sweep(const std::string& reference) const;
  Brief brief(const SweepId& sweep) const;
  // A page of them. `before` in the address says where it starts.
  Slice results() const;
  StoredResult result() const;
  Histories histories() const;
  std::vector<CheckpointEntry> checkpoints() const;
  // Throws an input error past kMostResultsAtOnce.
  Audit audit() const;
  FleetState fleet() const;
  // Of the 24 hours up to the newest, oldest first.
  std::vector<JobSpan> last_night() const;
};

}  // namespace nightbench
