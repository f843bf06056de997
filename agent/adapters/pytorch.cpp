#include "agent/adapters/adapter.h"
#include "base/json.h"
#include "core/model_folder.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

bool comes_quantized(const Path& model) {
  if (!std::filesystem::is_directory(model)) return false;
  const Json config = parse_json(decode_text(read_file(model / kConfigFile, kMaxConfigBytes), kConfigFile));
  return config.contains("quantization_config") && !config.at("quantization_config").is_null();
}

class PytorchAdapter : public Adapter {
 public:
  bool prepare(const Preparation& with, EngineInput& input, Attempt& attempt) const override {
    if (!with.site.precision_is_stated && input.model_path && comes_quantized(*input.model_path)) {
      input.params.erase("precision");
      attempt.result.params.erase("precision");
    }
    return true;
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    const bool is_named = input.params.contains("python");
    std::string python = is_named ? param(input.params, "python").spelled() : site.tools.python;
    if (python.find('/') != std::string::npos) python = site.checkout.value_or(site.folder) / python;
    if (!can_run(python))
      throw unsupported_error("there is no {}{}", python,
                              is_named ? "" : "; name one with --python or NIGHTBENCH_PYTHON");
    site.run_program({python, "-B", site.engine_folder / "nightbench-engine-pytorch"}, input, attempt);
  }

  void name_programs(const EngineSite& /*site*/, const EngineInput& input, Launch& launch) const override {
    if (input.params.contains("entry")) launch.entry = param(input.params, "entry").spelled();
  }
};

}  // namespace

std::unique_ptr<Adapter> pytorch_adapter() { return std::make_unique<PytorchAdapter>(); }

}  // namespace nightbench
