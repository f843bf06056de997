#pragma once

#include "web/visit.h"

namespace nightbench {

// The fleet's counters, in Prometheus's text format 0.0.4.
std::string prometheus_text(const Visit& visit);

}  // namespace nightbench
