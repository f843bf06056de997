#include "agent/adapters/python_adapter.h"
#include "agent/adapters/tools.h"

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
  const char* trust = lookup(params, "trust_remote_code") == Value(true) ? " --trust-remote-code" : "";
  std::vector<std::string> lines;
  if (const auto variables = environment_for(params); !variables.empty())
    lines.push_back("export " + command_line(variables, {}));
  if (conversion)
    lines.push_back(fmt::format("mlx_lm convert --hf-path {} --mlx-path converted {}{}",
                                shell_quoted(model_path), *conversion, trust));
  lines.push_back(
      fmt::format("mlx_lm benchmark --model {} --batch-size {} --prompt-tokens {} --generation-tokens {}{}",
                  conversion ? "converted" : shell_quoted(model_path), known.batch, known.prompt_len,
                  known.new_tokens, trust));
  return lines;
}

}  // namespace

std::unique_ptr<Adapter> mlx_lm_adapter() { return python_adapter("nightbench_mlx.py", mlx_lm_recipe); }

}  // namespace nightbench
