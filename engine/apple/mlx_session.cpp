#include "engine/apple/mlx_session.h"

#include <numeric>
#include <set>

#include "base/clock.h"
#include "engine/apple/mlx_graphs.h"
#include "engine/apple/mlx_timing.h"

namespace nightbench::apple {
namespace {

template <class T>
std::vector<T> to_host(const mx::array& values, mx::Dtype type) {
  mx::array flat = mx::contiguous(mx::astype(values, type));
  flat.eval();
  return {flat.data<T>(), flat.data<T>() + flat.size()};
}

// What one step's Routes chose.
struct Chosen {
  std::optional<mx::array> layers;  // [layers, rows, kept]
  Arrays passes;                    // each [sequences, computed]
};

struct QueuedStep {
  mx::array tokens;  // [batch, 1]
  mx::array done;    // computed after all else, and read by nothing
};

size_t count_distinct(const mx::array& experts) {
  const std::vector<int> visits = to_host<int>(experts, mx::int32);
  return std::set(visits.begin(), visits.end()).size();
}

StepWork count_work(const Chosen& chosen) {
  StepWork work{.passes = chosen.passes.size()};
  for (const mx::array& pass : chosen.passes) {
    work.rows += static_cast<size_t>(pass.shape(0));
    work.experts += count_distinct(pass);
  }
  for (size_t layer = 0; chosen.layers && std::cmp_less(layer, chosen.layers->shape(0)); ++layer)
    work.layer_experts += count_distinct(range_of(*chosen.layers, 0, layer, layer + 1));
  return work;
}

class MlxSession : public Session {
 public:
  MlxSession(const Model& model, const MlxWeights& weights, const Settings& settings)
      : model_(model), weights_(weights), settings_(settings), cache_(empty_cache(model.config, settings)) {
    mx::eval(cache_);
  }

  void reset() override {
    filled_ = 0;
    const size_t states = model_.config.delta_net ? 2 * model_.config.delta_net->layers : 0;
    for (mx::array& state : std::span(cache_).last(states)) state = mx::zeros_like(state);
    mx::eval(cache_);
  }

  void feed(std::span<const Token> tokens) override {
    within_memory([&] { queue_step(as_array(tokens)).done.wait(); });
  }

  void free_prefill_scratch() override {
    mx::synchronize();
    mx::clear_cache();
  }

  std::vector<float> logits(size_t sequence) const override {
    return to_host<float>(range_of(logits_.value(), 0, sequence, sequence + 1), mx::float32);
  }

  std::vector<int32_t> chosen_experts() const override {
    return chosen_.layers ? to_host<int32_t>(*chosen_.layers, mx::int32) : std::vector<int32_t>();
  }

  void generate(std::span<const Token> prompt, Generation& out) override {
    const size_t steps = out.token_times.size();
    Arrays tokens = {as_array(prompt)};
    std::vector<Chosen> experts;
    reset();
    mx::synchronize();
    within_memory([&] {
      time_steps(out.token_times, [&] {
        QueuedStep step = queue_step(tokens.back());
        tokens.push_back(step.tokens);
        experts.push_back(chosen_);
        return step.done;
      });
    });
    for (size_t index = 0; index < steps; ++index) {
      std::copy_n(tokens[index + 1].data<Token>(), settings_.batch, &out.tokens[index * settings_.batch]);
      out.work[index] = count_work(experts[index]);
    }
  }

  Compiled compiled() const override { return compiled_; }

 private:
  mx::array as_array(std::span<const Token> tokens) const {
    const int batch = static_cast<int>(settings_.batch);
    return mx::array(tokens.begin(), {batch, static_cast<int>(tokens.size()) / batch}, mx::int32);
  }

