#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/names.h"
#include "base/value.h"
#include "core/ids.h"
#include "core/model_choice.h"
#include "core/parameters.h"
#include "core/quality.h"
#include "core/secrets.h"

namespace nightbench {

struct CheckpointFile {
  std::string name;  // with no folder
  int64_t size = 0;
  std::string sha256;

  bool operator==(const CheckpointFile&) const = default;
  NIGHTBENCH_FIELDS(name, size, sha256)
};

// The identity of a model's files.
struct Checkpoint {
  std::string sha256;  // of the weights: see docs/results.md
  std::optional<std::string> config_sha256;
  std::optional<std::string> repository;  // on the hub
  std::optional<std::string> revision;
  std::vector<CheckpointFile> files;
  std::optional<std::string> tensors_sha256{};  // the same however the tensors are sharded or annotated
  std::optional<std::string> hub_file{};        // of a GGUF: the path of its first part in the repository
  NIGHTBENCH_FIELDS(sha256, config_sha256, repository, revision, files, tensors_sha256, hub_file)
};

// A `model` value, resolved at submission: files with their hashes, or a config for random weights.
struct PinnedModel {
  std::string path;  // on the submitter's machine: a folder, or a file, which may be the first part of a GGUF
  std::optional<Checkpoint> checkpoint;
  std::optional<std::string> random_config;
  std::optional<std::string> refusal{};  // why no engine can run it, in place of the other two
  NIGHTBENCH_FIELDS(path, checkpoint, random_config, refusal)
};

struct Commit {
  std::string hash;
  int64_t number = 0;  // the length of its first-parent history, itself included
  NIGHTBENCH_FIELDS(hash, number)
};

// A `repo`, resolved to commits at submission. Its git pack is transferred like a single-file model.
struct PinnedSource {
  PinnedModel pack;
  std::map<std::string, Commit> commits;  // by the revision as the sweep spells it
  std::string sweep_folder{};             // within the repository; empty if it is the top, or outside
  std::string manifest{};                 // the id of a blob in the pack: see agent/job/checkout.h
  NIGHTBENCH_FIELDS(pack, commits, sweep_folder, manifest)
};

// What an agent may have to fetch for a job.
NIGHTBENCH_ENUM(Payload, model, source, files, workload, tokenizer)

// What a job is for. One that confirms is timed too: it is a fresh trial of the point that a goal has chosen.
// The last two make no result, but what timed results get their quality from.
NIGHTBENCH_ENUM(JobPurpose, measure, confirm, reference, score)
inline bool is_timed(JobPurpose purpose) { return purpose <= JobPurpose::confirm; }

// Everything needed to expand a sweep again, on any machine and after any restart.
struct Submission {
  SweepId id;
  std::string file;               // as errors name it
  std::string folder;             // absolute; where commands run
  std::string text;               // the sweep file's YAML
  std::vector<std::string> sets;  // KEY=VALUE, from --set
  std::map<std::string, PinnedModel> models;
  // Set by `nightbench run`, to find an unfinished sweep to resume: equal for sweeps that do the same work.
  std::optional<std::string> run_key;
  // Set by the coordinator: the sweep came over the network, so its models' paths are another machine's.
  bool uploaded = false;
  ResultId reproduces{};                                     // the result that this sweep runs again, if any
  std::map<std::string, PinnedSource> sources{};             // by `repo`
  std::map<std::string, std::vector<std::string>> ranges{};  // the hashes of each A..B
  std::optional<PinnedModel> shipped{};                      // the sweep's `files`, as an archive
  std::optional<std::string> shipped_commit{};               // of the checkout that `files` came from
  std::optional<bool> shipped_dirty{};
  // `folder` relative to the top of its repository ("." at the top), or just its name outside a repository.
  std::optional<std::string> place{};
  std::optional<std::string> repository{};  // identified by its first commit; none for a shallow clone
  // Set by `nightbench run`: the state of each piece of the user's code. A change prevents resuming.
  std::map<std::string, std::string> code{};
  std::optional<double> submitted_at{};  // seconds since 1970
  // The database stores only the keys of these secrets, with empty values.
  Secrets secrets{};
  std::map<std::string, PinnedModel> workloads{};   // by `workload`; each is one file
  std::map<std::string, PinnedModel> tokenizers{};  // by `model`; each is an archive
  std::map<std::string, std::map<std::string, TextWindows>> quality_texts{};  // by reference model and file

