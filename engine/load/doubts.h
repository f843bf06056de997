#pragma once

// What makes a run of load something else than what was asked for.

#include <map>
#include <optional>
#include <string>

#include "engine/load/generator.h"
#include "engine/load/prompts.h"

namespace nightbench {

// Why the load generator was itself part of what a run measured, if it was. If the server is on this machine,
// `busy_share` is how much of its `cpus` was in use meanwhile.
std::optional<std::string> why_client_bound(const LoadRun& run, std::optional<double> busy_share, int cpus);

// The flags `cached` and `stopped_early`, each with its evidence. Throws an input error
// if the server's counts show that the prompts were over 5% off their length, or that it cut a file's text
// short.
std::map<Flag, std::string> check_work_done(const LoadRun& run, const Prompts& prompts);

}  // namespace nightbench
