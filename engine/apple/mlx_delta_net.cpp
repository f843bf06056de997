#include "engine/apple/mlx_delta_net.h"

namespace nightbench::apple {
namespace {

constexpr int kChunk = 64;

// Each is [batch, value heads, n, size], and the last two have a size of 1.
struct DeltaInputs {
  mx::array queries, keys, values, log_decays, strengths;
};

DeltaInputs inputs_of(const DeltaNetConfig& net, const mx::array& qkv, const mx::array& gates,
                      const mx::array& rates, const mx::array& rate_biases) {
  const auto by_head = [](const mx::array& row, size_t first, size_t heads, size_t size) {
    const mx::array part = mx::astype(range_of(row, -1, first, first + heads * size), mx::float32);
    return mx::swapaxes(mx::unflatten(part, -1, {static_cast<int>(heads), -1}), 1, 2);
  };
  std::vector<int> key_heads;
  for (size_t head = 0; head < net.value_heads; ++head)
    key_heads.push_back(static_cast<int>(net.key_head_of(head)));
  const auto size = static_cast<float>(net.key_size);
  // A vector of unit length is its RMS norm over the root of its size.
  const auto probes = [&](size_t first, float factor) {
    const mx::array unit = mx::fast::rms_norm(by_head(qkv, first, net.key_heads, net.key_size), std::nullopt,
                                              kUnitLengthEpsilon / size);
    return mx::take(unit * mx::array(factor),
                    mx::array(key_heads.begin(), {static_cast<int>(key_heads.size())}), 1);
  };
  const size_t keys = net.key_heads * net.key_size;
  const mx::array a =
      by_head(gates, net.value_heads, net.value_heads, 1) + mx::reshape(rate_biases, {-1, 1, 1});
  return {probes(0, 1 / size), probes(keys, 1 / std::sqrt(size)),
          by_head(qkv, 2 * keys, net.value_heads, net.value_size),
          mx::reshape(rates, {-1, 1, 1}) * mx::logaddexp(a, mx::array(0.0F)),
          mx::sigmoid(by_head(gates, 0, net.value_heads, 1))};
}

mx::array transposed(const mx::array& matrices) { return mx::swapaxes(matrices, -1, -2); }

// The inverse of 1 + `below`, of which only what lies below the diagonal is read. The inverses of blocks
// along the diagonal are joined in pairs, which unlike a power series loses nothing where keys are alike.
mx::array inverse_of_one_plus(const mx::array& below) {
  const int size = below.shape(-1);
  const mx::array columns = mx::arange(size);
  const mx::array rows = mx::expand_dims(columns, 1);
  mx::array inverse = mx::eye(size);
  for (int block = 1; block < size; block *= 2) {
    const auto within = [&](const mx::array& index, int span) {
      return mx::floor_divide(index, mx::array(span));
    };
    const mx::array joins = mx::logical_and(within(rows, block) > within(columns, block),
                                            within(rows, 2 * block) == within(columns, 2 * block));
    inverse = inverse - mx::matmul(inverse, mx::matmul(mx::where(joins, below, mx::array(0.0F)), inverse));
  }
  return inverse;
}

// By the formulas of engine/cpu/delta_net.cpp. What does not depend on the state is worked out for all chunks
// at once. The padding has no strength and no decay.
mx::array in_chunks(const DeltaInputs& in, mx::array& state) {
  const int tokens = in.keys.shape(2);
  const int size = std::min(kChunk, tokens);
  const int chunks = (tokens + size - 1) / size;
  const auto cut = [&](const mx::array& whole) {
    return mx::unflatten(mx::pad(whole, {2}, {0}, {chunks * size - tokens}, mx::array(0.0F)), 2,
                         {chunks, size});
  };
  const mx::array queries = cut(in.queries);
  const mx::array keys = cut(in.keys);
  const mx::array strengths = cut(in.strengths);
  const mx::array logs = cut(in.log_decays);
  // Each is summed from its own terms: a difference of two long sums would lose too much.
  const mx::array between =
      mx::tril(mx::exp(mx::cumsum(mx::tril(mx::broadcast_arrays({logs, transposed(logs)})[0], -1), -2)));
  const mx::array from_start = mx::exp(mx::cumsum(logs, -2));
  const mx::array solver = inverse_of_one_plus(strengths * between * mx::matmul(keys, transposed(keys)));
  const mx::array own_changes = mx::matmul(solver, strengths * cut(in.values));
  const mx::array recalling = mx::matmul(solver, strengths * from_start * keys);
  const mx::array overlaps = between * mx::matmul(queries, transposed(keys));
  const mx::array faded_queries = from_start * queries;
  const mx::array faded_keys = transposed(keys) * range_of(between, -2, size - 1, size);
  const mx::array decays = range_of(from_start, -2, size - 1, size);

  std::vector<mx::array> outputs;
  for (size_t chunk = 0; std::cmp_less(chunk, chunks); ++chunk) {
    const auto own = [&](const mx::array& all) { return mx::squeeze(range_of(all, 2, chunk, chunk + 1), 2); };
    const mx::array changes = own(own_changes) - mx::matmul(own(recalling), state);
    outputs.push_back(mx::matmul(own(faded_queries), state) + mx::matmul(own(overlaps), changes));
    state = own(decays) * state + mx::matmul(own(faded_keys), changes);
  }
  return range_of(mx::concatenate(outputs, 2), 2, 0, tokens);
}

mx::array one_token(const DeltaInputs& in, mx::array& state) {
  state = state * mx::exp(in.log_decays);
  state = state + transposed(in.keys) * (in.strengths * (in.values - mx::matmul(in.keys, state)));
  return mx::matmul(in.queries, state);
}

}  // namespace

mx::array convolve(const mx::array& in, const mx::array& taps, mx::array& earlier) {
  const auto tokens = static_cast<size_t>(in.shape(1));
  const mx::array all = mx::concatenate({earlier, mx::astype(in, mx::float32)}, 1);
  // A copy, since a slice would keep the whole prompt's inputs alive.
  earlier = mx::take(all, mx::arange(in.shape(1), all.shape(1)), 1);
  mx::array sum(0.0F);
  for (size_t tap = 0; std::cmp_less(tap, taps.shape(0)); ++tap)
    sum = sum + range_of(all, 1, tap, tap + tokens) * range_of(taps, 0, tap, tap + 1);
  return sum;
}

mx::array apply_delta_rule(const DeltaNetConfig& net, const mx::array& qkv, const mx::array& gates,
                           const mx::array& rates, const mx::array& rate_biases, mx::array& state) {
  const DeltaInputs in = inputs_of(net, qkv, gates, rates, rate_biases);
  return mx::flatten(mx::swapaxes(qkv.shape(1) == 1 ? one_token(in, state) : in_chunks(in, state), 1, 2), 2,
                     3);
}

}  // namespace nightbench::apple
