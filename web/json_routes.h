#pragma once

// The dashboard's JSON API. A row is what the matching command prints as JSON. See docs/dashboard.md.

#include "web/visit.h"

namespace nightbench {

std::string sweeps_json(const Visit& visit);
std::string sweep_json(const Visit& visit);
std::string points_json(const Visit& visit);
std::string results_json(const Visit& visit);
std::string result_json(const Visit& visit);
std::string history_json(const Visit& visit);
std::string checkpoints_json(const Visit& visit);
std::string checkpoint_json(const Visit& visit);
std::string compare_json(const Visit& visit);
std::string fleet_json(const Visit& visit);
std::string timeline_json(const Visit& visit);

std::string error_json(const std::string& message);

}  // namespace nightbench
