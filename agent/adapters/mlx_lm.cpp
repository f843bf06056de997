#include "agent/adapters/python_adapter.h"

namespace nightbench {
namespace {

std::vector<std::string> mlx_lm_recipe(const Params& params, const std::string& model_path) {
  const KnownParams known(params);
  static const std::map<std::string, std::string> conversions = {{"fp32", "--dtype float32"},
                                                                 {"fp16", "--dtype float16"},
                                                                 {"bf16", "--dtype bfloat16"},
                                                                 {"int8", "--quantize --q-bits 8"},
                                                                 {"int4", "--quantize --q-bits 4"}};
  const auto conversion = lookup(conversions, spelled(params, "precision"));
  std::vector<std::string> lines;
  if (conversion)
    lines.push_back(fmt::format("mlx_lm convert --hf-path {} --mlx-path converted {}",
                                shell_quoted(model_path), *conversion));
  lines.push_back(fmt::format(
      "mlx_lm benchmark --model {} --batch-size {} --prompt-tokens {} --generation-tokens {}",
      conversion ? "converted" : shell_quoted(model_path), known.batch, known.prompt_len, known.new_tokens));
  return lines;
}

}  // namespace

std::unique_ptr<Adapter> mlx_lm_adapter() { return python_adapter("nightbench_mlx.py", mlx_lm_recipe); }

}  // namespace nightbench
