#pragma once

// Jobs that have left their queue.

#include <functional>
#include <vector>

#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

void save_job(Sqlite& database, const JobRecord& job);
void for_each_job(Sqlite& database, const SweepId& sweep, const std::function<void(const JobRecord&)>& visit);
// Of a batch, only one: its slot runs one job at a time, and the coordinator does not know which.
std::vector<JobRecord> leased_jobs(Sqlite& database, const SweepId& sweep);

// A job that has its result, and that no other job has been made to replace.
struct EndedJob {
  JobRecord job;
  ResultId result;
  Status status = Status::ok;
  std::set<Flag> flags;
  bool reported = false;  // the result is an agent's, and not one that the coordinator wrote in its place
};

std::optional<EndedJob> find_ended_job(Sqlite& database, const JobId& job);
// Lists the sweep's ended jobs, ordered by trial.
std::vector<EndedJob> ended_jobs(Sqlite& database, const SweepId& sweep);
// The same, in the order in which their results were stored.
std::vector<EndedJob> ended_jobs_as_stored(Sqlite& database, const SweepId& sweep);

void insert_scoring(Sqlite& database, const Scoring& scoring);
std::vector<Scoring> scorings_of(Sqlite& database, const SweepId& sweep);  // oldest first
std::optional<Scoring> find_scoring(Sqlite& database, const JobId& job);
// The first reference that any sweep made of this subject.
std::optional<Scoring> find_reference(Sqlite& database, const std::string& subject);

}  // namespace nightbench
