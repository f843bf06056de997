#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/names.h"
#include "core/hardware.h"
#include "core/job.h"
#include "core/serving/request_row.h"

namespace nightbench {

NIGHTBENCH_ENUM(Status, ok, failed, oom, timeout, unsupported, wrong_output, skipped, cancelled)

NIGHTBENCH_ENUM(Flag, throttled, busy, shared, slept, swapped, on_battery, unsteady, client_bound, cached,
                stopped_early)

// One metric's samples, in the order they were taken.
struct Samples {
  std::string unit;
  std::vector<double> values;
  std::set<size_t> warmups;  // positions in `values`

  std::vector<double> measured() const;
  NIGHTBENCH_FIELDS(unit, values, warmups)
};

using Metrics = std::map<std::string, Samples>;

// A metric's figures, each of which may be unknown.
struct MetricSummary {
  std::string unit;
  std::optional<int64_t> n{};
  std::optional<double> mean{}, median{}, p95{}, stdev{}, min{}, max{};

  // The one number that stands for its trial.
  std::optional<double> central() const { return median ? median : mean; }
  NIGHTBENCH_FIELDS(unit, n, mean, median, p95, stdev, min, max)
};

// The code that was measured.
struct Code {
  std::optional<std::string> commit;
  std::optional<bool> dirty;
  std::optional<std::string> compiler;
  std::optional<std::string> compiler_flags;
  std::map<std::string, std::string> libraries;  // name: version
  std::optional<std::string> instruction_set;    // of the kernels that were chosen at run time
  std::optional<int64_t> commit_number;     // how many commits lead up to it, which puts a history in order
  std::optional<std::string> files_sha256;  // of the files that its sweep shipped
  NIGHTBENCH_FIELDS(commit, dirty, compiler, compiler_flags, libraries, instruction_set, commit_number,
                    files_sha256)
};

// What decides a figure besides the parameters, the commit and the hardware, as far as the agent can see it.
struct JobSetup {
  // Where the user's own code ran: the working folder relative to its repository. Outside a repository, the
  // path starts with the name of the sweep file's folder.
  std::optional<std::string> folder;
  std::optional<std::string> repository;  // identified by its first commit
  std::map<std::string, std::string>
      files;  // the SHA-256 of each program or input that the commit does not account for
  std::map<std::string, std::string> variables;  // inherited environment variables that affect speed
  std::set<std::string> reported;        // parameters that the command reported and the sweep did not set
  std::vector<std::string> build_edits;  // tracked files that the build changed
  // The server's `command`, and the `api`, `model` and fields of its requests.
  std::map<std::string, std::string> server;
  // What ran where an engine has a choice: whose `cache`, and which `attention`.
  std::map<std::string, std::string> implementation{};
  std::optional<std::string> seeded_config{};  // the config's SHA-256, if the engine seeded the weights
  std::map<std::string, GpuLinks> gpus{};      // if the job had several: each one's links to the others

