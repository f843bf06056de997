#include "analysis/spilling.h"

#include "base/packing.h"

namespace nightbench {
namespace {

template <class Own, class T>
concept MaybeConst = std::is_same_v<std::remove_const_t<Own>, T>;

}  // namespace

// For base/packing.h. Each binds all members, so that none can be added to its struct and be forgotten here.
// They are found by their argument's namespace, and so cannot be in an unnamed one.
static auto members_of(MaybeConst<MetricMedian> auto& metric) {
  auto& [unit, middle, has_too_few_samples] = metric;
  return std::tie(unit, middle, has_too_few_samples);
}

static auto members_of(MaybeConst<ResultRow> auto& row) {
#define NIGHTBENCH_ROW_MEMBERS                                                                              \
  id, sweep_id, sweep_name, point, series, job, trial, pair, supersedes, reproduces, status, error, flags,  \
      engine, model, device, precision, checkpoint, commit, dirty, commit_number, machine_id, machine_name, \
      hardware_class_id, hardware_json, output, record, source, source_format, source_file, source_sha256,  \
      measurement, started_at, finished_at, adaptive, params, hardware, position, metrics, superseded,      \
      retraction, tags, notes, traits, sweep_folder
  auto& [NIGHTBENCH_ROW_MEMBERS] = row;
  return std::tie(NIGHTBENCH_ROW_MEMBERS);
#undef NIGHTBENCH_ROW_MEMBERS
}

static auto members_of(MaybeConst<Figure> auto& figure) {
  auto& [unit, trials, middle, interval, better, with_discarded, has_too_few_samples] = figure;
  return std::tie(unit, trials, middle, interval, better, with_discarded, has_too_few_samples);
}

// Without `ok`, whose results are spilled already.
static auto members_of(MaybeConst<PointSummary> auto& point) {
  auto& [example, typical, statuses, flags, error, figures, ok, adaptive, discarded, quality] = point;
  return std::tie(example, typical, statuses, flags, error, figures, adaptive, discarded, quality);
}

RowSpill::RowSpill() : rows_(std::make_shared<SpilledList<ResultRow>>()) {}
void RowSpill::add(const ResultRow& row) { rows_->add(row); }
size_t RowSpill::size() const { return rows_->size(); }
Rows RowSpill::rows() const { return rows_->list(); }

PointSpill::PointSpill() : points_(std::make_shared<SpilledList<PointSummary>>()) {}

Points PointSpill::summarize(const Rows& results, Pooling pooling) {
  const size_t first = points_->size();
  std::vector<Rows> trials = group_results(results, pooling);
  for (Rows& group : trials) {
    PointSummary point = pool_results(group);
    points_->add(point);
    group = std::move(point.ok);
  }
  const size_t count = trials.size();
  const Points points(count, [first, load = points_->loader(), trials = std::move(trials)](size_t index) {
    auto point = load(first + index);
    point->ok = trials[index];
    return point;
  });
  return points.picked(parameter_order(points));
}

}  // namespace nightbench
