#include "engine/cpu/cpu_session.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/clock.h"
#include "engine/cpu/workspace.h"

namespace nightbench {
namespace {

class CpuSession : public Session {
 public:
  CpuSession(const Model& model, const PackedWeights& weights, const Settings& settings,
             const Kernels& kernels, ThreadPool& pool)
      : space_(model, weights, settings, kernels),
        pool_(pool),
        refining_(settings.budget > 0 ? settings.batch : 0) {
    // No operation makes more than three tasks.
    lowered_.reserve(3 * std::max(model.step.size(), model.refinement.pass.size()));
  }

  void reset() override { state_.filled = 0; }

  void feed(std::span<const Token> tokens) override {
    const Confinement placed = pool_.place_caller();
    take_step(tokens);
  }

  void take_step(std::span<const Token> tokens) {
    const Settings& settings = space_.settings;
    state_.tokens = tokens;
    state_.count = tokens.size() / settings.batch;
    settings.check_step(state_.filled, state_.count);
    run(Part::step, space_.model.step, settings.shape(state_.filled, state_.count));
    work_ = {.layer_experts = space_.routing.layer_experts()};
    if (settings.budget > 0) refine();
    state_.filled += state_.count;
  }

  void free_prefill_scratch() override {
    plans_.clear();  // they point into the scratch
    space_.fit_to_one_token();
  }

  std::vector<float> logits(size_t sequence) const override {
    const float* row = space_.buffer(space_.model.logits).row(sequence);
    return {row, row + space_.model.config.vocabulary};
  }

  std::vector<int32_t> chosen_experts() const override { return space_.routing.chosen(); }

  bool requantizes() const override {
    return space_.requantizes && std::ranges::any_of(stored_block_types(space_.model), is_k_quant) &&
           space_.settings.batch * space_.settings.prompt_len >= kManyRows;
  }

  void generate(std::span<const Token> prompt, Generation& out) override {
    const size_t batch = space_.settings.batch;
    const Rows scores = space_.buffer(space_.model.logits);
    const Confinement placed = pool_.place_caller();
    reset();
    const Seconds start = steady_now();
    for (size_t step = 0; step < out.token_times.size(); ++step) {
      take_step(step == 0 ? prompt : std::span(out.tokens).subspan((step - 1) * batch, batch));
      pool_.for_each(batch, [&](size_t sequence, size_t /*thread*/) {
        out.tokens[step * batch + sequence] =
            static_cast<Token>(space_.kernels.argmax(scores.row(sequence), space_.model.config.vocabulary));
      });
      out.token_times[step] = steady_now() - start;
      out.work[step] = work_;
    }
  }

  Compiled compiled() const override { return compiled_; }
  ThreadPlaces thread_places() override { return pool_.places(); }

 private:
  enum class Part { step, pass, finish };

  struct Refining {
    size_t sequence = 0;  // whose state is in this row
    float halting = 0;    // the sum of its halting probabilities
  };

  const std::vector<Task>& tasks_for(Part part, std::span<const Operation> operations,
                                     const StepShape& shape) {
    const std::pair key(part, shape);
    if (const auto plan = plans_.find(key); plan != plans_.end()) return plan->second;
    const Seconds start = space_.settings.compile ? steady_now() : 0;
    lowered_.clear();
    lower(space_, operations, shape, lowered_);
    if (!space_.settings.compile) return lowered_;
    const std::vector<Task>& plan = plans_[key] = lowered_;
    compiled_.seconds += steady_now() - start;
    ++compiled_.plans;
    return plan;
  }

  void run(Part part, std::span<const Operation> operations, const StepShape& shape) {
    for (const Task& task : tasks_for(part, operations, shape)) {
      pool_.for_each(task.items, [&](size_t item, size_t thread) { space_.run(task, state_, item, thread); });
    }
  }

  // Sequences that are still refining stay in the first rows, so one that has halted costs nothing more.
  void refine() {
    const Settings& settings = space_.settings;
    const Refinement& block = space_.model.refinement;
    for (size_t row = 0; row < refining_.size(); ++row) refining_[row] = {row, 0};
    for (size_t active = settings.batch; active > 0 && work_.passes < settings.budget; ++work_.passes) {
      run(Part::pass, block.pass, settings.refinement_shape(active));
      work_.rows += active;
      work_.experts += space_.routing.visited().size();
      for (size_t row = settings.halts ? active : 0; row-- > 0;) {
        refining_[row].halting += 1 / (1 + std::exp(-*space_.buffer(block.halting).row(row)));
        if (refining_[row].halting >= space_.model.config.refinement->halt_threshold)
          swap_rows(row, --active);
      }
    }
    for (size_t row = 0; row < refining_.size(); ++row) {
      while (refining_[row].sequence != row) swap_rows(row, refining_[row].sequence);
    }
    run(Part::finish, block.finish, settings.refinement_shape(settings.batch));
  }

  void swap_rows(size_t a, size_t b) {
    if (a == b) return;
    const Rows state = space_.buffer(space_.model.refinement.state);
    std::swap_ranges(state.row(a), state.row(a) + space_.model.config.hidden, state.row(b));
    std::swap(refining_[a], refining_[b]);
  }

  Workspace space_;
  ThreadPool& pool_;
  StepState state_;
  std::vector<Task> lowered_;
  std::map<std::pair<Part, StepShape>, std::vector<Task>> plans_;
  Compiled compiled_;
  std::vector<Refining> refining_;  // [row]
  StepWork work_;                   // of the last step
};

}  // namespace

std::unique_ptr<Session> make_cpu_session(const Model& model, const PackedWeights& weights,
                                          const Settings& settings, const Kernels& kernels,
                                          ThreadPool& pool) {
  return std::make_unique<CpuSession>(model, weights, settings, kernels, pool);
}

}  // namespace nightbench
