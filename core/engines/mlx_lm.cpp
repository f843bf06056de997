#include "base/ranges.h"
#include "core/engine.h"

namespace nightbench {

EngineDescriptor mlx_lm_engine() {
  return {.name = "mlx-lm",
          .summary = "mlx-lm's models",
          .parameters = {{"python", ParameterType::text}, {"trust_remote_code", ParameterType::flag, false}},
          .cannot_set = {"gpu_count", "attn_backend", "dynamic", "dynamic_length_multiplier", "compile",
                         "policy"},
          .unstated_precision = UnstatedPrecision::is_the_files_if_quantized,
          .main_metrics = {"decode.throughput", "prefill.throughput"},
          .seeds_weights = true,
          // mlx-lm reads whatever weights and settings lie in the folder, so it gets one of only known files.
          .needs = [](const Params& params) {
            return PointNeeds{.tokenizer = true,
                              .model_code = lookup(params, "trust_remote_code") == Value(true)};
          }};
}

}  // namespace nightbench
