#pragma once

// Keeps any number of results and points out of memory.

#include "analysis/summary.h"

namespace nightbench {

template <class T>
class SpilledList;

class RowSpill {
 public:
  RowSpill();
  void add(const ResultRow& row);
  size_t size() const;
  Rows rows() const;

 private:
  std::shared_ptr<SpilledList<ResultRow>> rows_;
};

// The lists that it returns share its file, and may outlive it.
class PointSpill {
 public:
  PointSpill();
  // Like summarize_points().
  Points summarize(const Rows& results, Pooling pooling = Pooling::by_all_that_is_recorded);

 private:
  std::shared_ptr<SpilledList<PointSummary>> points_;
};

}  // namespace nightbench
