#include "agent/job/speed_variables.h"

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "core/engine.h"
#include "core/parameters.h"
#include "core/secrets.h"

extern "C" char** environ;  // NOLINT: POSIX leaves declaring it to the program

namespace nightbench {
namespace {

// One that ends in * stands for all that start so.
constexpr auto kReadByAnyEngine =
    spellings("CUDA_*", "CUBLAS*", "NVIDIA_TF32_OVERRIDE", "MLX_*", "MTL_*", "MALLOC_*", "GLIBC_TUNABLES",
              "LD_PRELOAD", "DYLD_INSERT_LIBRARIES", "TCMALLOC_*", "MIMALLOC_*");
constexpr auto kReadByOthersEngines =
    spellings("OMP_*", "GOMP_*", "KMP_*", "MKL_*", "OPENBLAS_*", "BLIS_*", "VECLIB_*", "NUMEXPR_*", "RAYON_*",
              "GOMAXPROCS", "DNNL_*", "ONEDNN_*", "TORCH*", "PYTORCH_*", "ATEN_*", "TRITON_*", "VLLM_*",
              "SGLANG_*", "SGL_*", "FLASHINFER_*", "TRTLLM_*", "GGML_*", "LLAMA_*", "OLLAMA_*", "NCCL_*",
              "CUDNN_*", "HIP_*", "HSA_*", "XLA_*", "JAX_*", "TF_ENABLE_*", "TF_NUM_*",
              "TOKENIZERS_PARALLELISM", "PYTHONOPTIMIZE", "PYTHONMALLOC", "PYTHON_GIL");
constexpr auto kReadByBuilds =
    spellings("CC", "CXX", "FC", "CUDACXX", "CUDAHOSTCXX", "CUDAARCHS", "CFLAGS", "CXXFLAGS", "CPPFLAGS",
              "FFLAGS", "CUDAFLAGS", "LDFLAGS", "NVCC_*", "RUSTFLAGS", "GOFLAGS", "CMAKE_ARGS",
              "CMAKE_BUILD_TYPE", "TORCH_CUDA_ARCH_LIST");
// A name with one of these words differs between shells and machines, and leaves the work as it is.
constexpr auto kIncidentalWords =
    spellings("DIR", "DIRECTORY", "PATH", "HOME", "ROOT", "FILE", "HOST", "IP", "ADDR", "PORT", "URL", "ID",
              "LOG", "LOGS", "LOGGING", "VISIBLE", "VERSION", "MODELS", "USAGE", "BACKUP", "ORIGINS");

bool is_listed(const auto& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    if (!name.starts_with(pattern.front())) return false;
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

bool is_incidental(const std::string& name) {
  return is_secret_name(name) || name.ends_with("_CACHE") || name.starts_with("NCCL_DEBUG") ||
         std::ranges::any_of(split(name, '_'),
                             [](const std::string& word) { return is_listed(kIncidentalWords, word); });
}

std::map<std::string, std::string> inherited(const Params& params,
                                             const std::function<bool(std::string_view)>& counts) {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals >= text.size() - 1 || !counts(text.substr(0, equals))) continue;
    const std::string name(text.substr(0, equals));
    if (!is_incidental(name) && !params.contains(std::string(kEnvironmentPrefix) + name))
      variables[repair_utf8(name)] = shorten(without_secrets(repair_utf8(text.substr(equals + 1))), 1000);
  }
  return variables;
}

}  // namespace

std::map<std::string, std::string> speed_variables(const Params& params) {
  const bool takes_variables = engine_of(params).takes_variables;
  const bool builds = params.contains("build");
  return inherited(params, [&](std::string_view name) {
    return is_listed(kReadByAnyEngine, name) || (takes_variables && is_listed(kReadByOthersEngines, name)) ||
           (builds && is_listed(kReadByBuilds, name));
  });
}

std::map<std::string, std::string> build_variables(const Params& params) {
  if (!params.contains("build")) return {};
  return inherited(params, [](std::string_view name) { return is_listed(kReadByBuilds, name); });
}

std::map<std::string, std::string> named_variables(const Params& params, const std::set<std::string>& words) {
  constexpr auto kOfAnyShell =
      spellings("_", "PWD", "OLDPWD", "USER", "LOGNAME", "HOSTNAME", "SHELL", "SHLVL", "TERM", "COLUMNS",
                "LINES", "DISPLAY", "EDITOR", "PAGER", "LANG", "LC_*", "TZ", "CI", "NO_COLOR", "SSH_*",
                "XDG_*", "GITHUB_*", "CI_*", "SLURM*", "BUILD_NUMBER", "NIGHTBENCH_*");
  auto variables = inherited(params, [&](std::string_view name) {
    return words.contains(std::string(name)) && !is_listed(kOfAnyShell, name);
  });
  // A path is a place, and what is run or read there has a hash of its own.
  std::erase_if(variables, [](const auto& entry) {
    return entry.second.find('/') != std::string::npos || entry.second == kMask;
  });
  for (auto& [name, value] : variables) {
    if (value.size() > 5 || infer_scalar(value).is_text())
      value = "#" + short_hash(name + "=" + value).substr(0, 6);
  }
  return variables;
}

}  // namespace nightbench
