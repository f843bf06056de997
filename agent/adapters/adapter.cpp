#include "agent/adapters/adapter.h"

#include <array>

#include "agent/adapters/tools.h"

namespace nightbench {

const Adapter& adapter_for(const Params& params) {
#define NIGHTBENCH_MAKE_ADAPTER(ID) ID##_adapter(),
  static const std::array adapters = {NIGHTBENCH_ENGINES(NIGHTBENCH_MAKE_ADAPTER)};
#undef NIGHTBENCH_MAKE_ADAPTER
  return *adapters.at(static_cast<size_t>(&engine_of(params) - engines().data()));
}

void check_supported(const Path& engine_folder, const Params& params) {
  adapter_for(params).check(engine_folder, params);
  const EngineDescriptor& engine = engine_of(params);
  for (const std::string& name : engine.cannot_set) {
    if (canonical_params(params).contains(name))
      throw unsupported_error("{} has no way to set {}", engine.name, name);
  }
}

void check_model_kind(const std::string& tool, ModelKind kind, const Path& model) {
  const bool is_folder = std::filesystem::is_directory(model);
  if (kind != ModelKind::anything_or_none && is_folder != (kind == ModelKind::safetensors_folder))
    throw unsupported_error("{} needs {}, and this model is {}", tool, name_of(kind),
                            is_folder ? name_of(ModelKind::safetensors_folder) : "one file");
}

Launch launch_of(const EngineSite& site, const EngineInput& input) {
  Launch launch{.folder = site.working_folder(), .environment = environment_for(input.params)};
  std::error_code denied;
  if (input.model_path) launch.model = std::filesystem::weakly_canonical(*input.model_path, denied);
  adapter_for(input.params).name_programs(site, input, launch);
  return launch;
}

}  // namespace nightbench
