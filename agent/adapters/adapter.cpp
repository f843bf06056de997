#include "agent/adapters/adapter.h"

#include <array>

#include "agent/adapters/tools.h"
#include "core/gguf_names.h"
#include "core/model_folder.h"
#include "engine/model/weight_files.h"

namespace nightbench {

const Adapter& adapter_for(const Params& params) {
#define NIGHTBENCH_MAKE_ADAPTER(ID) ID##_adapter(),
  static const std::array adapters = {NIGHTBENCH_ENGINES(NIGHTBENCH_MAKE_ADAPTER)};
#undef NIGHTBENCH_MAKE_ADAPTER
  return *adapters.at(static_cast<size_t>(&engine_of(params) - engines().data()));
}

void check_supported(const Path& engine_folder, const Params& params) {
  const EngineDescriptor& engine = engine_of(params);
  for (const std::string& name : engine.cannot_set) {
    if (canonical_params(params).contains(name))
      throw unsupported_error("{} has no way to set {}", engine.name, name);
  }
  adapter_for(params).check(engine_folder, params);
}

void check_model_kind(const std::string& tool, ModelKind kind, const Path& model) {
  const bool is_folder = std::filesystem::is_directory(model);
  if (kind == ModelKind::safetensors_or_gguf && !is_folder && !names_gguf(model.native()) &&
      read_at(model, 0, 4) != "GGUF")
    throw unsupported_error("{} needs {}, and this model is a file of another kind", tool, name_of(kind));
  if (kind == (is_folder ? ModelKind::gguf_file : ModelKind::safetensors_folder))
    throw unsupported_error("{} needs {}, and this model is {}", tool, name_of(kind),
                            is_folder ? name_of(ModelKind::safetensors_folder) : "one file");
}

void check_model(const EngineDescriptor& engine, const Path& model, bool has_weights) {
  const bool is_folder = std::filesystem::is_directory(model);
  try {
    check_model_kind(engine.name, engine.model, model);
    if (engine.is_built_in) {
      describe_model(read_config(model));
      if (is_folder) check_are_safetensors(weight_file_names(model));
    }
    if (!has_weights && !engine.seeds_weights)
      throw unsupported_error(
          "{} needs weights, and nightbench can seed those only for its own architectures", engine.name);
  } catch (const Error& error) {
    if (error.fault() != Fault::unsupported) throw;
    const bool is_gguf = !is_folder && read_at(model, 0, 4) == "GGUF";
    throw unsupported_error("{}{}", error.what(),
                            is_folder ? other_engines_hint(ModelKind::safetensors_folder, engine)
                            : is_gguf ? other_engines_hint(ModelKind::gguf_file, engine)
                                      : "");
  }
}

Launch launch_of(const EngineSite& site, const EngineInput& input) {
  Launch launch{.folder = site.working_folder(), .environment = environment_for(input.params)};
  std::error_code denied;
  if (input.model_path) launch.model = std::filesystem::weakly_canonical(*input.model_path, denied);
  adapter_for(input.params).name_programs(site, input, launch);
  return launch;
}

}  // namespace nightbench