  // Lists the models, repositories and shipped files that have bytes to send, each with a label for messages.
  std::vector<std::pair<std::string, const PinnedModel*>> payloads() const {
    std::vector<std::pair<std::string, const PinnedModel*>> all;
    for (const auto& [name, model] : models) all.emplace_back("model " + name, &model);
    for (const auto& [name, source] : sources) all.emplace_back("repo " + name, &source.pack);
    if (shipped) all.emplace_back("files", &*shipped);
    for (const auto& [name, pinned] : workloads) all.emplace_back("workload " + name, &pinned);
    for (const auto& [name, files] : tokenizers) all.emplace_back("the tokenizer of " + name, &files);
    std::erase_if(all, [](const auto& payload) { return !payload.second->checkpoint; });
    return all;
  }

  NIGHTBENCH_FIELDS(id, file, folder, text, sets, models, run_key, uploaded, reproduces, sources, ranges,
                    shipped, shipped_commit, shipped_dirty, place, repository, submitted_at, code, secrets,
                    workloads, tokenizers, quality_texts)
};

// What can change about a sweep after it is submitted.
struct SweepControls {
  bool paused = false;
  std::optional<double> until;  // seconds since 1970
  bool sealed = false;          // the sweep has finished once, so only a retry can add jobs
};

// Where a job stands in its sweep. Its result repeats this.
struct JobIdentity {
  JobId id;
  SweepId sweep_id;
  std::string sweep_name;
  PointId point_id;
  ClassId hardware_class;  // none for a job that no machine could take
  int trial = 0;           // from 1
  int attempt = 0;         // from 1; 0 for a job that never started
  PairId pair_id;

  static void fields(auto& self, auto&& field) {
    field("job_id", self.id);
    NIGHTBENCH_EACH_FIELD(sweep_id, sweep_name, point_id, hardware_class, trial, attempt, pair_id);
  }
};

struct JobSource {
  PinnedModel pack;
  Commit commit;
  std::string sweep_folder{};
  std::string manifest{};
  NIGHTBENCH_FIELDS(pack, commit, sweep_folder, manifest)
};

// How a job's own code is run.
struct JobWorkspace {
  std::optional<std::string> workdir;
  std::optional<std::string> results;  // the file that a command writes
  Seconds build_timeout = 3600;
  std::optional<std::string> commit;  // of the folder that shipped files came from
  std::optional<bool> dirty;
  NIGHTBENCH_FIELDS(workdir, results, build_timeout, commit, dirty)
};

struct Job {
  JobIdentity identity;
  Params params;  // with defaults
  Seconds timeout = 0;
  std::string folder;
  std::optional<PinnedModel> model;
  bool pair_goes_on = false;         // the next job of its pair_on group follows, so keep the device locked
  int reruns = 0;                    // how many times a disturbed run may be repeated
  std::optional<Seconds> time_left;  // until its sweep's deadline
  std::optional<JobSource> source{};
  std::optional<PinnedModel> shipped{};
  JobWorkspace workspace{};
  std::set<std::string> named{};  // for a tool, a framework or a GGUF: the parameters that the sweep sets
  int retries = 0;                // how many times `nightbench retry` has recreated the job

  std::optional<std::set<std::string>> stated{};  // for a command: the parameters that the sweep sets
  std::optional<std::string> place{};             // see JobSetup::folder
  std::optional<std::string> repository{};
  std::optional<double> submitted_at{};  // of its sweep
  Secrets secrets{};
  std::set<std::string> agent_secrets{};  // the variables that its sweep asks the agent for
  std::optional<PinnedModel> workload{};
  std::optional<PinnedModel> tokenizer{};
  std::string process_key{};     // if set, jobs that have the same one may share a process of their engine
  bool process_goes_on = false;  // the slot's next job has the same key

  std::vector<int> gpu_slots{};  // with a `gpu_count` above 1: a slot of each of its GPUs, its own slot first
  ModelsByEngine models_by_engine{};
  std::optional<QualityOrder> quality{};  // set for a job that is not timed

