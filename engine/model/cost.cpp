#include "engine/model/cost.h"

namespace nightbench {

namespace {

void add_attention(Cost& cost, const AttentionConfig& kind, const Settings& settings,
                   const StepShape& shape) {
  // The last token covers all attended positions, and each earlier one a position fewer. `math` leaves
  // nothing out, neither those nor what lies behind a window.
  const bool whole = settings.attention == AttentionKernel::math;
  const size_t window = kind.window > 0 && !whole ? kind.window : shape.attended;
  size_t pairs = 0;
  for (size_t back = 0; back < shape.tokens; ++back)
    pairs += std::min(window, shape.attended - (whole ? 0 : back));
  const auto lanes = static_cast<double>(shape.batch * kind.head_size);
  cost.operations += 4 * lanes * static_cast<double>(kind.heads * pairs);
  cost.bytes +=
      2 * lanes *
      static_cast<double>(kind.kv_heads * shape.attended * size_of(float_type_of(settings.precision)));
}

// `uses` is how often a matrix is read, and `expert_uses` how often one of a set of experts' is.
void add_cost(Cost& cost, const Model& model, const Settings& settings, std::span<const Operation> operations,
              const StepShape& shape, size_t uses, double expert_uses) {
  const ModelConfig& config = model.config;
  for (const Operation& operation : operations) {
    if (const auto* linear = std::get_if<Linear>(&operation)) {
      const Weight& matrix = model.weights[linear->matrix];
      const auto weights = static_cast<double>(matrix.rows * matrix.columns);
      cost.operations += 2 * weights * static_cast<double>(shape.rows(model.buffers[linear->in]));
      cost.bytes += weights * bytes_a_weight(type_in_memory(matrix, settings.precision)) *
                    (linear->by_expert ? expert_uses : static_cast<double>(uses));
    } else if (const auto* attend = std::get_if<Attend>(&operation)) {
      const AttentionConfig& kind = config.attention[attend->cache.kind];
      add_attention(cost, kind, settings, settings.shape_for(kind, shape));
    } else if (std::holds_alternative<DeltaRule>(operation)) {
      // Each token multiplies the state by its key and by its query, and adds to it.
      const DeltaNetConfig& net = *config.delta_net;
      const double state = static_cast<double>(shape.batch) *
                           static_cast<double>(net.value_heads * net.key_size * net.value_size);
      cost.operations += 6 * state * static_cast<double>(shape.tokens);
      cost.bytes += state * sizeof(float);
    }
  }
}

}  // namespace

Cost step_cost(const Model& model, const Settings& settings, const StepShape& shape, const StepWork& work) {
  Cost cost;
  const size_t layers = model.config.experts ? model.config.experts->layers : 1;
  add_cost(cost, model, settings, model.step, shape, 1,
           static_cast<double>(work.layer_experts) / static_cast<double>(layers));
  if (work.passes == 0) return cost;
  add_cost(cost, model, settings, model.refinement.pass, settings.refinement_shape(work.rows), work.passes,
           static_cast<double>(work.experts));
  add_cost(cost, model, settings, model.refinement.finish, shape, 1, 0);
  return cost;
}

GenerationCost generation_cost(const Model& model, const Settings& settings,
                               std::span<const StepWork> steps) {
  GenerationCost total{step_cost(model, settings, settings.shape(0, settings.prompt_len), steps.front()), {}};
  for (size_t step = 1; step < steps.size(); ++step) {
    const Cost cost =
        step_cost(model, settings, settings.shape(settings.prompt_len + step - 1, 1), steps[step]);
    total.decode.operations += cost.operations;
    total.decode.bytes += cost.bytes;
  }
  return total;
}

double cache_bytes(const ModelConfig& config, const Settings& settings) {
  double bytes = 0;
  for (const AttentionConfig& kind : config.attention) {
    const size_t position =
        2 * kind.caches * kind.kv_heads * kind.head_size * size_of(float_type_of(settings.precision));
    bytes += static_cast<double>(position) * static_cast<double>(settings.slots(kind));
  }
  if (const auto& net = config.delta_net) {
    const size_t floats =
        net->value_heads * net->key_size * net->value_size + (net->taps - 1) * net->channels();
    bytes += static_cast<double>(net->layers * floats * sizeof(float));
  }
  return bytes * static_cast<double>(settings.batch);
}

}  // namespace nightbench
