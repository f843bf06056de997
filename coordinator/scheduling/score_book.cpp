#include "coordinator/scheduling/score_book.h"

#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

// Loading, and a few hundred steps of a large model on a CPU, can take far longer than one trial.
constexpr Seconds kLeastScoringTimeout = 3600;
// A job may fail by accident, or through one point's own settings, as when they leave too little memory.
constexpr size_t kMostTries = 4, kMostTriesOfAPoint = 2;

}  // namespace

ScoreBook::ScoreBook(std::shared_ptr<const Plan> plan, const Submission& submission)
    : plan_(std::move(plan)), models_(submission.models), texts_(submission.quality_texts) {
  constexpr size_t kMostPointsRead = 2000;
  const size_t count = plan_->scores_quality() ? std::min(plan_->size(), kMostPointsRead) : 0;
  std::set<std::string> seen;
  for (size_t index = 0; index < count; ++index) {
    const auto point = static_cast<uint32_t>(index * plan_->size() / count);
    if (const auto subject = subject_of(point);
        subject && !subject->obstacle && seen.insert(subject->of_score).second)
      examples_.push_back(point);
  }
}

std::optional<ScoreBook::Subject> ScoreBook::subject_of(uint32_t point) const {
  // Rises when a reference is made in another way.
  constexpr int kVersion = 1;
  const auto reference = plan_->scores_quality() ? plan_->reference(point) : std::nullopt;
  if (!reference) return std::nullopt;
  const Params params = plan_->params(point);
  Subject subject{*reference, why_unscored(params)};
  const auto model = models_.find(reference->model);
  const auto texts = texts_.find(reference->model);
  const bool lacks_text =
      reference->text && (texts == texts_.end() || !texts->second.contains(*reference->text));
  if (!subject.obstacle)
    subject.obstacle =
        model == models_.end() || lacks_text ? "its reference was not pinned" : model->second.refusal;
  if (subject.obstacle) return subject;
  const Checkpoint files = model->second.checkpoint.value_or(Checkpoint{});
  const std::string text = reference->text ? sha256(to_json_text(texts->second.at(*reference->text))) : "";
  subject.of_reference =
      short_hash(canonical_json({kVersion, files.sha256, encode(files.config_sha256),
                                 encode(model->second.random_config), text, reference->needs_original}));
  subject.of_score = short_hash(subject.of_reference + to_json_text(numerics_of(params)));
  return subject;
}

std::set<std::string> ScoreBook::reference_subjects() const {
  return distinct(examples_, [&](uint32_t point) { return subject_of(point).value().of_reference; });
}

void ScoreBook::adopt(const Scoring& reference) { references_.emplace(reference.subject, reference.score); }

// A class that has failed waits while another one may yet succeed, as one with more memory would.
ScoreBook::Need ScoreBook::need_of_reference(const JobKey& timed, const Subject& subject, Seconds now) {
  constexpr Seconds kLately = 5;
  TriesByClass& all = tries_[subject.of_reference];
  Tries& own = all[timed.queue];
  own.asked_at = now;
  if (std::ranges::any_of(all, [](const auto& entry) { return entry.second.is_open; })) return {false};
  if (!own.is_final && own.points.size() < kMostTriesOfAPoint)
    return {false,
            JobKey{timed.queue, timed.point, own.next_trial, JobPurpose::reference, timed.combination}};
  return {std::ranges::none_of(all, [&](const auto& entry) {
    return !entry.second.is_final && entry.second.points.size() < kMostTriesOfAPoint &&
           entry.second.asked_at > now - kLately;
  })};
}

ScoreBook::Need ScoreBook::need(const JobKey& timed, Seconds now) {
  const auto subject = is_timed(timed.purpose) ? subject_of(timed.point) : std::nullopt;
  if (!subject || subject->obstacle) return {};
  if (!references_.contains(subject->of_reference)) return need_of_reference(timed, *subject, now);
  const Tries& tries = tries_[subject->of_score][timed.queue];
  if (tries.is_open) return {false};
  if (tries.is_final || tries.points.size() >= kMostTries ||
      tries.points.count(timed.point) >= kMostTriesOfAPoint)
    return {};
  return {false, JobKey{timed.queue, timed.point, tries.next_trial, JobPurpose::score, timed.combination}};
}

