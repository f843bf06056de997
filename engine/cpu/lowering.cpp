#include <algorithm>

#include "engine/cpu/workspace.h"
#include "engine/model/fusion.h"

namespace nightbench {
namespace {

// Turns operations into tasks. It looks ahead and fuses, so that threads meet less often and a value is used
// while it is still in the cache of the core that made it:
//   a norm into the products that read it, and so too the quantizing of their input, when rows are few
//   gate, up and activation into one task
//   a cache write into the attention that follows, when there is one token and its keys are not cut
class Lowering {
 public:
  Lowering(const Workspace& space, std::span<const Operation> operations, const StepShape& shape,
           std::vector<Task>& tasks)
      : space_(space), model_(space.model), ahead_(operations), shape_(shape), tasks_(tasks) {}

  void run() {
    while (!ahead_.empty()) std::visit(*this, take());
  }

  void operator()(const Embed& op) {
    const Split split = by_rows(op.out);
    tasks_.push_back({EmbedTask{op, space_.buffer(op.out), split}, split.parts});
  }

  void operator()(const Normalize& op) {
    const NormalizeTask task{space_.buffer(op.in),
                             space_.buffer(op.out),
                             width(op.out),
                             model_.weights[op.scale].rows,
                             space_.weights.vector(op.scale),
                             space_.weights.vector(op.bias),
                             op.epsilon,
                             op.accumulate,
                             op.gain ? *space_.weights.vector(op.gain) : 1,
                             by_rows(op.out)};
    if (rows(op.out) <= kFewRows && feeds_one_product(model_, op, ahead_)) {
      add_linear(std::get<Linear>(take()), task);
    } else {
      tasks_.push_back({task, task.rows.parts});
    }
    quantized_.reset();
  }

  void operator()(const Linear& op) { add_linear(op, std::nullopt); }

  void operator()(const Activate& op) {
    const ActivateTask task = activation(op);
    tasks_.push_back({task, task.rows.parts});
  }

  void operator()(const CacheWrite& op) {
    const AttentionConfig& kind = model_.config.attention[op.cache.kind];
    const size_t heads = rows(op.qkv) * kind.kv_heads;
    const StepShape shape = space_.settings.shape_for(kind, shape_);
    const PackedWeights& weights = space_.weights;
    CacheWriteTask task{op.cache.kind,
                        {.qkv = space_.buffer(op.qkv), .cache = op.cache.index, .shape = shape},
                        {weights.vector(op.query_scale), weights.vector(op.key_scale),
                         weights.vector(op.value_scale), model_.config.norm_epsilon},
                        op.has_only_queries,
                        {heads, by_rows(op.qkv).parts}};
    if (const auto* attend = fusable<Attend>(0);
        attend != nullptr && shape_.tokens == 1 && space_.attention[op.cache.kind].spans(shape) == 1) {
      take();
      task.heads.parts = heads;  // as many as attention has tiles, and in the same order
      add_attention(*attend, task);
    } else {
      tasks_.push_back({task, task.heads.parts});
    }
  }

  void operator()(const Attend& op) { add_attention(op, std::nullopt); }

  void operator()(const KeepLast& op) {
    tasks_.push_back({KeepLastTask{space_.buffer(op.in), space_.buffer(op.out), width(op.out)}, 1});
  }

  void operator()(const Convolve& op) {
    const size_t panels = divide_up(width(op.in), kPanelWidth);
    const Split split{panels, std::min({panels, space_.settings.threads, worth_sharing(op.in)})};
    tasks_.push_back({ConvolveCall{space_.buffer(op.in), space_.buffer(op.out),
                                   space_.weights.vector(op.taps), op.layer, split},
                      shape_.batch * split.parts});
  }

  void operator()(const DeltaRule& op) {
    tasks_.push_back(
        {DeltaCall{space_.buffer(op.qkv), space_.buffer(op.gates), space_.buffer(op.out),
                   space_.weights.vector(op.rate), space_.weights.vector(op.rate_bias), op.layer},
         shape_.batch * model_.config.delta_net->value_heads});
  }

  void operator()(const Route& op) {
    tasks_.push_back({RouteTask{{op, model_.config, space_.settings},
                                op.layer,
                                space_.buffer(op.scores),
                                space_.weights.vector(op.gains),
                                rows(op.in)},
                      1});
    const Split split = by_rows(op.in);
    tasks_.push_back({SpreadTask{space_.buffer(op.in), space_.buffer(op.out), split}, split.parts});
  }

  void operator()(const Combine& op) {
    const Split split = by_rows(op.out);
    tasks_.push_back(
        {CombineTask{space_.buffer(op.in), space_.buffer(op.out), op.accumulate, split}, split.parts});
  }

 private:
  // Vector operations below which handing work to another core costs more than it saves.
  static constexpr size_t kWorthSharing = 2048;

  const Operation& take() {
    const Operation& next = ahead_.front();
    ahead_ = ahead_.subspan(1);
    if (!std::holds_alternative<Linear>(next)) quantized_.reset();
    return next;
  }

  template <class Kind>
  const Kind* fusable(size_t distance) const {
    return distance < ahead_.size() ? std::get_if<Kind>(&ahead_[distance]) : nullptr;
  }

  MatrixUnit unit_for(WeightType type, bool requantizes) const {
    const Extensions& has = space_.kernels.extensions;
    if (type == WeightType::bf16) return space_.rounds_to_bf16 ? has.bf16.multiply : nullptr;
    const bool is_plain = type == WeightType::q8_0 || type == WeightType::q4_0;
    return requantizes || (is_plain && has.bytes_take_single_runs) ? has.bytes.multiply : nullptr;
  }

