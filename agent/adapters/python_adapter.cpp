#include "agent/adapters/python_adapter.h"

#include "agent/adapters/model_facts.h"
#include "agent/adapters/native_calibration.h"
#include "core/known_params.h"

namespace nightbench {
namespace {

// The native engine measures them, on one device.
std::optional<DeviceLimits> limits_for_framework(const Preparation& with, const EngineInput& input) {
  const KnownParams known(input.params);
  if (!std::filesystem::exists(native_program(with.site.engine_folder, known.device))) return std::nullopt;
  EngineSite site = with.site;
  site.checkout.reset();
  const Preparation native{site,         with.models,   with.sensors,
                           with.machine, with.hardware, with.has_device_alone};
  return device_limits(native, {.params = with_defaults({{"device", name_of(known.device)}})});
}

class PythonAdapter : public Adapter {
 public:
  PythonAdapter(std::string script, PythonRecipe own) : script_(std::move(script)), recipe_(own) {}

  bool prepare(const Preparation& with, EngineInput& input, Attempt& attempt) const override {
    python_for(with.site, input);
    if (keeps_own_precision(input)) {
      input.params.erase("precision");
      attempt.result.params.erase("precision");
    }
    if (!runs_own_program(input.params)) input.calibration.limits = limits_for_framework(with, input);
    return true;
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    site.run_program(command(site, input), input, attempt);
    // The default is not recorded where the framework chose a kernel by itself.
    Result& result = attempt.result;
    if (result.setup && !input.named.contains("attn_backend") &&
        result.setup->implementation.contains("attention") &&
        result.setup->implementation.at("attention") != spelled(result.params, "attn_backend"))
      result.params.erase("attn_backend");
  }

  QualityScore score(const Preparation& with, const EngineInput& job, const QualityOrder& order,
                     Attempt& attempt) const override {
    if (job.seeds_weights)
      throw unsupported_error("each framework seeds other weights for this architecture");
    EngineInput input = job;
    if (!order.distributions || keeps_own_precision(input)) input.params.erase("precision");
    std::vector<std::string> arguments = command(with.site, input);
    arguments.emplace_back("score");
    return with.site.run_scoring(arguments, input, order, attempt);
  }

  std::vector<std::string> recipe(const Params& params, const std::string& model_path) const override {
    return params.contains("entry") ? std::vector<std::string>() : recipe_(params, model_path);
  }

  void name_programs(const EngineSite& /*site*/, const EngineInput& input, Launch& launch) const override {
    if (input.params.contains("entry")) launch.entry = param(input.params, "entry").spelled();
  }

 private:
  static bool keeps_own_precision(const EngineInput& input) {
    return !input.named.contains("precision") && input.model_path && comes_quantized(*input.model_path);
  }

  std::vector<std::string> command(const EngineSite& site, const EngineInput& input) const {
    return {python_for(site, input), "-B", site.engine_folder / "nightbench-engine-python" / script_};
  }

  static std::string python_for(const EngineSite& site, const EngineInput& input) {
    const bool is_named = input.params.contains("python");
    std::string python = is_named ? param(input.params, "python").spelled() : site.tools.python;
    if (python.find('/') != std::string::npos) python = site.checkout.value_or(site.folder) / python;
    if (!can_run(python))
      throw unsupported_error("there is no {}{}", python,
                              is_named ? "" : "; name one with --python or NIGHTBENCH_PYTHON");
    return python;
  }

  std::string script_;
  PythonRecipe recipe_;
};

}  // namespace

std::unique_ptr<Adapter> python_adapter(std::string script, PythonRecipe recipe) {
  return std::make_unique<PythonAdapter>(std::move(script), recipe);
}

}  // namespace nightbench
