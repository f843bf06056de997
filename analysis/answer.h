#pragma once

// What a sweep's results say of its goal, or of its gate. See docs/goals.md.

#include "analysis/summary.h"
#include "core/progress.h"
#include "sweeps/gate_tally.h"

namespace nightbench {

// For one hardware class and one value of the goal's `per`. The numbers are positions in `points`.
struct Answer {
  Params per;
  std::vector<PointSummary> points;  // each with all its trials
  std::optional<size_t> choice{};    // none if no point meets the limits
  // The trials behind the choice's figures: only the fresh ones if it is confirmed, and otherwise all.
  PointSummary evidence{};
  bool is_confirmed = false;
  std::vector<size_t> ties{};  // that meet the limits, and cannot be told from the choice; the best first
  std::optional<size_t> unlimited{};   // the best of all, if it is ahead of the choice and breaks a limit
  std::optional<size_t> unreliable{};  // the best that is ahead of it, but often fails or was refuted
  std::vector<size_t> nearest{};       // to the limits, if there is no choice
};

// The rows must have the percentiles that the goal names.
std::vector<Answer> answers_to(const Goal& goal, std::vector<ResultRow> rows);
// The limits that the point's figures break, or that it has no figure for.
std::vector<Limit> limits_broken_by(const Goal& goal, const PointSummary& point);

struct SweepAnswer {
  Submission submission;
  SweepDefinition definition;
  bool is_finished = false;
  std::vector<Answer> answers{};  // if it has a goal
  std::vector<GateRow> gate{};    // if it has a gate, as is the next
  std::shared_ptr<const Plan> plan{};

  bool gate_fails() const;
};

// What `run` exits with, and hooks are told. A search is meant to run into points that fail.
inline bool has_succeeded(const SweepProgress& sweep, bool is_search, bool gate_fails) {
  return (is_search ? sweep.count(Status::ok) > 0 : sweep.succeeded()) && !gate_fails;
}

// Nothing for an import, or a sweep that has neither a goal nor a gate.
std::optional<SweepAnswer> answer_of(Sqlite& database, const SweepId& sweep);

}  // namespace nightbench
