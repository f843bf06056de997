#include "engine/cpu/workspace.h"

#include <algorithm>
#include <cmath>

namespace nightbench {
namespace {

// Whole panels from any column on, and an odd number of them, so that a tile's rows fall in different cache
// sets.
size_t buffer_stride(const Buffer& buffer) {
  return (divide_up(buffer.width + kPanelWidth - 1, kPanelWidth) | 1) * kPanelWidth;
}

double buffer_bytes(const Buffer& buffer, const Settings& settings) {
  return static_cast<double>(settings.shape(0, settings.prompt_len).rows(buffer)) *
         static_cast<double>(buffer_stride(buffer) * sizeof(float));
}

// The largest of what `size` gives for any buffer that a product may read rounded.
template <class Size>
double largest_input(const Model& model, const Settings& settings, Size size) {
  double largest = 0;
  for (const auto* operations : {&model.step, &model.refinement.pass, &model.refinement.finish}) {
    for (const Operation& operation : *operations) {
      const auto* linear = std::get_if<Linear>(&operation);
      if (linear == nullptr) continue;
      const WeightType type = type_in_memory(model.weights[linear->matrix], settings.precision);
      if (is_quantized(type) || type == WeightType::bf16)
        largest = std::max(largest, size(model.buffers[linear->in]));
    }
  }
  return largest;
}

double quantized_bytes(const Model& model, const Settings& settings) {
  return largest_input(model, settings, [&](const Buffer& buffer) {
    return static_cast<double>(settings.shape(0, settings.prompt_len).rows(buffer)) *
           static_cast<double>(input_stride(buffer.width) * sizeof(InputBlock));
  });
}

// Whether the layers' matrices are so coarse that rounding them to 8 bits again is lost in their own error.
bool has_coarse_layers(const Model& model, Precision precision) {
  constexpr double kMostBits = 5.25;  // Q4_K_M has about 4.8, and Q5_K_S 5.5
  double excess = 0;
  for (const Operation& operation : model.step) {
    const auto* linear = std::get_if<Linear>(&operation);
    if (linear == nullptr || linear->out == model.logits) continue;
    const Weight& matrix = model.weights[linear->matrix];
    excess += static_cast<double>(matrix.parameters()) *
              (8 * bytes_a_weight(type_in_memory(matrix, precision)) - kMostBits);
  }
  return excess < 0;
}

struct TaskItem {
  Workspace& space;
  const StepState& state;
  size_t item;
  size_t thread;

  void operator()(const EmbedTask& task) const {
    for (size_t row = task.rows.first(item); row < task.rows.first(item + 1); ++row) {
      float* out = task.out.row(row);
      std::fill_n(out, space.model.buffers[task.op.out].width, 0.0F);
      space.weights.add_row(task.op.table, static_cast<size_t>(state.tokens[row]), task.op.scale, out);
      if (task.op.positions)
        space.weights.add_row(*task.op.positions, state.filled + row % state.count, 1, out);
    }
  }

  void operator()(const NormalizeTask& task) const {
    for (size_t row = task.rows.first(item); row < task.rows.first(item + 1); ++row) {
      for (size_t first = 0; first < task.width; first += task.piece) {
        float* out = task.out.row(row) + first;
        float* normed = task.accumulate ? space.own_rows[thread].data() : out;
        space.kernels.normalize(task.in.row(row) + first, normed, task.piece, task.scale, task.bias,
                                task.epsilon);
        if (task.accumulate) space.kernels.blend(normed, out, task.piece, task.gain, task.gain);
      }
    }
  }

  void operator()(const QuantizeTask& task) const { quantize(task, item, space.quantized_inputs()); }

  void quantize(const QuantizeTask& task, size_t part, InputBlock* out) const {
    for (size_t row = task.rows.first(part); row < task.rows.first(part + 1); ++row)
      task.kernel(task.in.row(row), task.width, out + row * input_stride(task.width));
  }

  void multiply_by_expert(const LinearTask& task) const {
    const Routing& routing = space.routing;
    if (item / task.panels.parts >= routing.visited().size()) return;
    const size_t expert = routing.visited()[item / task.panels.parts];
    const size_t part = item % task.panels.parts;
    Product whole = task.whole;
    whole.weights = space.weights.matrix(task.by_expert->matrix, expert);
    whole.bias = space.weights.vector(task.by_expert->bias, expert);
    const Split rows{routing.routes(expert), divide_up(routing.routes(expert), kBlockRows)};
    for (size_t block = 0; block < rows.parts; ++block) {
      space.kernels.multiply(whole.part(routing.first_route(expert) + rows.first(block), rows.size(block),
                                        task.panels.first(part), task.panels.size(part)));
    }
  }

  void operator()(const LinearTask& task) const {
    if (task.by_expert) return multiply_by_expert(task);
    Product whole = task.whole;
    if (task.normalize) {
      NormalizeTask norm = *task.normalize;
      whole.in = norm.out = {space.own_rows[thread].data(), whole.depth};
      norm.rows.parts = 1;
      TaskItem{space, state, 0, thread}(norm);
    }
    if (task.quantizes) {
      quantize({whole.in, whole.depth, space.kernels.quantize, {whole.rows}}, 0,
               space.own_blocks[thread].data());
      whole.quantized = space.own_blocks[thread].data();
    }
    const size_t row = task.rows.first(item / task.panels.parts);
    const size_t rows = task.rows.size(item / task.panels.parts);
    const size_t panel = task.panels.first(item % task.panels.parts);
    const size_t panels = task.panels.size(item % task.panels.parts);
    space.kernels.multiply(whole.part(row, rows, panel, panels));
    if (task.second) {
      Product second = *task.second;
      second.in = whole.in;
      second.quantized = whole.quantized;
      space.kernels.multiply(second.part(row, rows, panel, panels));
    }
    if (task.activate)
      activate(*task.activate, row, row + rows, panel * kPanelWidth,
               std::min(task.activate->width, (panel + panels) * kPanelWidth));
  }

