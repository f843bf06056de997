#pragma once

#include <vector>

namespace nightbench {

// One-sided p-values that can be small enough to survive a correction for multiple comparisons, from as few
// as 6 values a side. See docs/comparing.md.
//
// Outliers are dropped first, by a limit computed from both sides together. The rest get a rank test. A rank
// test's p-value has a floor for a given sample size; at that floor, a t-test may give a smaller one.

// Unpaired. The null hypothesis is that the candidate lies no more than `bound` above the base.
double strict_p_above(const std::vector<double>& base, std::vector<double> candidate, double bound);
// Paired. The null hypothesis is that the differences are no more than `bound`.
double strict_p_above(std::vector<double> differences, double bound);

}  // namespace nightbench
