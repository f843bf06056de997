#include "core/engine.h"

namespace nightbench {

EngineDescriptor native_engine() {
  return {.name = "native",
          .summary = "nightbench's own kernels",
          .model = ModelKind::safetensors_or_gguf,
          .takes_variables = false,
          .cannot_set = {"gpu_count"},
          .main_metrics = {"decode.throughput", "prefill.throughput"},
          .is_built_in = true};
}

}  // namespace nightbench
