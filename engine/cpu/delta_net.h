#pragma once

#include "engine/cpu/kernels.h"
#include "engine/model/settings.h"

namespace nightbench {

struct ConvolveCall {
  Rows in, out;
  const float* taps;
  size_t layer;
  Split panels;  // of each sequence's channels
};

struct DeltaCall {
  Rows qkv, gates, out;
  const float* rates;
  const float* rate_biases;
  size_t layer;
};

// The state of a model's delta-net layers, and their Convolve and DeltaRule (engine/model/model.h). A step
// with nothing `filled` before it starts from a state of zeros.
class DeltaNet {
 public:
  DeltaNet(const ModelConfig& config, const Settings& settings, const Kernels& kernels);
  static double bytes_needed(const DeltaNetConfig& net, const Settings& settings);

  // An item is one part of one sequence's channels.
  void convolve(const ConvolveCall& call, size_t filled, size_t tokens, size_t item) const;
  // An item is one value head of one sequence.
  void run(const DeltaCall& call, size_t filled, size_t tokens, size_t item, size_t thread) const;

 private:
  class Head;

  const DeltaNetConfig& net_;
  Activation activation_;
  const Kernels& kernels_;
  size_t batch_;
  std::vector<float> ones_;  // [key_size]
  Block states_;             // [layer, sequence, head], each as panels: [value_size / 16][key_size][16]
  Block earlier_;            // [layer, sequence][taps - 1][channels]: the convolution's last inputs
  Block scratch_;            // [thread]
};

}  // namespace nightbench
