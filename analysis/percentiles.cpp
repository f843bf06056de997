#include "analysis/percentiles.h"

namespace nightbench {

void add_percentiles(Sqlite& database, std::span<ResultRow> rows, const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    const auto percentile = Percentile::parse(name);
    for (ResultRow& row : percentile ? rows : std::span<ResultRow>()) {
      if (row.metrics.contains(name)) continue;
      if (const auto figure = stored_percentile(database, row, *percentile))
        row.metrics.emplace(name, *figure);
    }
  }
}

}  // namespace nightbench