  // Returns null if the job has no such payload, or the payload has no files to fetch.
  const PinnedModel* payload(Payload which) const {
    const std::optional<PinnedModel>& single = which == Payload::model      ? model
                                               : which == Payload::files    ? shipped
                                               : which == Payload::workload ? workload
                                                                            : tokenizer;
    const PinnedModel* found =
        which == Payload::source ? (source ? &source->pack : nullptr) : (single ? &*single : nullptr);
    return found != nullptr && found->checkpoint ? found : nullptr;
  }
  static void fields(auto& self, auto&& field) {
    JobIdentity::fields(self.identity, field);
    NIGHTBENCH_EACH_FIELD(params, timeout, folder, model, pair_goes_on, reruns, time_left, source, shipped,
                          workspace, named, retries, stated, place, repository, submitted_at, secrets,
                          agent_secrets, workload, tokenizer, process_key, process_goes_on, gpu_slots,
                          models_by_engine, quality);
  }
};

// A job that an agent has: running in a slot, or finished and waiting to be acknowledged.
struct HeldJob {
  JobId id;
  std::optional<int> slot;
  int attempt = 0;               // while it is in a slot
  std::vector<int> gpu_slots{};  // see Job::gpu_slots

  static void fields(auto& self, auto&& field) {
    field("job_id", self.id);
    NIGHTBENCH_EACH_FIELD(slot, attempt, gpu_slots);
  }
};

// What the coordinator keeps of a job once it has left its queue, and restores after a restart.
struct JobRecord {
  enum class State { leased, released, done };  // `released` is waiting to be given to an agent

  JobIdentity identity;  // its hardware class and its sweep's name are not kept: they follow from the rest
  std::string queue;     // a hardware class, or a placeholder if no suitable machine appeared
  State state = State::leased;
  AgentId agent;  // the last agent that was given the job
  int slot = 0;
  std::set<AgentId> given_to;               // every agent whose result for the job is accepted
  std::string incarnation;                  // of `agent`: see AgentProfile::incarnation
  std::set<std::string> lost_incarnations;  // agent processes that vanished while holding the job
  ResultId supersedes;                      // for a job that `nightbench retry` made
  JobPurpose purpose = JobPurpose::measure;
  std::optional<uint64_t>
      combination{};  // in a search: its place in the grid, since the plan does not list it
};
constexpr auto names_of(JobRecord::State /*unused*/) { return spellings("leased", "released", "done"); }

// How a job ended that was to make a reference, or to score against one.
struct Scoring {
  JobRecord job;
  // A hash of the weights and the text, and for a score of the numerics too. It is empty if the job was
  // cancelled or skipped.
  std::string subject;
  bool is_final = false;  // if it failed: another point of the same numerics would fail too
  QualityScore score;
  std::string log;
};

// What the native engine is asked to do: see engine/measure/program.h. Other engines only measure.
NIGHTBENCH_ENUM(EngineTask, measure, check, logits, fingerprint, limits, describe, conduct, score,
                conduct_scoring)

// A device's peak memory bandwidth and arithmetic throughput.
struct DeviceLimits {
  double bytes_a_second = 0;
  double operations_a_second = 0;                    // fp32; a fused multiply-add is two
  std::optional<double> half_operations_a_second{};  // a GPU's rate in a large fp16 GEMM

  double compute_limit(Precision precision) const {
    return precision == Precision::fp32 ? operations_a_second
                                        : half_operations_a_second.value_or(operations_a_second);
  }

  NIGHTBENCH_FIELDS(bytes_a_second, operations_a_second, half_operations_a_second)
};

// What the agent has measured beforehand, for the native engine to compare its own figures with.
struct Calibration {
  std::optional<DeviceLimits> limits;
  std::vector<double> exact_fingerprint;  // for a quantized model
  NIGHTBENCH_FIELDS(limits, exact_fingerprint)
};

// What an engine reads on its standard input. See docs/engines.md.
struct EngineInput {
  int version = 1;
  JobIdentity identity;
  Params params;  // with defaults, and `device` and `threads` resolved
  std::optional<std::string> model_path;
  Calibration calibration;
  std::set<std::string> named{};    // see Job::named
  std::vector<std::string> gpus{};  // the UUIDs of its NVIDIA GPUs
  bool seeds_weights = false;       // `model_path` has a config and no weights

  static void fields(auto& self, auto&& field) {
    NIGHTBENCH_EACH_FIELD(version);
    JobIdentity::fields(self.identity, field);
    NIGHTBENCH_EACH_FIELD(params, model_path, calibration, named, gpus, seeds_weights);
  }
};

}  // namespace nightbench
