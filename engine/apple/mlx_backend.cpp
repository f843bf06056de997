#include "engine/apple/mlx_backend.h"

#include <mlx/version.h>

#include <cstdlib>

#include "engine/apple/mlx_attention.h"
#include "engine/apple/mlx_session.h"
#include "machine/apple_chip.h"
#include "machine/host.h"

namespace nightbench::apple {
namespace {

class MlxModel : public LoadedModel {
 public:
  MlxModel(const Model& model, const WeightFiles& files, const Settings& settings)
      : model_(model), weights_(model, files, settings) {}

  std::unique_ptr<Session> start(const Settings& settings) override {
    return make_session(model_, weights_, settings);
  }

 private:
  const Model& model_;
  MlxWeights weights_;
};

// Of doing `work` a few times in one evaluation, which hides the wait at its end.
Seconds best_time(const std::function<mx::array()>& work) {
  constexpr int kTogether = 4;
  Seconds best = std::numeric_limits<Seconds>::infinity();
  const Seconds end = steady_now() + 0.5;
  for (int tries = 0; tries < 2 || steady_now() < end; ++tries) {
    std::vector<mx::array> results;
    for (int i = 0; i < kTogether; ++i) results.push_back(work());
    const Seconds start = steady_now();
    mx::eval(results);
    best = std::min(best, (steady_now() - start) / kTogether);
  }
  return best;
}

class MlxBackend : public Backend {
 public:
  explicit MlxBackend(Device device) : device_(device) {
    // Else the newest chips multiply fp32 with fewer bits.
    ::setenv("MLX_ENABLE_TF32", "0", 1);
    if (device != Device::metal) {
      mx::set_default_device(mx::Device::cpu);
      // Fusing for a CPU would start the system's C++ compiler.
      mx::set_compile_mode(mx::CompileMode::no_fuse);
      return;
    }
    if (!mx::metal::is_available()) throw unsupported_error("MLX finds no Metal GPU here");
    mx::set_default_device(mx::Device::gpu);
    mx::enable_compile();  // whatever MLX_DISABLE_COMPILE says
    working_set_ = std::get<size_t>(mx::device_info().at("max_recommended_working_set_size"));
    // Else macOS pages a large model out between steps.
    mx::set_wired_limit(working_set_);
  }

  Device device() const override { return device_; }

  void describe(Code& code) const override {
    code.libraries["mlx"] = mx::version();
    if (device_ == Device::metal)
      code.instruction_set = std::get<std::string>(mx::device_info().at("architecture"));
  }

  NumberTypes types(Precision precision) const override {
    const std::string floats = is_quantized(precision) ? "fp16" : name_of(precision);
    return {name_of(precision), floats, floats, quantization_name(precision)};
  }

  // MLX allocates as it goes, so this counts what must be held at once: the weights, the cache, each buffer,
  // and a layer's scores.
  double memory_needed(const Model& model, const Settings& settings) const override {
    constexpr double kCopiesOfScores = 2.5;  // before and after masking, and the mask
    const ModelConfig& config = model.config;
    const StepShape prompt = settings.shape(0, settings.prompt_len);
    const auto count = [](auto... extents) { return (static_cast<double>(extents) * ...); };
    double values = 0;
    double scores = 0;
    for (const AttentionConfig& kind : config.attention) {
      values += count(2, kind.caches, settings.batch, kind.kv_heads, settings.slots(kind),
                      cached_head_size(kind, settings));
      if (settings.attention == AttentionKernel::flash) continue;
      const size_t queries =
          settings.attention == AttentionKernel::math ? prompt.tokens : std::min(prompt.tokens, kScoreChunk);
      scores = std::max(scores, count(kCopiesOfScores, settings.batch, kind.heads, queries,
                                      settings.shape_for(kind, prompt).attended));
    }
    values += scores;
    // A state has 32 bits, whatever the precision.
    if (const auto& net = config.delta_net)
      values += count(2, net->layers, settings.batch, net->value_heads, net->key_size, net->value_size);
    for (const Buffer& buffer : model.buffers) values += count(prompt.rows(buffer), buffer.width);
    return MlxWeights::bytes_needed(model, settings.precision) + values * dtype_of(settings.precision).size();
  }

  double memory_free() const override {
    return static_cast<double>(std::min(working_set_, static_cast<size_t>(available_memory())));
  }

  std::unique_ptr<LoadedModel> load(const Model& model, const WeightFiles& files,
                                    const Settings& settings) override {
    return within_memory([&] { return std::make_unique<MlxModel>(model, files, settings); });
  }

  // MLX has no kernel of bare multiply-adds, so both peaks are those of a large product.
  DeviceLimits measure_limits(size_t /*threads*/) override {
    const int n = device_ == Device::metal ? 4096 : 128;
    const auto compute = [&](mx::Dtype type) {
      const mx::array square = mx::ones({n, n}, type);
      mx::eval(square);
      return 2.0 * n * n * n / best_time([&] { return mx::matmul(square, square); });
    };
    const mx::array matrix = mx::ones({16 * n, n});
    const mx::array vector = mx::ones({n});
    mx::eval(matrix, vector);
    const Seconds reading = std::min(best_time([&] { return mx::sum(matrix); }),
                                     best_time([&] { return mx::matmul(matrix, vector); }));
    return {static_cast<double>(matrix.nbytes()) / reading, compute(mx::float32), compute(mx::float16)};
  }

  // The GPU has no memory of its own, so there is no `vram`.
  MemoryPeaks take_memory_peaks() override {
    mx::synchronize();
    const size_t active = mx::get_active_memory();
    const size_t peak = std::max(mx::get_peak_memory(), active);
    mx::reset_peak_memory();
    return {.reserved = static_cast<double>(std::max(peak, active + mx::get_cache_memory())),
            .allocated = static_cast<double>(peak)};
  }

  std::optional<double> joules() override { return energy_.joules(); }
  Seconds energy_window() const override { return energy_.window(); }

 private:
  Device device_;
  size_t working_set_ = std::numeric_limits<size_t>::max();
  AppleEnergyMeter energy_{device_};
};

}  // namespace
}  // namespace nightbench::apple

std::unique_ptr<nightbench::Backend> nightbench::make_mlx_backend(Device device) {
  return std::make_unique<apple::MlxBackend>(device);
}
