#include "agent/adapters/engines.h"

#include "agent/adapters/llama_bench.h"
#include "base/folders.h"
#include "core/parameters.h"

namespace nightbench {

Path native_engine(const Path& folder, const Params& params) {
  const auto device = choice<Device>(params, "device");
  if (device == Device::cuda) return folder / "nightbench-engine-cuda";
  return folder / (device == Device::metal ? "nightbench-engine-apple" : "nightbench-engine");
}

std::string fill_placeholders(std::string_view argument, const Params& params) {
  std::string filled;
  for (size_t at = 0; at < argument.size(); ++at) {
    const size_t close = argument[at] == '{' ? argument.find_first_of("{}", at + 1) : std::string_view::npos;
    const auto found = close != std::string_view::npos && argument[close] == '}'
                           ? params.find(argument.substr(at + 1, close - at - 1))
                           : params.end();
    if (found == params.end() || found->first == "command") {
      filled += argument[at];
    } else {
      filled += found->second.spelled();
      at = close;
    }
  }
  return filled;
}

void check_engine_exists(const Path& folder, const Params& params) {
  const auto engine = choice<EngineKind>(params, "engine");
  if (engine == EngineKind::llama_cpp) check_llama_parameters(params);
  if (engine != EngineKind::native || params.contains("repo")) return;
  if (!std::filesystem::exists(native_engine(folder, params))) {
    const auto device = choice<Device>(params, "device");
    throw unsupported_error("there is no engine {}{}", native_engine(folder, params).native(),
                            device == Device::cpu
                                ? ""
                                : fmt::format("; it is built only where {} is installed",
                                              device == Device::cuda ? "the CUDA toolkit" : "MLX"));
  }
}

std::map<std::string, std::string> environment_for(const Params& params) {
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : params) {
    if (name.starts_with(kEnvironmentPrefix) && name != kEnvironmentPrefix)
      variables[name.substr(kEnvironmentPrefix.size())] = value.spelled();
  }
  return variables;
}

std::string Tools::program(const std::string& name) {
  return name.find('/') == std::string::npos ? name : std::filesystem::absolute(name).native();
}

Tools Tools::from_environment() {
  const Tools usual;
  return {program(environment_variable("NIGHTBENCH_PYTHON").value_or(usual.python)),
          program(environment_variable("NIGHTBENCH_LLAMA_BENCH").value_or(usual.llama_bench))};
}

}  // namespace nightbench