std::optional<JobKey> ScoreBook::other_job(const SweepSlot& sweep_slot, const JobTest& fits, Seconds now) {
  // A search may never come to the other numerics.
  for (const uint32_t point : plan_->definition().search ? std::vector<uint32_t>() : examples_) {
    const JobKey timed{sweep_slot.hardware_class.text, point, 1};
    if (!plan_->suits(point, sweep_slot.slot.hardware) || !fits(timed)) continue;
    if (auto job = need(timed, now).job) return job;
  }
  return std::nullopt;
}

ScoreBook::Tries& ScoreBook::tries_of(const JobKey& job) {
  const Subject subject = subject_of(job.point).value_or(Subject{});
  return tries_[job.purpose == JobPurpose::reference ? subject.of_reference : subject.of_score][job.queue];
}

void ScoreBook::opened(const JobKey& job) {
  Tries& tries = tries_of(job);
  tries.next_trial = std::max(tries.next_trial, job.trial + 1);
  tries.is_open = true;
}

Scoring ScoreBook::ended(const JobKey& job, const JobRecord& record, const Result& result, std::string log) {
  const Subject subject = subject_of(job.point).value_or(Subject{});
  const bool is_reference = job.purpose == JobPurpose::reference;
  QualityScore score = result.quality.value_or(QualityScore{});
  const bool has_succeeded = result.status == Status::ok &&
                             (is_reference ? score.distributions.has_value() : !score.windows.empty());
  if (!has_succeeded) {
    score = {.absent = fmt::format(
                 "{}{}", is_reference ? "there is no reference: " : "",
                 result.error.value_or("the agent cannot score quality; upgrade nightbench there"))};
  } else if (is_reference) {
    score.reference = short_hash(*score.distributions);
  } else {
    score.reference = lookup(references_, subject.of_reference).value_or(QualityScore{}).reference;
    score.distributions.reset();
  }
  if (score.scored_by.empty()) score.scored_by = record.identity.id;
  const bool may_differ = result.machine_name && result.status != Status::ok &&
                          result.status != Status::unsupported && result.status != Status::timeout;
  Scoring scoring{record, is_reference ? subject.of_reference : subject.of_score, !may_differ,
                  std::move(score), std::move(log)};
  if (result.status == Status::cancelled || result.status == Status::skipped) scoring.subject.clear();
  restore(job, scoring);
  return scoring;
}

void ScoreBook::restore(const JobKey& job, const Scoring& scoring) {
  Tries& tries = tries_of(job);
  // A later try may be under way, when a restart replays an earlier one.
  tries.is_open = tries.is_open && job.trial + 1 < tries.next_trial;
  if (scoring.subject.empty()) return;
  tries.points.insert(job.point);
  tries.is_final = scoring.is_final;
  tries.outcome = scoring.score;
  tries.outcome->distributions.reset();
  if (scoring.score.distributions) adopt(scoring);
}

void ScoreBook::complete(Job& job, const JobKey& key) const {
  const auto subject = subject_of(key.point);
  QualityOrder& order = job.quality.emplace();
  job.timeout = std::max(job.timeout, kLeastScoringTimeout);
  job.process_key.clear();
  if (!subject || subject->obstacle) return;
  if (key.purpose == JobPurpose::score) {
    order.distributions = references_.contains(subject->of_reference)
                              ? references_.at(subject->of_reference).distributions
                              : "";
    return;
  }
  const Plan::Reference& reference = subject->reference;
  job.params["model"] = reference.model;
  job.model = models_.at(reference.model);
  job.source.reset();
  job.tokenizer.reset();
  job.workload.reset();
  job.named.clear();
  order.needs_original = reference.needs_original;
  if (reference.text) order.text = texts_.at(reference.model).at(*reference.text);
}

std::optional<QualityScore> ScoreBook::score_for(const JobKey& timed) const {
  const auto subject = subject_of(timed.point);
  if (!subject) return std::nullopt;
  QualityScore score{.absent = subject->obstacle.value_or("it has not been scored")};
  for (const std::string& hash : {subject->of_reference, subject->of_score}) {
    if (!tries_.contains(hash) || !tries_.at(hash).contains(timed.queue)) continue;
    const auto& outcome = tries_.at(hash).at(timed.queue).outcome;
    if (outcome && (outcome->absent || hash == subject->of_score)) score = *outcome;
  }
  score.reference_model = subject->reference.model;
  return score;
}

}  // namespace nightbench
