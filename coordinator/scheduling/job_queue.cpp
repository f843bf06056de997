#include "coordinator/scheduling/job_queue.h"

#include "base/random.h"

namespace nightbench {
namespace {

constexpr const char* kNobody = "(no machine)";
constexpr std::string_view kAbsentMachine = "(machine ";

}  // namespace

JobQueue::JobQueue(std::shared_ptr<const Plan> plan, uint64_t seed, Seconds wait, Seconds start)
    : plan_(std::move(plan)),
      points_(plan_->size()),
      trials_(plan_->definition().search ? 1 : plan_->definition().trials),
      seed_(seed),
      wait_(wait),
      start_(start),
      absent_machines_(plan_->definition().run_on.machines) {
  grow();
  rebuild_stand_ins();
}

void JobQueue::grow() {
  for (size_t group = group_lanes_.size(); group < plan_->groups(); ++group) {
    LaneNeeds needs;
    for (const uint32_t point : plan_->group(group)) {
      needs = {needs.best_device || plan_->device(point) == Device::automatic,
               needs.commands || plan_->runs_user_code(point), std::max(needs.gpus, plan_->gpu_count(point))};
    }
    if (std::ranges::count(lane_needs_, needs) == 0) lane_needs_.push_back(needs);
    group_lanes_.push_back(static_cast<uint8_t>(std::ranges::find(lane_needs_, needs) - lane_needs_.begin()));
  }
  for (auto& entry : queues_) entry.second.lanes.resize(lane_needs_.size());
}

JobQueue::Queue& JobQueue::queue_named(const std::string& name) {
  Queue& queue = queues_[name];
  queue.taken_trials.resize(points_);
  queue.lanes.resize(lane_needs_.size());
  return queue;
}

bool JobQueue::serves(const SweepSlot& sweep_slot, size_t lane) const {
  const LaneNeeds& needs = lane_needs_.at(lane);
  return (!needs.best_device || sweep_slot.slot.best) && (!needs.commands || sweep_slot.allows_commands) &&
         needs.gpus <= sweep_slot.gpus;
}

// False if it was already.
bool JobQueue::set_taken(Queue& queue, const JobKey& job) const {
  queue.taken.resize(std::max(queue.taken.size(), static_cast<size_t>(job.trial) * points_));
  const bool is_new = !queue.taken[bit_of(job)];
  queue.taken[bit_of(job)] = true;
  return is_new;
}

bool JobQueue::claim(const JobKey& job) {
  return sealed_ && !plan_->definition().search && set_taken(queue_named(job.queue), job);
}

void JobQueue::mark_taken(const JobKey& job) {
  Queue& queue = queue_named(job.queue);
  set_taken(queue, job);
  ++queue.taken_trials[job.point];
  ++taken_;
  if (Lane& lane = queue.lanes.at(lane_of(job.point)); lane.left > 0 && queue.suits[job.point]) --lane.left;
}

void JobQueue::open_lane(Queue& queue, size_t lane) {
  Lane& opened = queue.lanes.at(lane) = {.open = true};
  const size_t dealt = !plan_->definition().search ? points_ : queue.hardware ? 0 : 1;
  for (uint32_t point = 0; point < dealt && !sealed_; ++point) {
    if (!queue.suits[point] || lane_of(point) != lane) continue;
    opened.left += trials_ - queue.taken_trials[point];
    opened.example = point;
  }
}

bool JobQueue::join(const SweepSlot& sweep_slot, Seconds now) {
  Queue& queue = queue_named(sweep_slot.hardware_class.text);
  if (!queue.hardware) {
    queue.hardware = sweep_slot.slot.hardware;
    for (size_t point = 0; point < points_; ++point)
      queue.suits.push_back(plan_->suits(point, sweep_slot.slot.hardware));
  }
  // The first slot of a class gives the sweep that class, even if it opens no lane.
  bool changed = absent_machines_.erase(sweep_slot.machine_name) > 0 || queue.most_gpus == 0;
  queue.most_gpus = std::max(queue.most_gpus, sweep_slot.gpus);
  for (size_t index = 0; index < lane_needs_.size(); ++index) {
    if (!serves(sweep_slot, index)) continue;
    Lane& lane = queue.lanes.at(index);
    if (!lane.open) {
      open_lane(queue, index);
      changed = true;
    }
    lane.attended_at = std::max(lane.attended_at, now);
  }
  if (changed) rebuild_stand_ins();
  return changed;
}

void JobQueue::rebuild_stand_ins() {
  std::vector<bool> unclaimed(points_, true);
  for (auto& [name, queue] : queues_) {
    if (is_stand_in(name)) queue.lanes.assign(lane_needs_.size(), {});
    for (size_t point = 0; queue.hardware && point < points_; ++point) {
      if (queue.suits[point] && queue.lanes.at(lane_of(point)).open) unclaimed[point] = false;
    }
  }
  if (plan_->definition().search) unclaimed[0] = std::ranges::count(unclaimed, false) == 0;
  const auto stand_in = [&](const std::string& name, const std::vector<bool>& points) {
    Queue& queue = queue_named(name);
    queue.suits = points;
    for (size_t lane = 0; lane < lane_needs_.size(); ++lane) open_lane(queue, lane);
  };
  // An absent machine might have taken any point, so its queue covers the unclaimed ones too.
  for (const std::string& machine : absent_machines_)
    stand_in(fmt::format("{}{})", kAbsentMachine, machine), std::vector<bool>(points_, true));
  if (absent_machines_.empty()) stand_in(kNobody, unclaimed);
}

// The lane's next group that has jobs left. The lane must have some.
JobQueue::Group JobQueue::peek(const std::string& name, size_t lane) {
  Queue& queue = queues_.at(name);
  const size_t groups = plan_->definition().search ? 1 : plan_->groups();
  for (uint64_t& position = queue.lanes.at(lane).position;; ++position) {
    const uint64_t round = position / groups;
    const uint64_t round_seed = Random::mix(seed_ + round);
    const size_t index = shuffled(position % groups, groups, round_seed);
    if (group_lanes_[index] != lane) continue;
    const std::span<const uint32_t> points = plan_->group(index);
    Group group{{}, true};
    for (size_t place = 0; place < points.size(); ++place) {
      const JobKey job{name, points[shuffled(place, points.size(), round_seed + index + 1)],
                       static_cast<int>(round) + 1};
      if (!queue.suits[job.point]) continue;
      if (bit_of(job) < queue.taken.size() && queue.taken[bit_of(job)]) {
        group.whole = false;
      } else {
        group.jobs.push_back(job);
      }
    }
    if (!group.jobs.empty()) return group;
  }
}

void JobQueue::remove(const Group& group) {
  for (const JobKey& job : group.jobs) mark_taken(job);
}

JobQueue::Group JobQueue::take(const SweepSlot& sweep_slot,
                               const std::function<bool(const Group&)>& welcome) {
  const std::string& name = sweep_slot.hardware_class.text;
  const std::vector<Lane>& lanes = queues_.at(name).lanes;
  Group earliest;
  uint64_t position = 0;
  for (size_t lane = 0; lane < lane_needs_.size(); ++lane) {
    if (!serves(sweep_slot, lane) || lanes.at(lane).left == 0) continue;
    Group group = peek(name, lane);
    if (earliest.jobs.empty() || lanes.at(lane).position < position) {
      earliest = std::move(group);
      position = lanes.at(lane).position;
    }
  }
  if (welcome && !welcome(earliest)) return {};
  remove(earliest);
  return earliest;
}

bool JobQueue::fits(const SweepSlot& sweep_slot, const JobKey& job) const {
  return sweep_slot.hardware_class.text == job.queue && serves(sweep_slot, lane_of(job.point));
}

bool JobQueue::could_adopt(const SweepSlot& sweep_slot, const JobKey& job) const {
  const bool meant =
      job.queue == kNobody || job.queue == fmt::format("{}{})", kAbsentMachine, sweep_slot.machine_name);
  return meant && serves(sweep_slot, lane_of(job.point)) && plan_->suits(job.point, sweep_slot.slot.hardware);
}

void JobQueue::seal() {
  sealed_ = true;
  for (auto& entry : queues_) {
    for (Lane& lane : entry.second.lanes) lane.left = 0;
  }
}

bool JobQueue::is_attended(const JobKey& job, Seconds now) const {
  return is_attended(job.queue, queues_.at(job.queue).lanes.at(lane_of(job.point)), now);
}

bool JobQueue::is_abandoned(const std::string& name, const Lane& lane, Seconds now) const {
  return !is_attended(name, lane, now) && now >= std::max(lane.attended_at, start_) + wait_;
}

bool JobQueue::is_abandoned(const JobKey& job, Seconds now) const {
  return is_abandoned(job.queue, queues_.at(job.queue).lanes.at(lane_of(job.point)), now);
}

std::vector<JobKey> JobQueue::take_abandoned(Seconds now, size_t limit) {
  return take_where(limit,
                    [&](const std::string& name, const Lane& lane) { return is_abandoned(name, lane, now); });
}

std::vector<JobKey> JobQueue::take_any(size_t limit) {
  return take_where(limit, [](const std::string&, const Lane&) { return true; });
}

std::vector<JobKey> JobQueue::take_where(size_t limit,
                                         const std::function<bool(const std::string&, const Lane&)>& wanted) {
  std::vector<JobKey> jobs;
  for (const auto& [name, queue] : queues_) {
    for (size_t lane = 0; lane < lane_needs_.size(); ++lane) {
      while (queue.lanes.at(lane).left > 0 && wanted(name, queue.lanes.at(lane)) && jobs.size() < limit) {
        const Group group = peek(name, lane);
        remove(group);
        jobs.insert(jobs.end(), group.jobs.begin(), group.jobs.end());
      }
    }
  }
  return jobs;
}

std::string JobQueue::obstacle(const JobKey& job) const {
  if (job.queue.starts_with(kAbsentMachine)) {
    return fmt::format("no {} that matches run_on is here", job.queue.substr(1, job.queue.size() - 2));
  }
  if (job.queue != kNobody)
    return fmt::format("no machine of class {} that can run it is connected", job.queue);
  const Device device = plan_->device(job.point);
  bool any = false;
  bool has_device = false;
  bool suited = false;
  size_t most_gpus = 0;
  for (const auto& [name, queue] : queues_) {
    if (!queue.hardware) continue;
    any = true;
    has_device = has_device || device == Device::automatic || device == queue.hardware->device;
    suited = suited || plan_->suits(job.point, *queue.hardware);
    most_gpus = std::max(most_gpus, queue.most_gpus);
  }
  const RunOn& run_on = plan_->definition().run_on;
  if (const std::set<std::string>& secrets = plan_->definition().secrets; !any && !secrets.empty())
    return "no agent that could run it was started with --secret " +
           nightbench::join({secrets.begin(), secrets.end()}, ",");
  if (!any)
    return run_on.tags.empty() && run_on.classes.empty() && run_on.min_memory == 0
               ? "no agent is connected"
               : "no machine matches run_on";
  if (!has_device) return fmt::format("no machine has a {} device", name_of(device));
  const LaneNeeds& needs = lane_needs_.at(lane_of(job.point));
  if (most_gpus < needs.gpus)
    return fmt::format(
        "no machine has {} NVIDIA GPUs of one kind{}", needs.gpus,
        needs.gpus > plan_->gpu_count(job.point) ? ", which a point that it is paired with needs" : "");
  if (suited && needs.commands) return "no agent was started with --allow-commands";
  return "no machine's hardware satisfies where";
}

std::string JobQueue::waiting_for(Seconds now) const {
  for (const auto& [name, queue] : queues_) {
    for (const Lane& lane : queue.lanes) {
      if (lane.left > 0 && !is_attended(name, lane, now)) return obstacle({name, lane.example});
    }
  }
  return "";
}

std::map<std::string, size_t> JobQueue::left_by_queue() const {
  std::map<std::string, size_t> counts;
  for (const auto& [name, queue] : queues_) {
    for (const Lane& lane : queue.lanes) {
      if (lane.open && (lane.left > 0 || !is_stand_in(name))) counts[name] += lane.left;
    }
  }
  return counts;
}

size_t JobQueue::left(const std::string& queue) const {
  size_t jobs = 0;
  for (const Lane& lane : queues_.at(queue).lanes) jobs += lane.left;
  return jobs;
}

size_t JobQueue::left() const {
  size_t jobs = 0;
  for (const auto& entry : queues_) {
    for (const Lane& lane : entry.second.lanes) jobs += lane.left;
  }
  return jobs;
}

}  // namespace nightbench
