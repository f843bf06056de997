#include "core/engine.h"

#include <algorithm>

#include "base/error.h"
#include "core/gguf_names.h"

namespace nightbench {

const Parameter* EngineDescriptor::find_parameter(std::string_view parameter) const {
  return find_by(parameters, parameter, &Parameter::name);
}

bool EngineDescriptor::declares(std::string_view parameter) const {
  return find_parameter(parameter) != nullptr ||
         (!option_prefix.empty() && parameter.starts_with(option_prefix) && parameter != option_prefix);
}

const std::vector<EngineDescriptor>& engines() {
#define NIGHTBENCH_DESCRIBE(ID) ID##_engine(),
  static const std::vector<EngineDescriptor> all = {NIGHTBENCH_ENGINES(NIGHTBENCH_DESCRIBE)};
#undef NIGHTBENCH_DESCRIBE
  return all;
}

const EngineDescriptor* find_engine(const Params& params) {
  return find_by(engines(), spelled(params, "engine"), &EngineDescriptor::name);
}

const EngineDescriptor& engine_of(const Params& params) {
  if (const EngineDescriptor* engine = find_engine(params)) return *engine;
  if (!params.contains("engine")) return engines().front();
  throw unsupported_error("this release has no engine '{}'; upgrade nightbench here",
                          shorten(param(params, "engine").spelled(), 80));
}

const EngineDescriptor* engine_declaring(std::string_view parameter) {
  return find_by(engines(), true, [&](const auto& one) { return one.declares(parameter); });
}

std::vector<std::string> engines_loading(ModelKind kind) {
  std::vector<std::string> names;
  for (const EngineDescriptor& engine : engines()) {
    if (engine.model == kind) names.push_back(engine.name);
  }
  return names;
}

std::string other_engines_hint(ModelKind kind, const EngineDescriptor& refusing) {
  std::vector<std::string> names = engines_loading(kind);
  std::erase(names, refusing.name);
  return names.empty() ? "" : "; try engine: " + join(names, " or ");
}

bool has_precision_of_file(const Params& params) {
  const EngineDescriptor* engine = find_engine(params);
  return engine != nullptr &&
         (engine->unstated_precision == UnstatedPrecision::is_the_files ||
          (engine->model == ModelKind::safetensors_or_gguf && names_gguf(spelled(params, "model"))));
}

PointNeeds needs_of(const Params& params) {
  const EngineDescriptor* engine = find_engine(params);
  return engine != nullptr && engine->needs != nullptr ? engine->needs(params) : PointNeeds{};
}

std::optional<PointMetrics> point_metrics_of(const Params& params) {
  const EngineDescriptor* engine = find_engine(params);
  if (engine == nullptr || engine->metrics == nullptr) return std::nullopt;
  return engine->metrics(params);
}

bool is_of_black_box(const Params& params) {
  const EngineDescriptor* engine = find_engine(params);
  return engine != nullptr && engine->is_black_box;
}

bool runs_own_program(const Params& params) {
  const EngineDescriptor* engine = find_engine(params);
  return engine != nullptr && (engine->is_black_box || params.contains(engine->own_program_parameter));
}

bool runs_user_code(const Params& complete) {
  const EngineDescriptor& engine = engine_of(complete);
  const auto is_harmless = [&](const Params::value_type& entry) {
    if (find_parameter(entry.first) != nullptr || !engine_takes(entry.first, complete)) return true;
    const Parameter* declared = engine.find_parameter(entry.first);
    return (declared != nullptr && declared->type != ParameterType::text && !declared->holds_list()) ||
           std::ranges::count(engine.harmless_parameters, entry.first) > 0;
  };
  return runs_own_program(complete) || complete.contains("repo") || needs_of(complete).model_code ||
         !std::ranges::all_of(complete, is_harmless);
}

bool engine_takes(std::string_view parameter, const Params& complete) {
  const EngineDescriptor& engine = engine_of(complete);
  if (parameter.starts_with(kEnvironmentPrefix)) return engine.takes_variables || complete.contains("build");
  if (engine.declares(parameter)) return true;
  switch (engine.free_parameters) {
    case FreeParameters::passed_to_tool: return engine_declaring(parameter) == nullptr;
    case FreeParameters::passed_to_own_program: return runs_own_program(complete);
    default: return false;
  }
}

std::optional<Conflict> find_wrong_value(const EngineDescriptor& engine, const Params& params) {
  for (const Parameter& declared : engine.parameters) {
    const auto given = params.find(declared.name);
    if (given == params.end() || declared.type == ParameterType::text) continue;
    try {
      declared.read(given->second.spelled());
    } catch (const Error& error) {
      return Conflict{declared.name, error.what()};
    }
  }
  return std::nullopt;
}

}  // namespace nightbench
