#include "coordinator/goals/goal_trials.h"

#include <cmath>

#include "base/json.h"
#include "coordinator/goals/goal_evidence.h"
#include "coordinator/goals/proposer.h"

namespace nightbench {
namespace {

using Confirmed = GoalEvidence::Confirming::State;

// How much time a class's jobs have taken, by the clock on the wall. A long gap, as when a run was stopped,
// counts only in part.
class Pace {
 public:
  void add(const Result& result) {
    constexpr Seconds kLongestGap = 600;
    const auto start = parse_time(result.started_at.value_or(""));
    const auto end = parse_time(result.finished_at.value_or(""));
    if (!start || !end) return;
    const double from = jobs_ == 0 ? start->seconds : std::max(latest_, start->seconds - kLongestGap);
    used_ += std::max(end->seconds - from, 0.0);
    latest_ = std::max(latest_, end->seconds);
    ++jobs_;
  }
  Seconds used() const { return used_; }
  // How many more jobs would end within that time. Any number may, until one has ended.
  double jobs_within(Seconds time) const {
    return used_ > 0 ? std::max(time, 0.0) * jobs_ / used_ : HUGE_VAL;
  }
  double jobs() const { return jobs_; }

 private:
  Seconds used_ = 0;
  double latest_ = 0;
  double jobs_ = 0;
};

class GoalTrials : public ExtraTrials {
 public:
  GoalTrials(std::shared_ptr<const Plan> plan, std::shared_ptr<Plan> growing_plan)
      : plan_(std::move(plan)),
        growing_plan_(std::move(growing_plan)),
        listed_(plan_->size()),
        cells_(growing_plan_ ? SearchSpace::cells_of(*plan_) : std::vector<SearchSpace>()) {}

  void joined(const SweepSlot& sweep_slot) override {
    for (uint32_t point = 0; growing_plan_ && point < listed_; ++point) {
      if (!plan_->allows(plan_->combination(point), sweep_slot)) continue;
      for (size_t cell = 0; cell < cells_.size(); ++cell)
        question_for({sweep_slot.hardware_class.text, point}, std::to_string(cell));
      return;
    }
  }

  void opened(const JobKey& job) override {
    const bool is_own =
        job.combination || job.purpose == JobPurpose::confirm || std::cmp_greater(job.trial, sweep().trials);
    Question& question = question_of(job);
    if (question.evidence.opened(job)) {
      made_ += is_own ? 1 : 0;
    } else {
      question.is_settled = question.is_explored = false;  // a retry may change the answer
    }
  }

  void ended(const JobKey& job, const Result& result) override {
    Question& question = question_of(job);
    question.evidence.ended(job, result);
    paces_[job.queue].add(result);
    question.is_settled = question.is_settled || question.evidence.confirming().state == Confirmed::holds;
  }

  std::vector<JobKey> next(const FreeSlot& slot) override {
    const std::string& queue = slot.sweep_slot.hardware_class.text;
    if (!slot.is_queue_empty || !questions_.contains(queue)) return {};
    time_left_ = slot.time_left;
    std::vector<Question*> open;
    for (auto& entry : questions_.at(queue)) {
      if (!entry.second.is_settled) open.push_back(&entry.second);
    }
    std::ranges::stable_sort(open, {}, [](const Question* question) { return question->evidence.jobs(); });
    for (Question* question : open) {
      if (const auto job = next_of(*question, slot)) return {*job};
    }
    return {};
  }

  std::vector<JobKey> give_up(const JobTest& is_abandoned) override {
    std::vector<JobKey> unrun;
    for (auto& [queue, questions] : questions_) {
      for (auto& [cell, question] : questions) {
        if (question.is_settled || !is_abandoned(question.example)) continue;
        question.is_settled = true;
        const auto confirming = question.evidence.confirming();
        if (question.evidence.has_open_jobs() || confirming.state == Confirmed::holds ||
            is_over_budget(unrun.size() + 1))
          continue;
        JobKey job = confirming.state == Confirmed::under_way ? confirming.job : question.example;
        job.trial = next_trial(question, job.point);
        if (confirming.state != Confirmed::under_way) job.purpose = JobPurpose::measure;
        if (growing_plan_) job.combination = plan_->combination(job.point);
        unrun.push_back(job);
      }
    }
    return unrun;
  }

  size_t made() const override { return made_; }

 private:
  // What is to be answered for one hardware class and one value of `per`.
  struct Question {
    GoalEvidence evidence;
    JobKey example;  // of what it wants next, for telling whether a machine is left to run that
    std::optional<Proposer> proposer{};
    bool is_explored = false;
    bool is_settled = false;
  };

