#include "engine/cpu/cpu_backend.h"

#include <hwy/highway.h>

#include "engine/cpu/cpu_session.h"
#include "engine/cpu/limits.h"
#include "engine/cpu/workspace.h"
#include "machine/apple_chip.h"
#include "machine/host.h"
#include "machine/rapl.h"

namespace nightbench {
namespace {

class CpuModel : public LoadedModel {
 public:
  CpuModel(const Model& model, const WeightFiles& files, const Settings& settings, const Kernels& kernels)
      : pool_(settings.threads),
        model_(model),
        kernels_(kernels),
        weights_(model, files, settings.precision, pool_) {}

  std::unique_ptr<Session> start(const Settings& settings) override {
    return make_cpu_session(model_, weights_, settings, kernels_, pool_);
  }

 private:
  ThreadPool pool_;
  const Model& model_;
  const Kernels& kernels_;
  PackedWeights weights_;
};

class CpuBackend : public Backend {
 public:
  CpuBackend(const Kernels& kernels, const Path& root) : kernels_(kernels), energy_(root) {}

  Device device() const override { return Device::cpu; }

  void describe(Code& code) const override {
    code.libraries["highway"] = fmt::format("{}.{}.{}", HWY_MAJOR, HWY_MINOR, HWY_PATCH);
    code.instruction_set = kernels_.target + kernels_.extensions.suffix();
  }

  NumberTypes types(Precision precision) const override {
    if (is_quantized(precision)) return {name_of(precision), "int8", "fp16", quantization_name(precision)};
    const bool rounds = precision == Precision::bf16 && kernels_.extensions.bf16.multiply != nullptr;
    return {name_of(precision), rounds ? "bf16" : "fp32", name_of(precision), std::nullopt};
  }

  double memory_needed(const Model& model, const Settings& settings) const override {
    return PackedWeights::bytes_needed(model, settings.precision) + Workspace::bytes_needed(model, settings);
  }

  double memory_free() const override { return static_cast<double>(available_memory()); }

  std::unique_ptr<LoadedModel> load(const Model& model, const WeightFiles& files,
                                    const Settings& settings) override {
    return std::make_unique<CpuModel>(model, files, settings, kernels_);
  }

  DeviceLimits measure_limits(size_t threads) override { return measure_cpu_limits(threads); }

  MemoryPeaks take_memory_peaks() override { return {.allocated = static_cast<double>(Block::take_peak())}; }

  std::optional<double> joules() override {
    return energy_.obstacle().empty() ? energy_.joules(steady_now()) : apple_energy_.joules();
  }
  Seconds energy_window() const override { return apple_energy_.window(); }

 private:
  const Kernels& kernels_;
  RaplMeter energy_;
  AppleEnergyMeter apple_energy_{Device::cpu};
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Kernels& kernels, const Path& root) {
  return std::make_unique<CpuBackend>(kernels, root);
}

}  // namespace nightbench
