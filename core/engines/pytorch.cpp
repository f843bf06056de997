#include "core/engine.h"

namespace nightbench {

EngineDescriptor pytorch_engine() {
  return {.name = "pytorch",
          .summary = "transformers, or your own model",
          .parameters = {{"python", ParameterType::text}, {"entry", ParameterType::text}},
          .free_parameters = FreeParameters::passed_to_own_program,
          .unstated_precision = UnstatedPrecision::is_the_files_if_quantized,
          .own_program_parameter = "entry",
          .main_metrics = {"decode.throughput", "prefill.throughput"}};
}

}  // namespace nightbench
