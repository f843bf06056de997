#pragma once

#include "engine/cpu/kernels.h"

namespace nightbench {

using Multiply = void (*)(const Product& product);

// The quantized products of a CPU with AVX-VNNI, on an emulation of VPDPBUSD. It needs AVX2, and is null
// without.
Multiply multiply_with_emulated_vnni();

}  // namespace nightbench
