#pragma once

// Collects a model's weights, buffers and operations. architectures.cpp says which those are.

#include <map>
#include <tuple>

#include "engine/model/model.h"

namespace nightbench {

// What transformers and llama.cpp call a module or a tensor.
struct ModuleName {
  std::string transformers;
  std::string gguf{};

  ModuleName operator+(const ModuleName& rest) const {
    return {transformers + rest.transformers, gguf + rest.gguf};
  }
};

// One module that may hold a projection's rows, in NAME.weight and NAME.bias.
struct Module {
  ModuleName name;      // empty for a format that has no such module
  size_t all_rows = 0;  // if it has others too
  RowChoice rows{};
  // These two hold only for safetensors.
  bool is_transposed = false;
  bool is_bare = false;  // the tensors are NAME and NAME_bias
};

struct Projection {
  size_t rows;
  std::vector<Module> modules;  // the ways in which it may be stored
};

struct LinearOptions {
  bool bias = false;
  bool accumulate = false;
  size_t experts = 0;       // for a product by expert
  bool stays_fp32 = false;  // whatever the `precision`, unless a file gives it a type
  float seed_gain = 1;
};

class ModelBuilder {
 public:
  explicit ModelBuilder(const ModelConfig& config) { model.config = config; }

  // The same arguments give the same buffer, so that layers share their scratch.
  BufferId buffer(const std::string& role, size_t width, Buffer::Extent extent = Buffer::Extent::tokens,
                  size_t routes = 1);
  size_t width(BufferId id) const { return model.buffers[id].width; }

  WeightId matrix(const Projection& projection, size_t columns, const LinearOptions& options = {});
  // A whole tensor, by its full name, with the arithmetic and the seeding of `like`.
  WeightId vector(const ModuleName& tensor, size_t size, Weight like);
  WeightId ones(size_t size);
  WeightId add(Weight weight);

  void add(const Operation& operation) { operations->push_back(operation); }
  // One product, or several side by side where the projections have different types.
  void linear(BufferId in, BufferId out, const std::vector<Projection>& projections,
              const LinearOptions& options = {});

  const std::string& spelled(const ModuleName& name) const {
    return model.config.gguf ? name.gguf : name.transformers;
  }

  Model model;
  std::vector<Operation>* operations = &model.step;  // that add() appends to

 private:
  // A `columns` of 0 gives the bias.
  WeightPart part_of(const Projection& projection, size_t columns, size_t experts) const;
  std::optional<WeightType> type_of(const WeightPart& part, size_t columns, const LinearOptions& options);
  Weight matrix_of(const Projection& projection, size_t columns, const LinearOptions& options);

  std::map<std::tuple<std::string, size_t, Buffer::Extent, size_t>, BufferId> buffers_;
  size_t typed_ = 0;  // matrices that have taken one of the config's block_types
};

}  // namespace nightbench
