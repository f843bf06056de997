#include "agent/adapters/adapter.h"
#include "agent/adapters/native_calibration.h"
#include "base/folders.h"
#include "base/json.h"
#include "core/gguf_names.h"
#include "engine/model/settings.h"

namespace nightbench {
namespace {

void require_program(const Path& program, Device device) {
  if (std::filesystem::exists(program)) return;
  throw unsupported_error("there is no engine {}{}", program.native(),
                          device == Device::cpu
                              ? ""
                              : fmt::format("; it is built only where {} is installed",
                                            device == Device::cuda ? "the CUDA toolkit" : "MLX"));
}

// A GGUF's weights run as they are, so the file decides the precision. Returns whether the model is one.
bool settle_precision(const EngineInput& input, Result& result) {
  if (!input.model_path || std::filesystem::is_directory(*input.model_path)) return false;
  const std::string type = read_config(*input.model_path).gguf.value().type;
  const std::optional<Precision> precision = precision_of_gguf_type(type);
  if (const Precision stated = KnownParams(input.params).precision;
      input.named.contains("precision") && stated != precision)
    throw unsupported_error("the GGUF file is {}, and the native engine cannot run it as {}", type,
                            name_of(stated));
  result.params.erase("precision");
  if (precision) result.params["precision"] = name_of(*precision);
  return true;
}

class NativeAdapter : public Adapter {
 public:
  void check(const Path& engine_folder, const Params& params) const override {
    const KnownParams known(params);
    if (!known.repo) require_program(native_program(engine_folder, known.device), known.device);
  }

  bool prepare(const Preparation& with, EngineInput& input, Attempt& attempt) const override {
    const KnownParams known(input.params);
    require_program(native_program(with.site, input.params), known.device);
    const bool is_gguf = settle_precision(input, attempt.result);
    if (const auto failed = failed_check(with, input)) {
      const bool ran = failed->result.status != Status::unsupported;
      attempt.result.status = failed->result.status;
      attempt.result.error =
          (ran ? "the engine failed its check on a small model: " : "") + failed->result.error.value_or("");
      attempt.result.code = failed->result.code;
      attempt.log = failed->log;
      return false;
    }
    // A GGUF has no original weights to measure its error against.
    if (is_quantized(known.precision) && !is_gguf)
      input.calibration.exact_fingerprint = reference_fingerprint(with, input);
    input.calibration.limits = device_limits(with, input);
    return true;
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    constexpr int kLoaderFailed = 127;
    settle_precision(input, attempt.result);
    site.run_program({native_program(site, input.params), name_of(site.task)}, input, attempt);
    if (attempt.exit_code == kLoaderFailed && KnownParams(input.params).device == Device::cuda) {
      attempt.result.status = Status::unsupported;
      attempt.result.error = "CUDA's libraries are missing" + last_line(attempt.log);
    }
  }

  // A reference may come from any device, so a machine with no engine for its GPU makes it on the CPU.
  QualityScore score(const Preparation& with, const EngineInput& job, const QualityOrder& order,
                     Attempt& attempt) const override {
    EngineInput input = job;
    if (!order.distributions && !std::filesystem::exists(native_program(with.site, input.params)))
      input.params["device"] = name_of(Device::cpu);
    require_program(native_program(with.site, input.params), KnownParams(input.params).device);
    if (const auto failed = failed_check(with, input))
      throw unsupported_error("the engine did not pass its check on a small model: {}",
                              failed->result.error.value_or(""));
    return with.site.run_scoring({native_program(with.site, input.params), name_of(EngineTask::score)}, input,
                                 order, attempt);
  }

  std::vector<std::string> recipe(const Params& params, const std::string& model_path) const override {
    Params chosen = canonical_params(params);
    for (const char* name : {"model", "repo", "commit", "build"}) chosen.erase(name);
    const std::string input = canonical_json({{"params", encode(chosen)}, {"model_path", model_path}});
    return {fmt::format("echo {} | NIGHTBENCH_EVENTS=/dev/stdout {} measure", shell_quoted(input),
                        shell_quoted(native_program(program_folder(), KnownParams(params).device)))};
  }

  void name_programs(const EngineSite& site, const EngineInput& input, Launch& launch) const override {
    launch.arguments = {native_program(site, input.params)};
  }
};

}  // namespace

Path native_program(const Path& folder, Device device) {
  if (device == Device::cuda) return folder / "nightbench-engine-cuda";
  return folder / (device == Device::metal ? "nightbench-engine-apple" : "nightbench-engine");
}

Path native_program(const EngineSite& site, const Params& params) {
  return native_program(site.checkout ? *site.checkout / "build/bin" : site.engine_folder,
                        KnownParams(params).device);
}

std::unique_ptr<Adapter> native_adapter() { return std::make_unique<NativeAdapter>(); }

}  // namespace nightbench
