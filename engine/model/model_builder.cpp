#include "engine/model/model_builder.h"

#include <cmath>

#include "base/ranges.h"

namespace nightbench {

BufferId ModelBuilder::buffer(const std::string& role, size_t width, Buffer::Extent extent, size_t routes) {
  const auto [entry, is_new] = buffers_.try_emplace({role, width, extent, routes}, model.buffers.size());
  if (is_new) model.buffers.push_back({width, extent, routes});
  return entry->second;
}

WeightId ModelBuilder::add(Weight weight) {
  model.weights.push_back(std::move(weight));
  return model.weights.size() - 1;
}

WeightId ModelBuilder::matrix(const Projection& projection, size_t columns, const LinearOptions& options) {
  return add(matrix_of(projection, columns, options));
}

WeightId ModelBuilder::vector(const ModuleName& tensor, size_t size, Weight like) {
  like.parts = {{size, {{spelled(tensor), {size}, size}}}};
  like.rows = size;
  return add(std::move(like));
}

WeightId ModelBuilder::ones(size_t size) { return add(Weight{.rows = size, .addend = 1}); }

void ModelBuilder::linear(BufferId in, BufferId out, const std::vector<Projection>& projections,
                          const LinearOptions& options) {
  std::optional<Linear> open;
  size_t column = 0;
  for (const Projection& projection : projections) {
    const Weight own = matrix_of(projection, width(in), options);
    if (!open || model.weights[open->matrix].type != own.type) {
      if (open) add(*open);
      Weight empty = own;
      empty.parts.clear();
      empty.rows = 0;
      open = {in, out, add(empty), std::nullopt, options.accumulate, options.experts > 0, column};
      if (options.bias) open->bias = add(Weight{.experts = own.experts, .spread = 0.125F});
    }
    const auto append = [&](WeightId id, const WeightPart& part) {
      model.weights[id].parts.push_back(part);
      model.weights[id].rows += part.rows;
    };
    append(open->matrix, own.parts.front());
    if (open->bias) append(*open->bias, part_of(projection, 0, options.experts));
    column += projection.rows;
  }
  add(open.value());
}

Weight ModelBuilder::matrix_of(const Projection& projection, size_t columns, const LinearOptions& options) {
  const WeightPart part = part_of(projection, columns, options.experts);
  // A variance of 1 / columns keeps activations near 1.
  return {.is_matrix = true,
          .parts = {part},
          .rows = part.rows,
          .columns = columns,
          .experts = std::max<size_t>(options.experts, 1),
          .type = type_of(part, columns, options),
          .spread = std::sqrt(3.0F / static_cast<float>(columns)) * options.seed_gain};
}

WeightPart ModelBuilder::part_of(const Projection& projection, size_t columns, size_t experts) const {
  const ModelConfig& config = model.config;
  WeightPart part{projection.rows, {}};
  for (const Module& module : projection.modules) {
    const std::string& name = spelled(module.name);
    if (name.empty()) continue;
    const bool is_bare = module.is_bare && !config.gguf;
    const size_t rows = module.all_rows > 0 ? module.all_rows : projection.rows;
    TensorPlace place{name + (is_bare ? "" : ".weight"), {rows, columns}, rows, module.rows};
    if (columns == 0) {
      place.tensor = name + (is_bare ? "_bias" : ".bias");
      place.shape = {rows};
    } else if (is_bare && config.has_mxfp4_experts) {
      place.tensor = name + "_blocks";
      place.exponents = name + "_scales";
      place.shape = {rows, columns / 32, 16};
    } else if (module.is_transposed && !config.gguf) {
      place.is_transposed = true;
      place.shape = {columns, rows};
    }
    if (experts > 0 && !place.is_of_one_expert()) place.shape.insert(place.shape.begin(), experts);
    part.places.push_back(std::move(place));
  }
  return part;
}

std::optional<WeightType> ModelBuilder::type_of(const WeightPart& part, size_t columns,
                                                const LinearOptions& options) {
  const ModelConfig& config = model.config;
  if (config.gguf) {
    for (const TensorPlace& place : part.places) {
      const auto name = lookup(config.gguf->tensors, place.tensor);
      if (!name) continue;
      if (const auto type = find_name<WeightType>(*name)) return type;
      throw unsupported_error("tensor {} is {}, and the native engine reads only {}", place.tensor, *name,
                              join(all_names<WeightType>(), ", "));
    }
    return WeightType::f32;  // WeightFiles says that it is missing
  }
  if (!part.places.front().exponents.empty()) return WeightType::mxfp4;
  if (options.stays_fp32) return WeightType::f32;
  if (config.block_types.empty() || part.places.front().is_transposed) return std::nullopt;
  const WeightType type = config.block_types[typed_++ % config.block_types.size()];
  return columns % block_layout(type).weights == 0 ? std::optional(type) : std::nullopt;
}

}  // namespace nightbench
