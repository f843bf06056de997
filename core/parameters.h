#pragma once

// The parameters of a point (docs/sweeps.md). One table declares them; checks, defaults, ids and docs follow.

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/expressions/expression.h"
#include "base/names.h"
#include "base/value.h"
#include "core/ids.h"

namespace nightbench {

enum class Device { automatic, cpu, cuda, metal };
constexpr auto names_of(Device /*unused*/) { return spellings("auto", "cpu", "cuda", "metal"); }

NIGHTBENCH_ENUM(Precision, fp32, fp16, bf16, int8, int4)

NIGHTBENCH_ENUM(AttentionKernel, flash, mem_efficient, math)

// How a model's refinement block is run. See docs/engines.md#adaptive-compute.
NIGHTBENCH_ENUM(Policy, budget0, forced_single, forced_pair, dense_forced, controller)

enum class ParameterType {
  count,
  count_or_auto,
  flag,
  choice,
  text,
  amount,          // a real number above 0, or one of `choices`
  share,           // from 0 to 1, or a percentage
  duration,        // above 0; held in seconds
  counts,          // a set of counts
  arguments,       // one argument list
  argument_lists,  // one or more
};

struct Parameter {
  std::string name;
  ParameterType type = ParameterType::text;
  std::optional<Value> fixed_default{};  // none if there is no default, or it is derived
  int64_t least = 0;                     // of a count
  int64_t most = 0;                      // of a count or an amount
  std::vector<std::string> choices{};

  bool holds_list() const { return type >= ParameterType::counts; }
  // Reads one scalar, or one item of a list, as this parameter's type. Throws an input error.
  Value read(std::string_view text) const;
  // What read() makes of the value, or the value itself if it is wrong.
  Value normalized(const Value& value) const;
  // The parameter as an expression sees it. The Field refers to this Parameter.
  Field field() const;
};

const std::vector<Parameter>& known_parameters();
const Parameter* find_parameter(std::string_view name);
std::vector<std::string> parameter_names();
// The known parameters, as an expression may name them.
Fields parameter_fields();
// Orders names: the known parameters as in their table, and then the free ones alphabetically.
std::vector<std::string> in_table_order(const std::set<std::string>& names);

// Adds every default, derived ones too. `auto` stays, for the agent to resolve.
Params with_defaults(const Params& given);
// Drops what is at its default or does not apply, so that equal work has equal parameters.
Params canonical_params(const Params& params);
// Whether the point's engine, policy and cache mode make any use of the parameter.
bool parameter_applies(std::string_view name, const Params& complete);
PointId point_id(const Params& canonical);

// A contradiction between parameters that are each valid alone.
struct Conflict {
  std::string parameter;
  std::string message;
};
std::optional<Conflict> find_conflict(const Params& complete);

inline constexpr int64_t kMostGpus = 64;

// How many devices of one machine the point takes. It is 1 on a CPU too.
size_t gpu_count_of(const Params& params);

// Throws an input error when the parameter is missing.
const Value& param(const Params& params, std::string_view name);
template <Named Enum>
Enum choice(const Params& params, std::string_view name) {
  return parse_name<Enum>(param(params, name).text());
}

// A free parameter whose name has this prefix sets an environment variable for the engine.
inline constexpr std::string_view kEnvironmentPrefix = "env.";
// "batch=8 precision=bf16".
std::string describe(const Params& params);

}  // namespace nightbench