  // The step's graph is built while the last step runs, and is queued while that one's head still does.
  QueuedStep queue_step(const mx::array& tokens) {
    const auto count = static_cast<size_t>(tokens.shape(1));
    settings_.check_step(filled_, count);
    // MLX writes to the cache in place only if nothing else holds the old arrays. Queued work that reads them
    // does, so queueing any earlier could copy a whole cache for each token.
    cache_.insert(cache_.begin(), {tokens, mx::array(static_cast<int>(filled_))});
    cache_ = graph(Part::step, settings_.shape(filled_, count), cache_);
    if (after_layers_) after_layers_->wait();
    filled_ += count;
    logits_ = cache_[0];
    after_layers_ = cache_[1];
    chosen_ = {model_.config.experts ? std::optional(cache_[2]) : std::nullopt, {}};
    cache_.erase(cache_.begin(), cache_.begin() + 3);
    Arrays layers = cache_;
    layers.push_back(*after_layers_);
    if (chosen_.layers) layers.push_back(*chosen_.layers);
    mx::async_eval(std::move(layers));

    if (settings_.budget > 0)
      logits_ = graph(Part::finish, settings_.refinement_shape(settings_.batch),
                      {refined(*after_layers_), *logits_})[0];
    const mx::array next = mx::astype(mx::argmax(*logits_, -1), mx::int32);
    QueuedStep step{next, mx::copy(next)};
    mx::async_eval({step.done});
    return step;
  }

  // Under `controller` the host waits for each pass, and leaves the sequences that have halted out of the
  // next.
  mx::array refined(mx::array state) {
    const size_t batch = settings_.batch;
    std::vector<size_t> active(batch);  // the sequence in each row of `state`
    std::iota(active.begin(), active.end(), 0);
    std::vector<float> halting(batch);
    Arrays rows(settings_.halts ? batch : 0, state);
    for (size_t pass = 0; pass < settings_.budget && !active.empty(); ++pass) {
      const Arrays outputs = graph(Part::pass, settings_.refinement_shape(active.size()), {state});
      state = outputs[0];
      chosen_.passes.push_back(outputs[2]);
      if (!settings_.halts) continue;
      mx::eval(outputs);
      const std::vector<float> scores = to_host<float>(outputs[1], mx::float32);
      std::vector<int> going_on;
      for (size_t row = 0; row < active.size(); ++row) {
        const size_t sequence = active[row];
        rows[sequence] = range_of(state, 0, row, row + 1);
        halting[sequence] += 1 / (1 + std::exp(-scores[row]));
        if (halting[sequence] >= model_.config.refinement->halt_threshold) continue;
        active[going_on.size()] = sequence;
        going_on.push_back(static_cast<int>(row));
      }
      if (going_on.size() < active.size() && !going_on.empty())
        state = mx::take(state, mx::array(going_on.begin(), {static_cast<int>(going_on.size())}), 0);
      active.resize(going_on.size());
    }
    return settings_.halts ? mx::concatenate(rows, 0) : state;
  }

  Arrays graph(Part part, const StepShape& shape, const Arrays& inputs) {
    const auto build = [this, part, shape](const Arrays& given) {
      return build_graph(model_, weights_, settings_, part, shape, given);
    };
    if (!settings_.compile) return build(inputs);
    const std::pair key(part, shape);
    if (const auto plan = plans_.find(key); plan != plans_.end()) return plan->second(inputs);
    const Seconds start = steady_now();
    // The first call traces and fuses.
    Arrays outputs = (plans_[key] = mx::compile(std::function<Arrays(const Arrays&)>(build)))(inputs);
    compiled_.seconds += steady_now() - start;
    ++compiled_.plans;
    return outputs;
  }

  const Model& model_;
  const MlxWeights& weights_;
  Settings settings_;
  Arrays cache_;  // see empty_cache()
  size_t filled_ = 0;
  std::optional<mx::array> logits_;
  std::optional<mx::array> after_layers_;  // the last step's state, which its head reads
  Chosen chosen_;                          // in the last step
  std::map<std::pair<Part, StepShape>, std::function<Arrays(const Arrays&)>> plans_;
  Compiled compiled_;
};

}  // namespace

std::unique_ptr<Session> make_session(const Model& model, const MlxWeights& weights,
                                      const Settings& settings) {
  return within_memory([&] { return std::make_unique<MlxSession>(model, weights, settings); });
}

}  // namespace nightbench::apple
