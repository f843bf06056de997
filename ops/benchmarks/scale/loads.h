#pragma once

// What the orchestrator's benchmarks cannot do with the `nightbench` program alone.

#include <string>

#include "core/result.h"

namespace nightbench {

// Round trips a second between `clients` DEALERs, each with one small message on its way, and a ROUTER that
// only echoes. They are on loopback, under CURVE.
double bare_round_trips(size_t clients, Seconds duration);

struct AgentLoad {
  std::string token;
  Result example;     // every result copies its metrics and provenance
  size_t agents = 0;  // each has one slot, and its jobs take no time
  size_t slow = 0;    // how many of the agents take `slow_job` for each job
  Seconds slow_job = 0;
};
// Prints "ready" once the coordinator has welcomed every agent, and after SIGINT the measurements as JSON.
void simulate_agents(const AgentLoad& load);

// Adds nightly sweeps until the database has `results` results, or `patience` runs out. True if it has them.
bool store_history(const std::string& database, const Result& example, size_t results, Seconds patience);
// Makes a database of one checkpoint, with a sweep of ten trials of each point at each commit.
void store_commits(const std::string& database, const Result& example, size_t commits, size_t points);

// Prints "ready" once it is an agent of the token's coordinator, and sends heartbeats until `stop_file`
// exists.
Seconds slowest_heartbeat(const std::string& token, const Result& example, const std::string& stop_file);

}  // namespace nightbench
