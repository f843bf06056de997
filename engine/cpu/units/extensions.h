#pragma once

// Instructions that some CPUs have beyond Highway's targets.

#include <string>

namespace nightbench {

struct UnitProduct;
// Multiplies small matrices in one instruction, so it pays only for many rows.
using MatrixUnit = void (*)(const UnitProduct& product);

struct NamedUnit {
  const char* name = nullptr;
  MatrixUnit multiply = nullptr;
};

struct Extensions {
  bool has_dots = false;  // AVX-VNNI, or ARM's dotprod
  NamedUnit bf16{};
  NamedUnit bytes{};
  // Whether `bytes` gains even with a scale for every 32 weights. Otherwise it takes only requantized ones.
  bool bytes_take_single_runs = false;

  // Such as "+amx_bf16+amx_int8".
  std::string suffix() const;
};

// What this CPU has, and the system lets the process use.
const Extensions& cpu_extensions();

}  // namespace nightbench
