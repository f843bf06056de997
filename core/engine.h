#pragma once

#include <string>
#include <vector>

#include "core/engines/list.h"
#include "core/parameters.h"

namespace nightbench {

// What the planner, storage and analysis know of an engine. They read these descriptors, and never name an
// engine. Running one is the job of its adapter: see agent/adapters/adapter.h.

// What the `model` parameter must name.
enum class ModelKind { safetensors_folder, gguf_file, safetensors_or_gguf, anything_or_none };
constexpr auto names_of(ModelKind /*unused*/) {
  return spellings("a folder of safetensors", "a GGUF file", "a folder of safetensors, or a GGUF file",
                   "anything, or none");
}

// What becomes of a free parameter: one that neither known_parameters() nor any descriptor declares.
enum class FreeParameters { refused, passed_to_tool, passed_to_own_program };
constexpr auto names_of(FreeParameters /*unused*/) {
  return spellings("refused", "options of its tool", "read by your code");
}

// Where a result's `precision` comes from when the sweep states none. Under `is_unknown` the parameter has no
// default, so stating any makes another point.
enum class UnstatedPrecision { is_the_default, is_the_files, is_the_files_if_quantized, is_unknown };

// What one point needs, for an engine whose points differ in that.
struct PointNeeds {
  bool model_files = true;   // false if `model` is only a name, with nothing to deliver
  bool bare_folder = false;  // the engine must see no file of the model's folder that is not hashed
  bool tokenizer = false;    // the model's tokenizer is delivered too
  bool model_code = false;   // and with it the Python files of the model's folder
  std::optional<std::string> workload{};  // a file of requests to deliver, as the sweep spells it
  // The host and port of a server that nightbench does not start. Only one job at a time may load it.
  std::optional<std::string> outside_server{};
  // The secrets that are surely meant for that server. It gets others only if the sweep has no other use for
  // them.
  std::set<std::string> outside_secrets{};
  // In each trial, the points that differ only in these share one process of the engine.
  std::set<std::string> load_parameters{};
};

struct PointMetrics {
  std::vector<std::string> shown;    // in tables; the first decides which point is best
  std::vector<std::string> guarded;  // by `nightbench compare`; the first is followed over time
};

struct EngineDescriptor {
  std::string name;     // the value of the `engine` parameter
  std::string summary;  // what it runs, in a few words
  ModelKind model = ModelKind::safetensors_folder;

  // Parameters that only this engine has. Under `engine: command` the same names are free parameters.
  std::vector<Parameter> parameters{};
  FreeParameters free_parameters = FreeParameters::refused;
  // Whether its programs read environment variables, so that env.NAME parameters apply.
  bool takes_variables = true;
  // Known parameters that the engine cannot honour. A job that sets one ends `unsupported`.
  std::vector<std::string> cannot_set{};
  UnstatedPrecision unstated_precision = UnstatedPrecision::is_the_default;

  // The parameter that names a program of the user's, if the engine can run one.
  std::string own_program_parameter{};
  // Free parameters, and text ones among `parameters`, could name a file or a host. So a job that sets one
  // needs an agent started with --allow-commands, unless the parameter is listed here.
  std::vector<std::string> harmless_parameters{};

  // The metrics that tables show and a gate checks, the most important first. If empty, they are chosen from
  // each result's metrics.
  std::vector<std::string> main_metrics{};

  // Of its own and its free parameters, spelt with underscores: those that never change the output, so that
  // points which differ in them share a quality score; and those that give up quality for speed.
  std::vector<std::string> speed_parameters{};
  std::vector<std::string> quality_parameters{};

  // Set if the engine is part of nightbench, so a model's config can be checked at submission.
  bool is_built_in = false;
  // Set if nightbench does not know what the engine does with a parameter. Then every parameter applies, no
  // default is recorded, and the values that the engine reports are checked against the sweep's.
  bool is_black_box = false;
  // A parameter whose name starts with this is an option of the engine's tool.
  std::string option_prefix{};

  // The parameter that chooses among the engine's tools. Its values may be keys of a `model` mapping.
  std::string tool_parameter{};
  // Set if the engine seeds weights by itself, for a `random:` config that nightbench cannot read.
  bool seeds_weights = false;

  // The rest is for what depends on a point's parameters, and each may be null. They must not throw for a
  // value of the wrong type, which an imported result may have.
  void (*add_derived)(Params& params) = nullptr;  // own parameters that follow from others
  // A parameter for which this is false is left out of the point and of its results.
  bool (*applies)(std::string_view parameter, const Params& complete) = nullptr;
  std::optional<Conflict> (*find_conflict)(const Params& complete) = nullptr;
  PointNeeds (*needs)(const Params& params) = nullptr;
  PointMetrics (*metrics)(const Params& params) = nullptr;                       // in place of `main_metrics`
  std::optional<std::string> (*why_unscored)(const Params& complete) = nullptr;  // see core/quality.h

  // One of `parameters`, or null.
  const Parameter* find_parameter(std::string_view parameter) const;
  // Whether the parameter is one of `parameters`, or has the `option_prefix`.
  bool declares(std::string_view parameter) const;
};

#define NIGHTBENCH_DECLARE_ENGINE(ID) EngineDescriptor ID##_engine();
NIGHTBENCH_ENGINES(NIGHTBENCH_DECLARE_ENGINE)
#undef NIGHTBENCH_DECLARE_ENGINE

const std::vector<EngineDescriptor>& engines();
// Null if the parameters name no engine of ours, as those of an imported result may.
const EngineDescriptor* find_engine(const Params& params);
// Returns the default engine if the parameters name none. Throws an `unsupported` error for an unknown
// engine.
const EngineDescriptor& engine_of(const Params& params);
// The first engine that has this among its own parameters, or null.
const EngineDescriptor* engine_declaring(std::string_view parameter);

// The names of the engines whose `model` must be of exactly this kind.
std::vector<std::string> engines_loading(ModelKind kind);
// For a message about a model that `refusing` cannot run: "; try engine: pytorch or mlx-lm".
std::string other_engines_hint(ModelKind kind, const EngineDescriptor& refusing);

PointNeeds needs_of(const Params& params);
// Nothing unless the point's engine chooses metrics by point.
std::optional<PointMetrics> point_metrics_of(const Params& params);
// Whether the point's model is a file that decides its precision.
bool has_precision_of_file(const Params& params);
bool is_of_black_box(const Params& params);
// Whether the point measures a program of the user's: a command, or PyTorch's `entry`.
bool runs_own_program(const Params& params);
// Whether the point could run or read anything that the user chooses, which an agent has to allow.
bool runs_user_code(const Params& complete);

// Whether the point's engine makes any use of a parameter that is not among known_parameters().
bool engine_takes(std::string_view parameter, const Params& complete);
// The first value that does not suit the type which the engine declares for it.
std::optional<Conflict> find_wrong_value(const EngineDescriptor& engine, const Params& params);

}  // namespace nightbench
