// The plan of a search, whose grid is too large to expand.

#include "base/json.h"
#include "base/random.h"
#include "sweeps/plan.h"

namespace nightbench {
namespace {

constexpr size_t kSurveyed = 20'000;
constexpr size_t kListedPoints = 256;

}  // namespace

std::vector<const Axis*> Plan::axes() const {
  std::vector<const Axis*> all;
  for (const std::vector<Axis>* some : {&sweep_.axes, &sweep_.forced}) {
    for (const Axis& axis : *some) all.push_back(&axis);
  }
  return all;
}

// Finds the mistakes, the models and the commits of a seeded sample, which is the whole grid if that is
// small.
void Plan::survey() {
  const Goal& goal = sweep_.goal.value();
  std::set<std::string> cells;
  std::string last_reason;
  for (size_t position = 0; position < std::min(combinations_, kSurveyed); ++position) {
    const uint64_t combination = shuffled(position, combinations_, 0);
    const Expansion expansion = expand(combination);
    if (expansion.dropped_by) {
      last_reason = *expansion.dropped_by;
      continue;
    }
    const Params canonical = canonical_params(expansion.params);
    const Params complete = with_defaults(canonical);
    check_point(expansion, canonical, complete);
    note_needs(complete, needs_of(complete));
    surveyed_ids_ += seed_from(point_id(canonical).text);
    const auto& mapping = expansion.models_by_engine;
    cells.insert(to_json_text(
        goal.cell_of(complete, mapping.empty() ? std::nullopt : std::optional(to_json_text(mapping)))));
    if (size() < kListedPoints) admit(combination);
  }
  if (points_.empty())
    throw input_error("{}: no point is left: {} dropped the last of the {} that were tried", sweep_.file,
                      last_reason, std::min(combinations_, kSurveyed));
  if (const auto jobs = sweep_.search.value().jobs; jobs && *jobs < cells.size() * kLeastSearchJobs)
    throw error_at(goal.place, "per has {} values, so the search needs a budget of at least {} jobs",
                   cells.size(), cells.size() * kLeastSearchJobs);
}

bool Plan::allows(uint64_t combination, const SweepSlot& sweep_slot) const try {
  const Hardware& hardware = sweep_slot.slot.hardware;
  const Expansion expansion = expand(combination);
  if (expansion.dropped_by || !suits(expansion, hardware)) return false;
  const Params complete = with_defaults(canonical_params(expansion.params));
  const auto device = choice<Device>(complete, "device");
  if (find_conflict(complete) ||
      (device == Device::automatic ? !sweep_slot.slot.best : device != hardware.device) ||
      gpu_count_of(complete) > sweep_slot.gpus ||
      (nightbench::runs_user_code(complete) && !sweep_slot.allows_commands))
    return false;
  // What the survey has not met has not been pinned.
  const PointNeeds needs = needs_of(complete);
  const auto revisions = revisions_.find(spelled(complete, "repo"));
  return (!needs.model_files || !complete.contains("model") ||
          models_.contains(spelled(complete, "model"))) &&
         (!needs.workload || workloads_.contains(*needs.workload)) &&
         (!complete.contains("repo") ||
          (revisions != revisions_.end() && revisions->second.contains(revision_of(complete))));
} catch (const Error&) {
  return false;
}

uint32_t Plan::admit(uint64_t combination) {
  const Expansion expansion = expand(combination % combinations_);
  if (expansion.dropped_by) throw input_error("its combination {} is excluded", combination);
  if (const auto known = find(point_id(canonical_params(expansion.params))))
    return static_cast<uint32_t>(*known);
  Numbering unused;
  add(combination, expansion, unused);
  // Each point is a group of its own.
  group_members_.push_back(static_cast<uint32_t>(pairs_++));
  group_starts_.resize(pairs_);
  group_starts_.push_back(static_cast<uint32_t>(pairs_));
  return group_members_.back();
}

}  // namespace nightbench
