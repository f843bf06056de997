#include "engine/cuda/step.h"

#include "engine/cuda/packed_rows.h"
#include "engine/model/fusion.h"

namespace nightbench::cuda {
namespace {

// Two passes of the integer kernel. For more rows, writing the matrix out as fp16 for cuBLAS should cost less
// than further passes, since cuBLAS has the larger tiles and each GPU's newest instructions.
constexpr int kMostIntegerRows = 64;

// A norm goes into the product that reads it, and gate, up and activation are one product. A layer of a
// decode step is then six launches, and one more where attention is split.
class Step : StepContext {
 public:
  Step(const StepContext& context, const StepShape& shape)
      : StepContext(context),
        queue_(gpu.queue()),
        cache_format_(format_of(weight_type_of(float_type_of(settings.precision)))),
        shape_(shape),
        progress_(state.progress) {
    progress_.added = static_cast<int>(shape.tokens);
  }

  void enqueue() {
    enqueue(model.step);
    if (settings.budget > 0) refine();
    check(choose_tokens(queue_, rows(model.logits), progress_), "choose tokens");
  }

  void operator()(const Embed& op) const {
    check(embed(queue_, progress_, weights.matrix(op.table), op.scale, weights.matrix(op.positions),
                rows(op.out)),
          "embed tokens");
  }

  void operator()(const Normalize& op) {
    const Norm norm{weights.vector(op.scale), weights.vector(op.bias), op.epsilon};
    if (feeds_one_product(model, op, ahead_)) {
      multiply(std::get<Linear>(take()), op.in, norm);
      return;
    }
    check(normalize(queue_, {rows(op.in), rows(op.out), norm, static_cast<int>(model.weights[op.scale].rows),
                             op.accumulate, weights.vector(op.gain)}),
          "normalize");
  }

  void operator()(const Linear& op) { multiply(op, op.in, {}); }

  void operator()(const Activate& op) const {
    check(finish(queue_,
                 {.in = rows(op.in),
                  .out = rows(op.out),
                  .factor =
                      op.factor ? columns(*op.factor, op.factor_column, model.buffers[op.out].width) : Rows{},
                  .function = function(op.activation)}),
          "activate");
  }

  void operator()(const CacheWrite& op) const {
    const AttentionConfig& kind = model.config.attention[op.cache.kind];
    const SessionState::OfKind& own = state.attention[op.cache.kind];
    const auto norm = [&](std::optional<WeightId> scale) {
      return Norm{weights.vector(scale), nullptr, model.config.norm_epsilon};
    };
    check(append_to_cache(
              queue_, cache_format_,
              {rows(op.qkv), own.caches[op.cache.index],
               overflows(kind) ? scratch.prompts[op.cache.kind] : Cache{}, progress_, norm(op.query_scale),
               norm(op.key_scale), norm(op.value_scale), op.has_only_queries, kind.values_are_keys,
               own.rotations, static_cast<int>(kind.rotation.frequencies.size())}),
          "write to the KV cache");
  }

  void operator()(const Attend& op) const {
    const AttentionConfig& kind = model.config.attention[op.cache.kind];
    const bool whole = settings.attention == AttentionKernel::math;
    const size_t chunk = settings.attention == AttentionKernel::mem_efficient ? kScoreChunk : shape_.tokens;
    for (size_t first = 0; first < shape_.tokens; first += chunk) {
      check(attend(queue_, cache_format_,
                   {.qkv = rows(op.qkv),
                    .out = rows(op.out),
                    .cache = overflows(kind) ? scratch.prompts[op.cache.kind]
                                             : state.attention[op.cache.kind].caches[op.cache.index],
                    .progress = progress_,
                    .attended = static_cast<int>(settings.shape_for(kind, shape_).attended),
                    .window = static_cast<int>(kind.window),
                    .scale = kind.scale,
                    .sinks = weights.vector(op.sinks),
                    .skips_behind_window = kind.window > 0 && !whole,
                    .skips_future = !whole,
                    .first_token = static_cast<int>(first),
                    .tokens = static_cast<int>(std::min(chunk, shape_.tokens - first)),
                    .scores = scratch.scores,
                    .partials = scratch.partials}),
            "fit a tile of attention in shared memory, or launch it");
    }
  }

