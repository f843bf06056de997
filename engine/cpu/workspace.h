#pragma once

#include <vector>

#include "engine/backend.h"
#include "engine/cpu/attention.h"
#include "engine/cpu/packed_weights.h"
#include "engine/cpu/routing.h"
#include "engine/cpu/tasks.h"

namespace nightbench {

// The inputs of one step (a forward pass). They change from step to step, so no task holds them.
struct StepState {
  std::span<const Token> tokens;  // [batch, n]
  size_t count = 0;               // n
  size_t filled = 0;              // positions in the cache before this step
};

// All that a session's steps read and write.
struct Workspace {
  Workspace(const Model& described, const PackedWeights& packed, const Settings& chosen,
            const Kernels& table);
  static double bytes_needed(const Model& model, const Settings& settings);

  // Replaces all scratch with the little that a step of one token needs.
  void fit_to_one_token();

  Rows buffer(BufferId id) const;
  // Where a QuantizeTask leaves its rows.
  InputBlock* quantized_inputs() const;
  void run(const Task& task, const StepState& state, size_t item, size_t thread);

  const Model& model;
  const PackedWeights& weights;
  Settings settings;
  const Kernels& kernels;
  bool requantizes;                  // K-quants, in products of many rows: see requantized_tiles-inl.h
  bool rounds_to_bf16;               // the inputs of such products, if there is a matrix unit for that
  std::vector<Attention> attention;  // [kind]
  std::optional<DeltaNet> delta_net;
  Routing routing;
  std::vector<Block> buffers;
  Block quantized;
  std::vector<std::vector<float>> own_rows;  // [thread], for a norm that is added or fused into a product
  std::vector<std::vector<InputBlock>> own_blocks;
};

// Appends the tasks that run these operations. It allocates only if `tasks` lacks the room.
void lower(const Workspace& workspace, std::span<const Operation> operations, const StepShape& shape,
           std::vector<Task>& tasks);

}  // namespace nightbench
