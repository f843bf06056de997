#pragma once

// Pairs each point of one selection with its counterpart, or partner, in another. See docs/comparing.md.

#include <set>
#include <string>
#include <vector>

#include "analysis/summary.h"

namespace nightbench {

struct Matching {
  struct Match {
    size_t base;
    size_t candidate;
  };
  struct Single {  // a point with no partner
    size_t point;
    std::vector<std::string> differs_in;  // settings that differ from the other side's closest point
  };

  std::vector<Match> matches;  // in the candidates' order
  std::vector<Single> single_bases;
  std::vector<Single> single_candidates;
  size_t passed_over = 0;       // matching bases left unused, since a closer base was preferred
  std::set<std::string> apart;  // the settings that the sides were not matched on
};

// Partners agree in every setting that applies to both, except the `ignored` ones, and those that the filters
// have `named` and in which the two sides share no value. "hardware" stands for the hardware class.
Matching match_points(const Points& bases, const Points& candidates, const std::set<std::string>& named,
                      const std::set<std::string>& ignored);

// Returns the setting that a filter's field selects by: "hardware" for machine, "model" for checkpoint.
std::string setting_named_by(const std::string& field);

}  // namespace nightbench