  void operator()(const Convolve& op) const {
    check(convolve(queue_, {rows(op.in), rows(op.out), progress_, weights.vector(op.taps),
                            static_cast<int>(model.config.delta_net->taps),
                            state.delta_nets[op.layer].earlier, function(model.config.activation)}),
          "convolve");
  }

  void operator()(const DeltaRule& op) const {
    const DeltaNetConfig& net = *model.config.delta_net;
    check(apply_delta_rule(queue_, {rows(op.qkv), rows(op.gates), rows(op.out), progress_,
                                    weights.vector(op.rate), weights.vector(op.rate_bias),
                                    state.delta_nets[op.layer].states, static_cast<int>(net.key_heads),
                                    static_cast<int>(net.value_heads), static_cast<int>(net.key_size),
                                    static_cast<int>(net.value_size), net.tiles_heads, kUnitLengthEpsilon}),
          "fit a chunk of the delta rule in shared memory, or launch it");
  }

  void operator()(const KeepLast& op) const {
    check(keep_last(queue_, rows(op.in), rows(op.out)), "keep the last tokens");
  }

  void operator()(const Route& op) {
    const RouteRule rule(op, model.config, settings);
    const ExpertsConfig layers = model.config.experts.value_or(ExpertsConfig{});
    routing_ = {.progress = progress_,
                .work = state.work,
                .refining = op.layer ? Refining{} : state.refining,
                .experts = static_cast<int>(rule.experts),
                .kept = static_cast<int>(rule.kept),
                .computed = static_cast<int>(rule.computed),
                .renormalizes = rule.renormalizes,
                .gains = weights.vector(op.gains),
                .routes = scratch.routes,
                .route_counts = state.route_counts,
                .visited = scratch.visited,
                .chosen = scratch.chosen +
                          op.layer.value_or(layers.layers) * shape_.batch * shape_.tokens * layers.kept,
                .weights = scratch.route_weights};
    check(route(queue_, routing_, rows(op.scores), rows(op.in), rows(op.out)), "route");
  }

  void operator()(const Combine& op) const {
    check(combine(queue_, routing_, rows(op.in), rows(op.out), op.accumulate), "combine experts");
  }

 private:
  void enqueue(std::span<const Operation> operations) {
    for (ahead_ = operations; !ahead_.empty();) std::visit(*this, take());
  }

  const Operation& take() { return std::exchange(ahead_, ahead_.subspan(1)).front(); }

  void refine() {
    const Refinement& block = model.refinement;
    const Refining& refining = state.refining;
    check(begin_refinement(queue_, progress_, refining), "begin refinement");
    if (settings.halts) sequences_ = {refining.active, refining.active_count, nullptr, 1, progress_.batch};
    for (size_t pass = 0; pass < settings.budget; ++pass) {
      enqueue(block.pass);
      check(end_pass(queue_, progress_, state.work, refining, settings.halts ? rows(block.halting) : Rows{},
                     model.config.refinement->halt_threshold),
            "end a refinement pass");
    }
    sequences_ = {};
    enqueue(block.finish);
  }