  const SweepDefinition& sweep() const { return plan_->definition(); }

  Question& question_for(const JobKey& example, const std::string& cell) {
    const Goal& goal = sweep().goal.value();
    const auto [found, is_new] =
        questions_[example.queue].try_emplace(cell, Question{GoalEvidence(goal), example});
    if (is_new && growing_plan_)
      found->second.proposer.emplace(cells_.at(std::stoul(cell)), goal,
                                     Random::mix(sweep().search.value().seed));
    count_ += is_new ? 1 : 0;
    return found->second;
  }

  Question& question_of(const JobKey& job) {
    if (growing_plan_) {
      const uint64_t combination = job.combination.value_or(plan_->combination(job.point));
      const auto cell =
          std::ranges::find_if(cells_, [&](const SearchSpace& space) { return space.contains(combination); });
      return question_for(job, std::to_string(cell - cells_.begin()));
    }
    const Goal& goal = sweep().goal.value();
    if (goal.per.empty()) return question_for(job, "");
    const ModelsByEngine models = plan_->models_by_engine(job.point);
    return question_for(
        job, to_json_text(goal.cell_of(plan_->params(job.point),
                                       models.empty() ? std::nullopt : std::optional(to_json_text(models)))));
  }

  // How many more jobs the question may have, confirming ones included.
  double jobs_left(const Question& question) const {
    const std::string& queue = question.example.queue;
    const Pace pace = lookup(paces_, queue).value_or(Pace());
    const auto cells = static_cast<double>(questions_.at(queue).size());
    const auto own = static_cast<double>(question.evidence.jobs());
    // Jobs differ in length, and those that confirm must not be cut off.
    constexpr double kShareOfDeadline = 0.7;
    double left = time_left_ ? pace.jobs_within(kShareOfDeadline * *time_left_) / cells : HUGE_VAL;
    if (const auto& search = sweep().search) {
      const auto jobs = static_cast<double>(search->jobs.value_or(kMostSearchJobs));
      left = std::min({left, jobs / static_cast<double>(count_) - own,
                       jobs - static_cast<double>(made_ + kept_for_others(question))});
      if (search->time)
        left = std::min(left, (pace.jobs() + pace.jobs_within(*search->time - pace.used())) / cells - own);
    }
    return std::floor(left);
  }

  // Many hardware classes may leave each too small a share.
  bool has_room_to_confirm() const {
    return !sweep().search || sweep().search->jobs.value_or(kMostSearchJobs) >= count_ * kLeastSearchJobs;
  }

  size_t kept_for_others(const Question& own) const {
    size_t jobs = 0;
    if (!has_room_to_confirm()) return jobs;
    for (const auto& [queue, questions] : questions_) {
      for (const auto& [cell, question] : questions) {
        if (&question == &own || question.is_settled) continue;
        const auto confirming = question.evidence.confirming();
        jobs += confirming.attempts == 0 ? kConfirmingTrials : confirming.lacking;
      }
    }
    return jobs;
  }

  bool is_over_budget(size_t more) const {
    return sweep().search && made_ + more > sweep().search->jobs.value_or(kMostSearchJobs);
  }

  // A long search keeps enough for a second choice.
  bool may_explore(const Question& question) const {
    constexpr size_t kLongSearch = 80;
    const double kept =
        (growing_plan_ && question.evidence.jobs() >= kLongSearch ? 2.0 : 1.0) * kConfirmingTrials;
    const bool has_nothing = growing_plan_ && question.evidence.jobs() == 0 && !is_over_budget(1);
    return !question.is_explored && question.evidence.confirming().attempts == 0 &&
           (has_nothing || jobs_left(question) > (has_room_to_confirm() ? kept : 0));
  }

  // A grid's first trials are the queue's, even those that were skipped before this class came.
  int next_trial(const Question& question, uint32_t point) const {
    return std::max(question.evidence.next_trial(point),
                    growing_plan_ ? 1 : static_cast<int>(sweep().trials) + 1);
  }

  JobKey job_at(const Question& question, uint64_t combination) const {
    const uint32_t point = growing_plan_->admit(combination);
    return {question.example.queue, point, next_trial(question, point), JobPurpose::measure, combination};
  }

