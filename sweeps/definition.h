#pragma once

// A sweep file, checked but not yet expanded.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <algorithm>
#include "base/clock.h"
#include "base/error.h"
#include "base/expressions/expression.h"
#include "core/hardware.h"
#include "core/job.h"
#include "sweeps/question.h"

namespace nightbench {

inline constexpr size_t kMaxPoints = 1'000'000;  // combinations, before any are excluded
inline constexpr double kMaxSearchedPoints = 1e15;
inline constexpr size_t kMaxTrials = 100'000;
inline constexpr size_t kMaxJobs = 100'000'000;  // points times trials

// A matrix key, or a zip group. A range makes its values on demand.
struct Axis {
  Place place;
  std::set<std::string> names;
  size_t size = 0;
  std::function<void(size_t index, Params& point)> apply;
};

struct Exclusion {
  Place place;
  std::map<std::string, Value::List> any_of;
};

struct Condition {
  Place place;
  Expression expression;
};

struct Override {
  Condition when;
  Params set;
};

struct RunOn {
  bool each_machine = false;       // every machine is a hardware class of its own
  std::set<std::string> tags;      // a machine must have all of these
  std::set<std::string> machines;  // empty allows any
  std::set<std::string> classes;   // empty allows any
  double min_memory = 0;
  Seconds wait = 600;  // for a suitable machine, before jobs are skipped

  // Returns the agent's slot as this sweep sees it, or nothing if `run_on` excludes the slot.
  std::optional<SweepSlot> sweep_slot(const AgentProfile& agent, size_t slot) const;
};

inline constexpr size_t kUsualMostTrials = 40;

struct AdaptiveTrials {
  size_t most = kUsualMostTrials;
  double precision = 0.02;            // how far the interval may reach from the median, as a share of it
  std::optional<std::string> metric;  // by default decode's, else prefill's, else wall.latency
};

struct SweepDefinition {
  std::string file;
  std::string name;
  Params params;
  std::vector<Axis> axes;
  std::vector<Override> overrides;
  std::vector<Exclusion> exclusions;
  std::optional<Condition> where;
  std::vector<Params> includes;
  std::vector<Axis> forced;  // from --set: they beat all of the above, in included points too
  RunOn run_on;
  size_t trials = 6;  // the minimum, if trials are adaptive
  std::optional<AdaptiveTrials> adaptive;
  std::optional<std::string> pair_on;  // points that differ only in this parameter run back to back
  Seconds timeout = 600;
  int priority = 0;
  int reruns = 2;                  // how often a disturbed run may be repeated
  std::vector<std::string> files;  // files to send to the agents
  std::set<std::string> secrets;   // the agent's environment variables that jobs receive
  JobWorkspace workspace;
  std::optional<bool> quality;  // by default, Plan::scores_quality() decides
  std::optional<Goal> goal;
  std::optional<SearchBudget> search;
  std::optional<GateRule> gate;

  std::map<std::string, Place> places;      // where each parameter is first given a value
  std::set<std::string> command_arguments;  // of all commands, as written
  std::vector<std::string> warnings;

  // Whether results decide which further trials there are.
  bool adapts() const { return adaptive || goal || gate; }
  // The most trials that a point of a grid may get, apart from confirming ones.
  size_t most_trials() const {
    return adaptive ? adaptive->most : adapts() ? std::max(trials, kUsualMostTrials) : trials;
  }
  // The metrics that its goal, its gate and its `trials` name.
  std::vector<std::string> named_metrics() const;
  // "6 trials", or "8 to 40 trials".
  std::string trials_text() const;
  // Whether the agent offers every variable in this sweep's `secrets`.
  bool is_trusted_by(const AgentProfile& agent) const {
    return std::ranges::includes(agent.secrets, secrets);
  }
  // Throws an input error past the limits on points and jobs.
  void check_size() const;
};

// The keys at the top of a sweep file.
std::vector<std::string> sweep_keys();

struct YamlEntry;
// One KEY=VALUE of --set. Throws an input error.
YamlEntry parse_assignment(const std::string& assignment);

// `bytes` is the file as it was saved, and `sets` holds KEY=VALUE. Throws an input error with its place.
SweepDefinition parse_sweep(std::string_view bytes, const std::string& file,
                            const std::vector<std::string>& sets = {});

}  // namespace nightbench