  NIGHTBENCH_FIELDS(folder, repository, files, variables, reported, build_edits, server, implementation,
                    seeded_config, gpus)
};

NIGHTBENCH_ENUM(Better, higher, lower)

// The number formats that were really used.
struct NumberTypes {
  std::optional<std::string> weights;
  std::optional<std::string> activations;
  std::optional<std::string> kv_cache;
  std::optional<std::string> quantization;  // scheme and group size
  NIGHTBENCH_FIELDS(weights, activations, kv_cache, quantization)
};

struct ModelShape {
  std::optional<std::string> architecture;
  std::optional<int64_t> hidden_size;
  std::optional<int64_t> layers;
  std::optional<int64_t> parameters;
  NIGHTBENCH_FIELDS(architecture, hidden_size, layers, parameters)
};

struct Output {
  std::optional<std::string> sha256;  // of the generated tokens
  std::optional<int> fingerprint_version;
  std::optional<std::vector<double>> fingerprint;  // chosen logits on fixed tokens
  NIGHTBENCH_FIELDS(sha256, fingerprint_version, fingerprint)
};

// A run of the job that something disturbed, and that was done again.
struct DiscardedRun {
  std::set<Flag> flags;
  std::string reason;
  Status status = Status::ok;
  std::optional<std::string> started_at;
  Metrics metrics;
  NIGHTBENCH_FIELDS(flags, reason, status, started_at, metrics)
};

// Where a result that another tool measured came from.
struct Origin {
  std::string format;
  std::string file;  // its name, with no folder
  std::string sha256;
  std::string measurement;                      // a hash of what the file says, however it was saved
  std::map<std::string, std::string> supplied;  // the values of `nightbench import --set`
  Params hardware;                              // as much as is known, under Hardware's names
  Params metadata;
  std::vector<std::string> notes;  // what was repaired or assumed
  NIGHTBENCH_FIELDS(format, file, sha256, measurement, supplied, hardware, metadata, notes)
};

inline constexpr std::string_view kImportSource = "import";

// A job's outcome. Its canonical JSON, as stored, is called its record, which `record_sha256` covers.
struct Result {
  int record_version = 1;
  ResultId id;
  JobIdentity job;
  SeriesId series_id;   // see docs/results.md#pooling
  ResultId supersedes;  // the earlier result that this one replaces
  std::string source = "sweep";
  Status status = Status::failed;
  std::optional<std::string> error;
  std::set<Flag> flags;
  Params params;
  MachineId machine_id;
  std::optional<std::string> machine_name;
  std::optional<std::string> agent_version;
  std::optional<Hardware> hardware;
  std::optional<Checkpoint> checkpoint;
  ModelShape model;
  Code code;
  NumberTypes types;
  Output output;
  Metrics metrics;
  std::optional<std::string> started_at;
  std::optional<std::string> finished_at;
  std::optional<std::string> device_id;
  std::optional<std::string> disturbance;  // what the sensors saw, behind the flags
  std::vector<DiscardedRun> discarded;
  std::map<std::string, MetricSummary> summaries;  // another tool's own figures, which stand as they are
  std::optional<Origin> origin;                    // set for an imported result
  ResultId reproduces;                             // the result that `nightbench reproduce` ran again
  bool adaptive = false;                 // its point's trials stopped when their interval was narrow
  std::optional<JobSetup> setup;         // none for an import, and in records from before it was noted
  std::map<std::string, Better> better;  // by metric, where its engine declared that
  std::vector<RequestRow> requests;      // of a server, warm-ups first
  ModelsByEngine models_by_engine{};     // the mapping that its `model` came from, if any
  std::optional<QualityScore> quality{};
  bool confirms = false;  // see JobPurpose

  static void fields(auto& self, auto&& field) {
    NIGHTBENCH_EACH_FIELD(record_version);
    field("result_id", self.id);
    JobIdentity::fields(self.job, field);
    NIGHTBENCH_EACH_FIELD(series_id, supersedes, source, status, error, flags, params, machine_id,
                          machine_name, agent_version, hardware, checkpoint, model, code, types, output,
                          metrics, started_at, finished_at, device_id, disturbance, discarded, summaries,
                          origin, reproduces, adaptive, setup, better, requests, models_by_engine, quality,
                          confirms);
  }
};

// A result with the exact bytes of its record.
struct StoredResult {
  std::string record;
  std::string record_sha256;
  std::string log;
  NIGHTBENCH_FIELDS(record, record_sha256, log)
};

std::string to_record(const Result& result);
// Throws an input error for a malformed record, or one of a newer version.
Result from_record(std::string_view record);

// Makes a result with no measurements, filled in from the job alone.
Result result_for(const Job& job, Status status, std::optional<std::string> error);
// Sets the result's `job`, `id` and `series_id`, overwriting whatever an agent put there.
void identify(Result& result, const JobIdentity& job);

// Returns the parameters that identify a result. Those that a command reported are left out, and a command's
// `threads` defaults to the slot's `cores`.
Params identifying_params(Params params, const std::set<std::string>& reported, std::optional<int64_t> cores);

// Records a parameter that a command reported. Throws an input error if the sweep set another value.
void note_reported(Result& result, const std::string& name, const Value& value);

// Masks secrets for display, since older records were stored unmasked. The hash stays that of the original.
StoredResult without_secrets(StoredResult stored);
// Masks secrets in the result's free text, such as its error, code and setup. It leaves `params` alone.
void mask_secrets(Result& result);

// Records a type such as Q4_K_M as that of the weights and, unless it is a float type, as their quantization.
// An empty type sets nothing.
void set_gguf_type(NumberTypes& types, const std::string& type);
// `types.quantization`, with a GGUF's type under its usual name however the record spells it.
std::optional<std::string> quantization_of(const Result& result);
std::optional<Precision> precision_of(const Result& result);
// Returns the parameters that are not at their defaults. An import has no defaults, so it keeps them all.
Params chosen_params(const Params& params, std::string_view source);

// Appends `seen` to the result's `disturbance`, unless it is there already.
void add_disturbance(Result& result, const std::string& seen);

}  // namespace nightbench
