#include "agent/adapters/python_adapter.h"
#include "agent/adapters/tools.h"
#include "base/json.h"

namespace nightbench {
namespace {

std::vector<std::string> transformers_recipe(const Params& params, const std::string& model_path) {
  const KnownParams known(params);
  static const std::map<std::string, std::string> dtypes = {
      {"fp32", "float32"}, {"fp16", "float16"}, {"bf16", "bfloat16"}};
  const char* device = known.device == Device::cuda ? "cuda" : known.device == Device::metal ? "mps" : "cpu";
  std::vector<std::string> lines;
  if (const auto variables = environment_for(params); !variables.empty())
    lines.push_back(fmt::format("import os; os.environ.update({})", to_json_text(variables)));
  lines.emplace_back("import torch, transformers");
  lines.push_back(fmt::format("torch.set_num_threads({})", known.threads.value_or(1)));
  lines.push_back(fmt::format(
      R"(model = transformers.AutoModelForCausalLM.from_pretrained({}, dtype="{}", device_map="{}"{}))",
      to_json_text(model_path), lookup(dtypes, spelled(params, "precision")).value_or("auto"),
      gpu_count_of(params) > 1 ? "auto" : device,
      lookup(params, "trust_remote_code") == Value(true) ? ", trust_remote_code=True" : ""));
  if (known.compile) lines.emplace_back("model.forward = torch.compile(model.forward)");
  const bool has_kernel = known.attn_backend != AttentionKernel::flash;
  if (has_kernel)
    lines.push_back(
        fmt::format("with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.{}):",
                    known.attn_backend == AttentionKernel::math ? "MATH" : "EFFICIENT_ATTENTION"));
  lines.push_back(fmt::format(
      "{0}model.generate(torch.ones({1}, {2}, dtype=torch.long, device=model.device), do_sample=False, "
      "min_new_tokens={3}, max_new_tokens={3})",
      has_kernel ? "    " : "", known.batch, known.prompt_len, known.new_tokens));
  if (!known.dynamic || known.dynamic_length_multiplier > 0)
    lines.emplace_back("# It was measured on nightbench's own KV cache, which transformers lacks.");
  return lines;
}

}  // namespace

std::unique_ptr<Adapter> pytorch_adapter() {
  return python_adapter("nightbench_pytorch.py", transformers_recipe);
}

}  // namespace nightbench
