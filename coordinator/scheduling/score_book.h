#pragma once

#include <map>
#include <memory>
#include <set>

#include "coordinator/scheduling/extra_trials.h"

namespace nightbench {

// A sweep's quality scores, and the jobs that make them. A timed job waits until its numerics have been
// scored on its hardware class, and that waits for the reference, which any class may make. See
// docs/quality.md.
class ScoreBook {
 public:
  ScoreBook(std::shared_ptr<const Plan> plan, const Submission& submission);

  // The subjects of the sweep's references, as far as its plan shows them. An earlier sweep may have made
  // them.
  std::set<std::string> reference_subjects() const;
  void adopt(const Scoring& reference);  // of an earlier sweep, unless this sweep has made its own

  struct Need {
    bool is_ready = true;         // the timed job may start
    std::optional<JobKey> job{};  // to run first; none if another slot is at work on it
  };
  Need need(const JobKey& timed, Seconds now);
  // Some other job that the slot could do while it waits.
  std::optional<JobKey> other_job(const SweepSlot& sweep_slot, const JobTest& fits, Seconds now);

  void opened(const JobKey& job);
  // Returns what is to be stored, and given to restore() after a restart.
  Scoring ended(const JobKey& job, const JobRecord& record, const Result& result, std::string log);
  void restore(const JobKey& job, const Scoring& scoring);

  // Makes a timed job of the key's point into the key's own.
  void complete(Job& job, const JobKey& key) const;
  // For a timed job's result. Nothing if the sweep scores no quality.
  std::optional<QualityScore> score_for(const JobKey& timed) const;

 private:
  struct Subject {
    Plan::Reference reference;
    std::optional<std::string> obstacle{};  // why it cannot be scored at all
    std::string of_reference{};             // hashes: see Scoring::subject
    std::string of_score{};
  };
  // The jobs for one subject on one hardware class.
  struct Tries {
    std::multiset<uint32_t> points;  // of those that ran
    int next_trial = 0;
    bool is_open = false;
    bool is_final = false;
    std::optional<QualityScore> outcome{};  // the last
    Seconds asked_at = -1e300;
  };
  using TriesByClass = std::map<std::string, Tries>;

  std::optional<Subject> subject_of(uint32_t point) const;
  Tries& tries_of(const JobKey& job);
  Need need_of_reference(const JobKey& timed, const Subject& subject, Seconds now);

  std::shared_ptr<const Plan> plan_;
  std::map<std::string, PinnedModel> models_;
  std::map<std::string, std::map<std::string, TextWindows>> texts_;
  std::vector<uint32_t> examples_;                  // a point for each score that the plan shows
  std::map<std::string, QualityScore> references_;  // by subject, with their distributions
  std::map<std::string, TriesByClass> tries_;       // by subject
};

}  // namespace nightbench
