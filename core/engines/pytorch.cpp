#include "base/ranges.h"
#include "core/engine.h"

namespace nightbench {
namespace {

std::optional<Conflict> find_wrong_entry(const Params& params) {
  if (!params.contains("entry") || split(spelled(params, "entry"), ':').size() == 2) return std::nullopt;
  return Conflict{"entry", "entry names a function, as in package.module:function"};
}

}  // namespace

EngineDescriptor pytorch_engine() {
  return {.name = "pytorch",
          .summary = "transformers, or your own model",
          .parameters = {{"python", ParameterType::text},
                         {"entry", ParameterType::text},
                         {"trust_remote_code", ParameterType::flag, false}},
          .free_parameters = FreeParameters::passed_to_own_program,
          .unstated_precision = UnstatedPrecision::is_the_files_if_quantized,
          .own_program_parameter = "entry",
          .main_metrics = {"decode.throughput", "prefill.throughput"},
          .seeds_weights = true,
          .find_conflict = find_wrong_entry,
          .needs = [](const Params& params) {
            const bool trusts = lookup(params, "trust_remote_code") == Value(true);
            return PointNeeds{
                .bare_folder = !params.contains("entry"), .tokenizer = trusts, .model_code = trusts};
          }};
}

}  // namespace nightbench
