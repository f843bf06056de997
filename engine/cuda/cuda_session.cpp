#include "engine/cuda/cuda_session.h"

#include <map>

#include "engine/cuda/step.h"

namespace nightbench::cuda {
namespace {

class CudaSession : public Session {
 public:
  CudaSession(const Gpu& gpu, const Model& model, const DeviceWeights& weights, const Settings& settings)
      : gpu_(gpu),
        model_(model),
        weights_(weights),
        settings_(settings),
        state_(model, settings, Memory::Mode::allocates) {
    scratch_.emplace(model, settings, settings.prompt_len, Memory::Mode::allocates);
    state_.initialise(gpu, model.config, settings);
    scratch_->initialise(gpu, settings);
    CudaSession::reset();
  }

  void reset() override {
    filled_ = 0;
    gpu_.zero(state_.progress.filled, settings_.batch * sizeof(int));
    if (state_.work != nullptr) gpu_.zero(state_.work, settings_.capacity * sizeof(Work));
  }

  void feed(std::span<const Token> tokens) override {
    step(upload(tokens));
    gpu_.wait();
  }

  void free_prefill_scratch() override {
    gpu_.wait();
    graphs_.clear();  // they point into the scratch
    settings_.prompt_len = 1;
    scratch_.emplace(model_, settings_, 1, Memory::Mode::allocates);
  }

  std::vector<float> logits(size_t sequence) const override {
    const Rows& rows = scratch_->buffers[model_.logits];
    std::vector<float> values(model_.config.vocabulary);
    gpu_.download(std::as_writable_bytes(std::span(values)), rows.data + sequence * rows.stride);
    return values;
  }

  std::vector<int32_t> chosen_experts() const override {
    const auto& experts = model_.config.experts;
    std::vector<int32_t> chosen(experts ? experts->layers * settings_.batch * added_ * experts->kept : 0);
    if (experts) gpu_.download(std::as_writable_bytes(std::span(chosen)), scratch_->chosen);
    return chosen;
  }

  // The host queues every step without waiting for any, and reads tokens and times when all are done.
  void generate(std::span<const Token> prompt, Generation& out) override {
    const size_t steps = out.token_times.size();
    const Timeline timeline(gpu_, steps + 1);
    reset();
    const size_t prompt_len = upload(prompt);
    timeline.mark(0);
    for (size_t index = 0; index < steps; ++index) {
      step(index == 0 ? prompt_len : 1);
      timeline.mark(index + 1);
    }
    gpu_.wait();
    gpu_.download(std::as_writable_bytes(std::span(out.tokens)),
                  state_.progress.tokens + prompt_len * settings_.batch);
    // Gap by gap, since CUDA gives a time as a float.
    Seconds time = 0;
    for (size_t index = 0; index < steps; ++index) out.token_times[index] = time += timeline.gap_after(index);
    if (state_.work != nullptr) read_work(prompt_len, out.work);
  }

  Compiled compiled() const override { return compiled_; }

 private:
  // Puts [batch, n] after what the cache holds, and returns n.
  size_t upload(std::span<const Token> tokens) const {
    const size_t batch = settings_.batch;
    const size_t count = tokens.size() / batch;
    settings_.check_step(filled_, count);
    std::vector<Token> by_position(count * batch);
    for (size_t i = 0; i < by_position.size(); ++i) by_position[i] = tokens[i % batch * count + i / batch];
    gpu_.upload(state_.progress.tokens + filled_ * batch, std::as_bytes(std::span(by_position)));
    return count;
  }

  void step(size_t tokens) {
    settings_.check_step(filled_, tokens);
    const StepShape shape = settings_.shape(filled_, tokens);
    const auto enqueue = [&] { enqueue_step({gpu_, model_, settings_, weights_, state_, *scratch_}, shape); };
    filled_ += added_ = tokens;
    if (!settings_.compile) {
      enqueue();
      return;
    }
    if (!graphs_.contains(shape)) {
      const Seconds start = steady_now();
      graphs_.emplace(shape, Graph(gpu_, enqueue));
      compiled_.seconds += steady_now() - start;
      ++compiled_.plans;
    }
    graphs_.at(shape).launch(gpu_);
  }

  void read_work(size_t prompt_len, std::span<StepWork> steps) const {
    std::vector<Work> by_position(filled_);
    gpu_.download(std::as_writable_bytes(std::span(by_position)), state_.work);
    for (size_t index = 0; index < steps.size(); ++index) {
      const Work& work = by_position[index == 0 ? 0 : prompt_len + index - 1];
      steps[index] = {static_cast<size_t>(work.passes), static_cast<size_t>(work.rows),
                      static_cast<size_t>(work.experts), static_cast<size_t>(work.layer_experts)};
    }
  }

  const Gpu& gpu_;
  const Model& model_;
  const DeviceWeights& weights_;
  Settings settings_;
  SessionState state_;
  std::optional<Scratch> scratch_;
  size_t filled_ = 0;  // once all that is queued has run
  size_t added_ = 0;   // by the last step
  std::map<StepShape, Graph> graphs_;
  Compiled compiled_;
};

}  // namespace

std::unique_ptr<Session> make_session(const Gpu& gpu, const Model& model, const DeviceWeights& weights,
                                      const Settings& settings) {
  return std::make_unique<CudaSession>(gpu, model, weights, settings);
}

}  // namespace nightbench::cuda
