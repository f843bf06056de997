#include "engine/cuda/cuda_backend.h"

#include "base/folders.h"
#include "engine/cuda/cuda_session.h"
#include "engine/cuda/session_memory.h"
#include "machine/host.h"

namespace nightbench::cuda {
namespace {

struct MemoryUse {
  MemoryUse() { check(cudaMemGetInfo(&free, &total), "tell its free memory"); }
  size_t free = 0;
  size_t total = 0;
};

class CudaModel : public LoadedModel {
 public:
  CudaModel(const Gpu& gpu, const Model& model, const WeightFiles& files, const Settings& settings)
      : gpu_(gpu), model_(model), weights_(model, settings.precision, Memory::Mode::allocates) {
    weights_.fill(gpu, files, settings);
  }

  std::unique_ptr<Session> start(const Settings& settings) override {
    return make_session(gpu_, model_, weights_, settings);
  }

 private:
  const Gpu& gpu_;
  const Model& model_;
  DeviceWeights weights_;
};

class CudaBackend : public Backend {
 public:
  explicit CudaBackend(const std::string& nvml) : nvml_(nvml), uuid_(gpu_.uuid()) {}

  Device device() const override { return Device::cuda; }

  void describe(Code& code) const override {
    int runtime = 0;
    check(cudaRuntimeGetVersion(&runtime), "tell its version");
    code.libraries["cuda"] = fmt::format("{}.{}", runtime / 1000, runtime % 1000 / 10);
    const auto part = [](libraryPropertyType which) {
      int number = 0;
      check(cublasGetProperty(which, &number), "tell its version");
      return number;
    };
    code.libraries["cublas"] =
        fmt::format("{}.{}.{}", part(MAJOR_VERSION), part(MINOR_VERSION), part(PATCH_LEVEL));
    code.instruction_set = fmt::format("sm_{}{}", gpu_.properties().major, gpu_.properties().minor);
  }

  NumberTypes types(Precision precision) const override {
    if (is_quantized(precision)) return {name_of(precision), "int8", "fp16", quantization_name(precision)};
    return {name_of(precision), name_of(precision), name_of(precision), std::nullopt};
  }

  double memory_needed(const Model& model, const Settings& settings) const override {
    constexpr auto kCounts = Memory::Mode::counts;
    return DeviceWeights(model, settings.precision, kCounts).bytes() +
           SessionState(model, settings, kCounts).memory.bytes() +
           Scratch(model, settings, settings.prompt_len, kCounts).memory.bytes();
  }

  // An integrated GPU has the host's memory, of which CUDA takes the page cache for used.
  double memory_free() const override {
    const auto free = static_cast<double>(MemoryUse().free);
    return is_integrated() ? std::max(free, static_cast<double>(available_memory(system_root()))) : free;
  }

  std::unique_ptr<LoadedModel> load(const Model& model, const WeightFiles& files,
                                    const Settings& settings) override {
    for (const AttentionConfig& kind : model.config.attention) {
      if (kind.head_size > kLargestHead)
        throw unsupported_error("heads have {} dimensions, and on CUDA the limit is {}", kind.head_size,
                                kLargestHead);
    }
    const bool has_bf16 =
        settings.precision == Precision::bf16 ||
        std::ranges::count(model.weights, std::optional(WeightType::bf16), &Weight::type) > 0;
    if (has_bf16 && gpu_.properties().major < 8)
      throw unsupported_error("bf16 needs compute capability 8.0, and {} has 7.5", +gpu_.properties().name);
    return std::make_unique<CudaModel>(gpu_, model, files, settings);
  }

  // The sizes grow with the GPU, so that each try takes a millisecond or more on any.
  DeviceLimits measure_limits(size_t /*threads*/) override {
    const Queue& queue = gpu_.queue();
    const auto side = static_cast<size_t>(queue.processors + 1) / 2 * 128;
    const size_t bytes = std::min(MemoryUse().free / 2, side * side * 64);
    Memory memory(Memory::Mode::allocates);
    auto* zeros = memory.take<std::byte>({std::max(bytes, side * side * sizeof(Half))});
    auto* out = memory.take<float>({side, side});
    gpu_.zero(zeros, std::max(bytes, side * side * sizeof(Half)));

    const int n = static_cast<int>(side);
    double operations = 0;
    const Seconds reading = best_time([&] { check(read_through(queue, zeros, bytes, out), "read memory"); });
    const Seconds adding =
        best_time([&] { check(multiply_add(queue, n / 64, out, operations), "multiply"); });
    const Seconds multiplying =
        best_time([&] { gpu_.multiply(Format::f16, zeros, zeros, n, n, {out, n, n, n}, false); });
    return {static_cast<double>(bytes) / reading, operations / adding, 2.0 * n * n * n / multiplying};
  }

  // Nothing is allocated within a phase, so what is in use at its end is its peak.
  MemoryPeaks take_memory_peaks() override {
    const MemoryUse use;
    return {.vram = is_integrated() ? std::nullopt : std::optional(static_cast<double>(use.total - use.free)),
            .allocated = Memory::take_peak()};
  }

  std::optional<double> joules() override { return nvml_.joules(uuid_); }
  Seconds energy_window() const override { return 4; }
  GpuCondition condition() const override { return nvml_.condition(uuid_); }

 private:
  bool is_integrated() const { return gpu_.properties().integrated != 0; }

  // It tries for long enough that the clock has risen from idle.
  Seconds best_time(const std::function<void()>& enqueue) const {
    const Timeline timeline(gpu_, 2);
    Seconds best = std::numeric_limits<Seconds>::infinity();
    const Seconds end = steady_now() + 0.5;
    do {
      enqueue();  // keeps the GPU busy while the next is queued, so that no launch is timed
      timeline.mark(0);
      enqueue();
      timeline.mark(1);
      gpu_.wait();
      best = std::min(best, timeline.gap_after(0));
    } while (steady_now() < end);
    return best;
  }

  Gpu gpu_;
  Nvml nvml_;
  std::string uuid_;
};

}  // namespace
}  // namespace nightbench::cuda

std::unique_ptr<nightbench::Backend> nightbench::make_cuda_backend(const std::string& nvml) {
  return std::make_unique<cuda::CudaBackend>(nvml);
}
