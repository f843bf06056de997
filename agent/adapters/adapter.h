#pragma once

#include <memory>

#include "agent/adapters/engine_site.h"
#include "agent/job/model_store.h"
#include "agent/job/reached_files.h"
#include "core/engine.h"
#include "core/known_params.h"
#include "machine/sensors.h"

namespace nightbench {

// What an adapter may use to get a job ready, once the job has its device and its model.
struct Preparation {
  const EngineSite& site;
  const ModelStore& models;
  const Sensors& sensors;
  MachineId machine;
  Hardware hardware;
  bool has_device_alone = true;  // no other slot of this agent uses it
  std::optional<Checkpoint> checkpoint{};
};

// How an agent runs one engine: it finds the engine's tool, builds its command, and turns its output into a
// result. The job runner does all that is common to engines: locks, models, builds, sensors and reruns.
//
// One adapter serves all slots at once, so it keeps no state. To end a job `unsupported`, throw
// unsupported_error(); any other Error ends it `failed`.
class Adapter {
 public:
  virtual ~Adapter() = default;

  // Refuses parameters that the engine cannot honour, before anything is built or fetched. `engine_folder`
  // holds nightbench's own programs.
  virtual void check(const Path& /*engine_folder*/, const Params& /*params*/) const {}
  // Called once, before a job is timed. Returns false if it has ended the attempt.
  virtual bool prepare(const Preparation& /*with*/, EngineInput& /*input*/, Attempt& /*attempt*/) const {
    return true;
  }
  // Runs one trial, and leaves its status, metrics and log in `attempt`. For a tool that writes events, that
  // is one call of EngineSite::run_program(). It is called again if the machine was disturbed.
  virtual void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const = 0;

  // Scores the job's numerics, or makes a reference: see docs/quality.md. For a program that reads its order
  // from a file, that is one call of EngineSite::run_scoring().
  virtual QualityScore score(const Preparation& /*with*/, const EngineInput& /*input*/,
                             const QualityOrder& /*order*/, Attempt& /*attempt*/) const {
    throw unsupported_error("its engine does not give its logits");
  }
  // Returns the lines that run this setting without nightbench. `params` has its defaults.
  virtual std::vector<std::string> recipe(const Params& /*params*/, const std::string& /*model_path*/) const {
    return {};
  }

  // Sets `launch.arguments` or `launch.entry` to what the job starts. The files that those refer to are
  // hashed, so that results from two builds of a tool are not pooled.
  virtual void name_programs(const EngineSite& /*site*/, const EngineInput& /*input*/,
                             Launch& /*launch*/) const {}
  // Returns the file, if any, that the job writes outside its scratch folder. Jobs that share one take turns.
  virtual std::optional<Path> results_file(const EngineSite& /*site*/, const EngineInput& /*input*/) const {
    return std::nullopt;
  }
};

#define NIGHTBENCH_DECLARE_ADAPTER(ID) std::unique_ptr<Adapter> ID##_adapter();
NIGHTBENCH_ENGINES(NIGHTBENCH_DECLARE_ADAPTER)
#undef NIGHTBENCH_DECLARE_ADAPTER

const Adapter& adapter_for(const Params& params);

// Throws an `unsupported` error for parameters that the engine's descriptor or its adapter rules out.
void check_supported(const Path& engine_folder, const Params& params);
// Each throws an `unsupported` error for a model that the engine or the tool does not load. One with no
// weights is a `random:` config.
void check_model(const EngineDescriptor& engine, const Path& model, bool has_weights);
void check_model_kind(const std::string& tool, ModelKind kind, const Path& model);
// Returns the program that the job starts, with its working folder and environment variables.
Launch launch_of(const EngineSite& site, const EngineInput& input);

}  // namespace nightbench