  std::optional<JobKey> explore(Question& question, const FreeSlot& slot) const {
    const GoalEvidence& evidence = question.evidence;
    if (question.proposer) {
      const auto combination =
          question.proposer->next(evidence.samples(), evidence.pending(),
                                  [&](uint64_t one) { return plan_->allows(one, slot.sweep_slot); });
      return combination ? std::optional(job_at(question, *combination)) : std::nullopt;
    }
    const std::vector<JobKey> jobs = mapped(evidence.contenders(sweep().most_trials()), [&](uint32_t point) {
      return JobKey{question.example.queue, point, next_trial(question, point)};
    });
    const auto fitting = std::ranges::find_if(jobs, slot.fits);
    return jobs.empty() ? std::nullopt : std::optional(fitting == jobs.end() ? jobs.front() : *fitting);
  }

  std::optional<JobKey> choose(Question& question) const {
    constexpr size_t kMostAttempts = 3;
    const GoalEvidence& evidence = question.evidence;
    const size_t attempts = evidence.confirming().attempts;
    if (attempts == kMostAttempts || is_over_budget(kConfirmingTrials) ||
        ((attempts > 0 || !has_room_to_confirm()) && jobs_left(question) < kConfirmingTrials))
      return std::nullopt;
    if (!question.proposer) {
      const auto leader = evidence.leader();
      return leader ? std::optional(JobKey{question.example.queue, *leader}) : std::nullopt;
    }
    const bool is_last_try = attempts + 1 == kMostAttempts || jobs_left(question) < 2 * kConfirmingTrials;
    const auto best = question.proposer->best(
        evidence.samples(), [&](uint64_t one) { return !evidence.was_chosen(growing_plan_->admit(one)); },
        is_last_try);
    return best ? std::optional(job_at(question, *best)) : std::nullopt;
  }

  // What the question wants now, whether or not the slot can run it.
  std::optional<JobKey> wish_of(Question& question, const FreeSlot& slot) const {
    const GoalEvidence& evidence = question.evidence;
    if (may_explore(question)) {
      if (auto job = explore(question, slot); job || evidence.has_open_jobs()) return job;
      question.is_explored = true;
    }
    const auto confirming = evidence.confirming();
    const bool goes_on = confirming.state == Confirmed::under_way;
    if (evidence.has_open_jobs() && (!goes_on || confirming.lacking == 0)) return std::nullopt;
    question.is_settled = confirming.state == Confirmed::holds;
    if (question.is_settled) return std::nullopt;
    std::optional<JobKey> job = !goes_on            ? choose(question)
                                : is_over_budget(1) ? std::nullopt
                                                    : std::optional(confirming.job);
    question.is_settled = !job;
    if (!job) return job;
    job->trial = next_trial(question, job->point);
    job->purpose = JobPurpose::confirm;
    return job;
  }

  std::optional<JobKey> next_of(Question& question, const FreeSlot& slot) const {
    auto job = wish_of(question, slot);
    if (!job) return job;
    const bool fits = slot.fits(*job);
    question.example = *job;
    return fits ? job : std::nullopt;
  }

  size_t count_wanted() const override {
    size_t jobs = 0;
    for (const auto& [queue, questions] : questions_) {
      for (const auto& [cell, question] : questions) {
        if (question.is_settled) continue;
        const auto confirming = question.evidence.confirming();
        jobs += confirming.attempts > 0
                    ? std::max<size_t>(confirming.lacking, question.evidence.has_open_jobs() ? 0 : 1)
                    : std::max(kConfirmingTrials, expected_jobs(question));
      }
    }
    return jobs;
  }

  // Only for showing progress, so it leaves out what takes a look at the other questions.
  size_t expected_jobs(const Question& question) const {
    const auto& search = sweep().search;
    if (!search || question.is_explored) return 0;
    const Pace pace = lookup(paces_, question.example.queue).value_or(Pace());
    if (search->jobs)
      return *search->jobs / count_ - std::min(*search->jobs / count_, question.evidence.jobs());
    const double jobs =
        pace.jobs_within(search->time.value_or(0) - pace.used()) / static_cast<double>(cells_.size());
    return std::isfinite(jobs) ? static_cast<size_t>(std::min(jobs, double{kMostSearchJobs})) : 0;
  }

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<Plan> growing_plan_;
  size_t listed_;  // the points that the plan started with
  std::vector<SearchSpace> cells_;
  std::map<std::string, std::map<std::string, Question>> questions_;  // by queue, and by cell
  size_t count_ = 0;                                                  // of questions
  std::map<std::string, Pace> paces_;                                 // by queue
  std::optional<Seconds> time_left_;
  size_t made_ = 0;
};

}  // namespace

std::unique_ptr<ExtraTrials> goal_trials(std::shared_ptr<const Plan> plan,
                                         std::shared_ptr<Plan> growing_plan) {
  return std::make_unique<GoalTrials>(std::move(plan), std::move(growing_plan));
}

}  // namespace nightbench
