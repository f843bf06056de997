#pragma once

// What a back end provides. Measuring and checking are written once, against these interfaces.

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "core/result.h"
#include "engine/model/settings.h"
#include "engine/model/weight_files.h"
#include "engine/thread_places.h"

namespace nightbench {

using Token = int32_t;

// The output of one generation. A step is one forward pass, and gives each sequence one new token.
struct Generation {
  Generation(size_t steps, size_t batch) : token_times(steps), tokens(steps * batch), work(steps) {}

  std::vector<Seconds> token_times;  // [steps], from the generation's start
  std::vector<Token> tokens;         // [steps, batch]
  std::vector<StepWork> work;        // [steps]
};

struct Compiled {
  size_t plans = 0;  // one for each step shape: see docs/engines.md#compiled-plans
  Seconds seconds = 0;
};

// A KV cache and scratch space for one batch.
class Session {
 public:
  virtual ~Session() = default;

  virtual void reset() = 0;  // empties the KV cache and any recurrent state
  // One step over `tokens`, [batch, n]. After the first step, n is 1.
  virtual void feed(std::span<const Token> tokens) = 0;
  // Frees the scratch that only a prompt needs, and keeps the cache. From then on, n is always 1.
  virtual void free_prefill_scratch() = 0;
  // [vocabulary], for the last token that the sequence was fed.
  virtual std::vector<float> logits(size_t sequence) const = 0;
  // [layers with experts, batch, n, kept]: the experts that the last step chose.
  virtual std::vector<int32_t> chosen_experts() const = 0;
  // From an empty cache: one step over `prompt`, then greedy decoding until `out` is full. The back end owns
  // this loop, so that a device can keep time without the host waiting on every token.
  virtual void generate(std::span<const Token> prompt, Generation& out) = 0;
  virtual Compiled compiled() const = 0;  // totals since the session started
  // Whether some products of the prompt round their weights again, which the reference does not do.
  virtual bool requantizes() const { return false; }
  virtual ThreadPlaces thread_places() { return {}; }
};

// Weights in a back end's own layout. It must outlive its sessions.
class LoadedModel {
 public:
  virtual ~LoadedModel() = default;
  // The precision and threads in `settings` must be those that the model was loaded with.
  virtual std::unique_ptr<Session> start(const Settings& settings) = 0;
};

// In bytes, as far as the back end can tell.
struct MemoryPeaks {
  std::optional<double> vram;       // in use on the device
  std::optional<double> reserved;   // held by the back end's allocator
  std::optional<double> allocated;  // handed out by that allocator
};

class Backend {
 public:
  virtual ~Backend() = default;

  virtual Device device() const = 0;
  // Adds the back end's libraries and instruction set to `code`.
  virtual void describe(Code& code) const = 0;
  virtual NumberTypes types(Precision precision) const = 0;

  // The bytes that the weights and one session would take, and the bytes that the device has free.
  virtual double memory_needed(const Model& model, const Settings& settings) const = 0;
  virtual double memory_free() const = 0;

  // `model` must outlive the result; `files` need not.
  virtual std::unique_ptr<LoadedModel> load(const Model& model, const WeightFiles& files,
                                            const Settings& settings) = 0;
  virtual DeviceLimits measure_limits(size_t threads) = 0;
  virtual MemoryPeaks take_memory_peaks() = 0;  // the peaks since the last call
  // The device's energy since some moment, if it can be read.
  virtual std::optional<double> joules() = 0;
  // The shortest time to measure energy over, so that the counter's coarse updates do not matter.
  virtual Seconds energy_window() const = 0;
  virtual GpuCondition condition() const { return {}; }  // the GPU's clocks and throttling now
};

// The back end of this program, which each back end's folder defines in its program_backend.cpp. Throws an
// `unsupported` error, with the reason, where it cannot run.
std::unique_ptr<Backend> make_backend();

}  // namespace nightbench
