#pragma once

// Convolve and DeltaRule of engine/model/model.h, in fp32. Each replaces the state that it is given.

#include "engine/apple/mlx_weights.h"

namespace nightbench::apple {

// `in` is [batch, n, channels], `taps` [taps, channels] and `earlier` [batch, taps - 1, channels]. The result
// has had no activation.
mx::array convolve(const mx::array& in, const mx::array& taps, mx::array& earlier);

// `qkv` and `gates` are [batch, n, width], and `state` is [batch, value heads, key size, value size].
mx::array apply_delta_rule(const DeltaNetConfig& net, const mx::array& qkv, const mx::array& gates,
                           const mx::array& rates, const mx::array& rate_biases, mx::array& state);

}  // namespace nightbench::apple
