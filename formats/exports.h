#pragma once

// The layouts that `nightbench export` writes. See docs/exports.md.

#include <string>
#include <vector>

#include "base/lazy_list.h"
#include "core/result.h"

namespace nightbench {

// A layout for other tools has room for one trial of each point. Each function gets that trial, which ended
// ok, and throws an input error if the points do not fit the layout.
std::string steps_json(const LazyList<Result>& points);
std::string steps_ms_json(const LazyList<Result>& points);
std::string optimum_benchmark_json(const LazyList<Result>& points);
std::string policy_json(const LazyList<Result>& points);  // see docs/engines.md#adaptive-compute

// Returns what tells results apart: parameters, hardware_class, checkpoint, code, folder and environment.
Params circumstances(const Result& result);
// Returns the names of the circumstances that differ between the results.
std::vector<std::string> differing_circumstances(const LazyList<Result>& results);

// Throws an input error, naming the layout, if the result has no measured sample of the metric.
const Samples& needed_samples(const Result& result, const std::string& metric, const char* layout);
}  // namespace nightbench
