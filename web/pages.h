#pragma once

// The dashboard's pages. Each throws an input error for a mistake in its address.

#include "web/html.h"
#include "web/visit.h"

namespace nightbench {

struct Page {
  std::string title;
  Html body;
  bool live = false;  // whether the browser should keep refreshing each live_part()
};

Page sweeps_page(const Visit& visit);
Page sweep_page(const Visit& visit);
Page fleet_page(const Visit& visit);
Page history_page(const Visit& visit);
Page checkpoints_page(const Visit& visit);
Page checkpoint_page(const Visit& visit);
Page result_page(const Visit& visit);
Page explore_page(const Visit& visit);
Page compare_page(const Visit& visit);

// The charts and the table of a brief's points (analysis/brief.h), for a sweep's page and /explore.
// With `has_serving_charts`, the page shows those of web/serving_charts.h elsewhere.
Html point_sections(const Visit& visit, const Brief& brief, bool has_serving_charts = false);
// What each machine did, and when.
Html timeline(const std::vector<JobSpan>& spans);

}  // namespace nightbench
