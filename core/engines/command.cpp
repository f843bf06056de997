#include "core/engine.h"

namespace nightbench {

EngineDescriptor command_engine() {
  return {.name = "command",
          .summary = "any program",
          .model = ModelKind::anything_or_none,
          .free_parameters = FreeParameters::passed_to_own_program,
          .own_program_parameter = "command",
          .is_black_box = true};
}

}  // namespace nightbench
