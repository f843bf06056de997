#include "agent/adapters/python_adapter.h"

#include <algorithm>
#include <array>

#include "agent/adapters/native_calibration.h"
#include "base/json.h"
#include "core/known_params.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

bool comes_quantized(const Path& model) {
  if (!std::filesystem::is_directory(model)) return false;
  const Json config =
      parse_json(config_as_json(decode_text(read_file(model / kConfigFile, kMaxConfigBytes), kConfigFile)));
  const auto names_scheme = [](const Json& part) {
    return std::ranges::any_of(std::array{"quantization_config", "quantization"}, [&](const char* key) {
      return part.contains(key) && part.at(key).is_object();
    });
  };
  return names_scheme(config) || (config.contains("text_config") && names_scheme(config.at("text_config")));
}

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
  explicit PythonAdapter(std::string script) : script_(std::move(script)) {}

  bool prepare(const Preparation& with, EngineInput& input, Attempt& attempt) const override {
    python_for(with.site, input);
    if (!input.named.contains("precision") && input.model_path && comes_quantized(*input.model_path)) {
      input.params.erase("precision");
      attempt.result.params.erase("precision");
    }
    if (!runs_own_program(input.params)) input.calibration.limits = limits_for_framework(with, input);
    return true;
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    site.run_program(
        {python_for(site, input), "-B", site.engine_folder / "nightbench-engine-python" / script_}, input,
        attempt);
    // The default is not recorded where the framework chose a kernel by itself.
    Result& result = attempt.result;
    if (result.setup && !input.named.contains("attn_backend") &&
        result.setup->implementation.contains("attention") &&
        result.setup->implementation.at("attention") != spelled(result.params, "attn_backend"))
      result.params.erase("attn_backend");
  }

  void name_programs(const EngineSite& /*site*/, const EngineInput& input, Launch& launch) const override {
    if (input.params.contains("entry")) launch.entry = param(input.params, "entry").spelled();
  }

 private:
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
};

}  // namespace

std::unique_ptr<Adapter> python_adapter(std::string script) {
  return std::make_unique<PythonAdapter>(std::move(script));
}

}  // namespace nightbench
