#pragma once

#include <vector>

namespace nightbench {

// One-sided p-values that can be small enough to stand among many questions, from as few as 6 values a side.
// See docs/comparing.md.
//
// Stragglers are left out first, by a rule that does not look at which side they are on. The rest get a rank
// test. Ranks can be only so far apart, so where they are, a t-test may give a smaller p.

// Against "the candidate lies no more than `bound` above the base".
double strict_p_above(const std::vector<double>& base, std::vector<double> candidate, double bound);
// Against "the pairs' differences are no more than `bound`".
double strict_p_above(std::vector<double> differences, double bound);

}  // namespace nightbench