  void multiply(const Linear& op, BufferId in, const Norm& input_norm) {
    Product product{.in = rows(in),
                    .out = columns(op.out, op.column, model.weights[op.matrix].rows),
                    .norm = input_norm,
                    .term = weights.term(op),
                    .accumulate = op.accumulate,
                    .lists = sequences_};
    if (op.by_expert) {
      product.lists = {routing_.routes, routing_.route_counts, routing_.visited,
                       std::min(routing_.experts, product.in.count), product.in.count / routing_.computed};
    }
    std::optional<BufferId> factor;
    if (is_gate(model, op, ahead_)) {
      const auto& up = std::get<Linear>(take());
      product.factor = weights.term(up);
      factor = up.out;
    }
    if (is_activated(op, factor, ahead_)) product.function = function(std::get<Activate>(take()).activation);
    // Only the device knows how long a list is, and cuBLAS wants its output on 16 bytes.
    const bool cublas_can = product.lists.rows == nullptr && op.column % 4 == 0;
    const bool quantized = is_quantized(product.term.matrix.type);
    // Rows of sequences that have halted are never written, and so must not be staged.
    if (sequences_.rows != nullptr || suits_vectors(product) || (!quantized && !cublas_can)) {
      check(multiply_vectors(queue_, product), "fit a product's input in shared memory, or launch it");
    } else if (quantized && (!cublas_can || product.in.count <= kMostIntegerRows)) {
      check(multiply_integers(queue_, product, scratch.staged), "multiply quantized matrices");
    } else {
      multiply_with_cublas(product, factor ? rows(*factor) : Rows{});
    }
  }

  // Without tensor cores a product is short of arithmetic past 4 rows, and should read its matrix only once.
  bool suits_vectors(const Product& product) const {
    const Matrix& matrix = product.term.matrix;
    return (product.lists.rows != nullptr ? product.lists.longest : product.in.count) <=
           std::min(4, rows_a_pass(queue_, matrix.format, matrix.columns));
  }

  void multiply_with_cublas(const Product& product, const Rows& factor) const {
    check(stage_inputs(queue_, product.term.matrix.format, product.in, product.norm, scratch.staged,
                       product.term.matrix.columns),
          "prepare a product");
    multiply_staged(product.term.matrix, product.out, product.accumulate);
    if (factor.data != nullptr) multiply_staged(product.factor.matrix, factor, false);
    if (product.term.bias == nullptr && product.function.kind == Function::Kind::identity) return;
    check(finish(queue_, {product.out, product.out, factor, product.term.bias, product.factor.bias,
                          product.function}),
          "finish a product");
  }

  void multiply_staged(const Matrix& matrix, const Rows& out, bool accumulate) const {
    if (!is_quantized(matrix.type)) {
      gpu.multiply(matrix.format, scratch.staged, matrix.values, matrix.rows, matrix.columns, out,
                   accumulate);
      return;
    }
    // A multiple of 8, so that each piece's output starts on 16 bytes.
    const auto depth = static_cast<size_t>(matrix.columns);
    const size_t at_once = scratch.dequantized_values / depth / 8 * 8;
    const auto all_rows = static_cast<size_t>(matrix.rows);
    for (size_t first = 0; first < all_rows; first += at_once) {
      Matrix piece = matrix;
      piece.values += first * static_cast<size_t>(matrix.row_bytes);
      if (piece.scales != nullptr) piece.scales += first * depth / kQuantBlock;
      piece.rows = static_cast<int>(std::min(at_once, all_rows - first));
      check(dequantize(queue_, piece, scratch.dequantized), "dequantize");
      gpu.multiply(Format::f16, scratch.staged, scratch.dequantized, piece.rows, piece.columns,
                   {out.data + first, out.count, piece.rows, out.stride}, accumulate);
    }
  }

  Rows rows(BufferId id) const {
    Rows buffer = scratch.buffers[id];
    buffer.count = static_cast<int>(shape_.rows(model.buffers[id]));
    return buffer;
  }
  Rows columns(BufferId id, size_t first, size_t count) const {
    const Rows all = rows(id);
    return {all.data + first, all.count, static_cast<int>(count), all.stride};
  }
  bool overflows(const AttentionConfig& kind) const { return shape_.tokens > settings.slots(kind); }
  // The two enums start alike.
  static Function function(const Activation& activation) {
    return {static_cast<Function::Kind>(activation.kind), activation.limit, activation.slope};
  }

  const Queue& queue_;
  Format cache_format_;
  StepShape shape_;
  Progress progress_;
  Routing routing_;     // of the last Route
  RowLists sequences_;  // that products serve, if not all
  std::span<const Operation> ahead_;
};

}  // namespace

void enqueue_step(const StepContext& context, const StepShape& shape) { Step(context, shape).enqueue(); }

}  // namespace nightbench::cuda