  Product product(const Linear& op) const {
    const Panels weights = space_.weights.matrix(op.matrix);
    const bool has_many_rows = rows(op.in) >= kManyRows * model_.weights[op.matrix].experts;
    const bool requantizes = has_many_rows && space_.requantizes && is_k_quant(weights.type);
    const MatrixUnit unit = has_many_rows ? unit_for(weights.type, requantizes) : nullptr;
    return {space_.buffer(op.in),
            weights,
            space_.buffer(op.out).from(0, op.column),
            rows(op.in),
            divide_up(model_.weights[op.matrix].rows, kPanelWidth),
            width(op.in),
            space_.weights.vector(op.bias),
            op.accumulate,
            is_quantized(weights.type) || unit != nullptr ? space_.quantized_inputs() : nullptr,
            requantizes,
            unit};
  }

  RoundInputs rounding_for(const Product& product) const {
    const Kernels& kernels = space_.kernels;
    if (!is_quantized(product.weights.type)) return kernels.round_to_bf16;
    return product.inputs_share_scales ? kernels.quantize_sharing_scales : kernels.quantize;
  }

  ActivateTask activation(const Activate& op) const {
    return {space_.buffer(op.in),  op.factor ? space_.buffer(*op.factor).from(0, op.factor_column) : Rows{},
            space_.buffer(op.out), width(op.out),
            op.activation,         width(op.in) < width(op.out),
            by_rows(op.out)};
  }

  void add_linear(const Linear& op, const std::optional<NormalizeTask>& norm) {
    LinearTask task{.whole = product(op), .normalize = norm};
    const Product& whole = task.whole;
    if (whole.quantized != nullptr) {
      task.quantizes = whole.rows <= kFewRows && !op.by_expert;
      const std::pair wanted(op.in, rounding_for(whole));
      if (!task.quantizes && std::exchange(quantized_, wanted) != wanted) {
        const Split split = by_rows(op.in);
        tasks_.push_back({QuantizeTask{whole.in, whole.depth, wanted.second, split}, split.parts});
      }
    }
    if (op.by_expert) return add_by_expert(op, task);
    std::optional<BufferId> factor;
    if (is_gate(model_, op, ahead_)) {
      const auto& up = std::get<Linear>(take());
      task.second = product(up);
      factor = up.out;
    }
    if (is_activated(op, factor, ahead_)) task.activate = activation(std::get<Activate>(take()));
    task.rows = {whole.rows, divide_up(whole.rows, kBlockRows)};
    // An even share for each thread, and in a wide matrix several, so that a slow core can take fewer.
    const size_t threads = space_.settings.threads;
    const size_t widest = !is_quantized(whole.weights.type) && whole.rows >= kManyRows ? 12 : 48;
    const size_t shares = whole.rows * whole.panels * whole.depth < kWorthSharing
                              ? 1
                              : threads * divide_up(whole.panels, threads * widest);
    task.panels = {whole.panels, std::min(whole.panels, shares)};
    tasks_.push_back({task, task.rows.parts * task.panels.parts});
  }

  // A thread takes whole experts if they share out evenly, or there are many. Else each is cut among all.
  void add_by_expert(const Linear& op, LinearTask& task) {
    const size_t threads = space_.settings.threads;
    const size_t most = std::min(model_.weights[op.matrix].experts, task.whole.rows);
    const bool cuts = most < 16 * threads && (shape_.batch * shape_.tokens > 1 || most % threads != 0);
    task.by_expert = op;
    task.panels = {task.whole.panels, cuts ? std::min(threads, task.whole.panels) : 1};
    tasks_.push_back({task, most * task.panels.parts});
  }

  void add_attention(const Attend& op, const std::optional<CacheWriteTask>& write) {
    const size_t kind = op.cache.kind;
    const Attention& attention = space_.attention[kind];
    const StepShape shape = space_.settings.shape_for(model_.config.attention[kind], shape_);
    const AttentionCall call{
        space_.buffer(op.qkv), space_.buffer(op.out), op.cache.index, space_.weights.vector(op.sinks), shape,
        attention.spans(shape)};
    for (size_t pass = 0; pass < attention.passes(call); ++pass)
      tasks_.push_back(
          {AttendTask{kind, call, pass, pass == 0 ? write : std::nullopt}, attention.items(call, pass)});
  }

  size_t width(BufferId buffer) const { return model_.buffers[buffer].width; }
  size_t rows(BufferId buffer) const { return shape_.rows(model_.buffers[buffer]); }

  size_t worth_sharing(BufferId buffer) const {
    return divide_up(rows(buffer) * width(buffer), 2 * kWorthSharing);
  }
  Split by_rows(BufferId buffer) const {
    return {rows(buffer), std::min({rows(buffer), space_.settings.threads, worth_sharing(buffer)})};
  }

  const Workspace& space_;
  const Model& model_;
  std::span<const Operation> ahead_;
  const StepShape& shape_;
  std::vector<Task>& tasks_;
  // The buffer whose values the shared quantized inputs hold, and how they were rounded.
  std::optional<std::pair<BufferId, RoundInputs>> quantized_;
};

}  // namespace

void lower(const Workspace& workspace, std::span<const Operation> operations, const StepShape& shape,
           std::vector<Task>& tasks) {
  Lowering(workspace, operations, shape, tasks).run();
}

}  // namespace nightbench