  void activate(const ActivateTask& task, size_t first, size_t end, size_t column, size_t end_column) const {
    for (size_t row = first; row < end; ++row) {
      space.kernels.activate(task.activation, task.in.row(row) + column,
                             task.factor.data != nullptr ? task.factor.row(row) + column : nullptr,
                             task.out.row(row) + column, end_column - column);
    }
  }

  void operator()(const ActivateTask& task) const {
    if (!task.broadcasts)
      return activate(task, task.rows.first(item), task.rows.first(item + 1), 0, task.width);
    for (size_t row = task.rows.first(item); row < task.rows.first(item + 1); ++row) {
      float gate = 0;
      space.kernels.activate(task.activation, task.in.row(row), nullptr, &gate, 1);
      space.kernels.scale(task.factor.row(row), task.out.row(row), task.width, gate);
    }
  }

  void operator()(const RouteTask& task) const {
    space.routing.choose(task.rule, task.layer, task.scores, task.gains, task.rows);
  }

  void operator()(const SpreadTask& task) const {
    for (size_t row = task.rows.first(item); row < task.rows.first(item + 1); ++row)
      space.routing.spread(task.in, task.out, row);
  }

  void operator()(const CombineTask& task) const {
    for (size_t row = task.rows.first(item); row < task.rows.first(item + 1); ++row) {
      if (!task.accumulate) std::fill_n(task.out.row(row), space.model.config.hidden, 0.0F);
      space.routing.combine(task.in, task.out, row);
    }
  }

  void operator()(const CacheWriteTask& task) const {
    const size_t heads = space.model.config.attention[task.kind].kv_heads;
    for (size_t index = task.heads.first(item); index < task.heads.first(item + 1); ++index)
      space.attention[task.kind].write(task.call, task.norms, task.has_only_queries, state.filled,
                                       index / heads, index % heads);
  }

  void operator()(const AttendTask& task) const {
    if (task.write) (*this)(*task.write);
    space.attention[task.kind].run(task.call, state.filled, task.pass, item, thread);
  }

  void operator()(const ConvolveCall& call) const {
    space.delta_net->convolve(call, state.filled, state.count, item);
  }
  void operator()(const DeltaCall& call) const {
    space.delta_net->run(call, state.filled, state.count, item, thread);
  }

  void operator()(const KeepLastTask& task) const {
    for (size_t sequence = 0; sequence < space.settings.batch; ++sequence) {
      std::copy_n(task.in.row((sequence + 1) * state.count - 1), task.width, task.out.row(sequence));
    }
  }
};

}  // namespace

double Workspace::bytes_needed(const Model& model, const Settings& settings) {
  const ModelConfig& config = model.config;
  double bytes = quantized_bytes(model, settings) + Routing::bytes_needed(config, settings);
  for (const AttentionConfig& kind : config.attention) bytes += Attention::bytes_needed(kind, settings);
  if (config.delta_net) bytes += DeltaNet::bytes_needed(*config.delta_net, settings);
  for (const Buffer& buffer : model.buffers) bytes += buffer_bytes(buffer, settings);
  return bytes;
}

Workspace::Workspace(const Model& described, const PackedWeights& packed, const Settings& chosen,
                     const Kernels& table)
    : model(described),
      weights(packed),
      settings(chosen),
      kernels(table),
      requantizes((kernels.requantizes || kernels.extensions.bytes.multiply != nullptr) &&
                  has_coarse_layers(model, settings.precision)),
      rounds_to_bf16(settings.precision == Precision::bf16 && stored_block_types(model).empty()),
      routing(model.config, settings, kernels),
      quantized(static_cast<size_t>(quantized_bytes(model, settings))) {
  const ModelConfig& config = model.config;
  for (const AttentionConfig& kind : config.attention) attention.emplace_back(kind, settings, kernels);
  if (config.delta_net) delta_net.emplace(config, settings, kernels);
  const auto widest = static_cast<size_t>(
      largest_input(model, settings, [](const Buffer& buffer) { return static_cast<double>(buffer.width); }));
  own_rows.assign(settings.threads,
                  std::vector<float>(kFewRows * std::max(config.hidden, config.blocks.layer_input_size)));
  own_blocks.assign(settings.threads, std::vector<InputBlock>(kFewRows * input_stride(widest)));
  for (const Buffer& shape : model.buffers)
    buffers.emplace_back(static_cast<size_t>(buffer_bytes(shape, settings)));
}

void Workspace::fit_to_one_token() {
  settings.prompt_len = 1;
  for (Attention& kind : attention) kind.fit(settings);
  quantized = Block(static_cast<size_t>(quantized_bytes(model, settings)));
  for (size_t id = 0; id < buffers.size(); ++id)
    buffers[id] = Block(static_cast<size_t>(buffer_bytes(model.buffers[id], settings)));
  return_freed_memory();
}

Rows Workspace::buffer(BufferId id) const { return {buffers[id].floats(), buffer_stride(model.buffers[id])}; }

InputBlock* Workspace::quantized_inputs() const { return reinterpret_cast<InputBlock*>(quantized.bytes()); }

void Workspace::run(const Task& task, const StepState& state, size_t item, size_t thread) {
  std::visit(TaskItem{*this, state, item, thread}, task.work);
}

}  // namespace nightbench
