#include "engine/model/fusion.h"

namespace nightbench {
namespace {

template <class Kind>
const Kind* operation_at(std::span<const Operation> operations, size_t index) {
  return index < operations.size() ? std::get_if<Kind>(&operations[index]) : nullptr;
}

// A plain norm's output is read only by products and routing, and written only by norms.
bool is_read_in(BufferId normed, std::span<const Operation> operations) {
  for (const Operation& operation : operations) {
    if (const auto* norm = std::get_if<Normalize>(&operation); norm != nullptr && norm->out == normed)
      return false;
    if (const auto* linear = std::get_if<Linear>(&operation); linear != nullptr && linear->in == normed)
      return true;
    if (const auto* route = std::get_if<Route>(&operation); route != nullptr && route->in == normed)
      return true;
  }
  return false;
}

}  // namespace

bool is_activated(const Linear& product, std::optional<BufferId> factor, std::span<const Operation> ahead) {
  const auto* activate = operation_at<Activate>(ahead, 0);
  return activate != nullptr && activate->in == product.out && activate->out == product.out &&
         activate->factor == factor && !product.accumulate && product.column == 0;
}

bool is_gate(const Model& model, const Linear& gate, std::span<const Operation> ahead) {
  const auto* up = operation_at<Linear>(ahead, 0);
  return up != nullptr && up->in == gate.in &&
         model.weights[up->matrix].type == model.weights[gate.matrix].type &&
         is_activated(gate, up->out, ahead.subspan(1));
}

bool feeds_one_product(const Model& model, const Normalize& norm, std::span<const Operation> ahead) {
  const auto* reader = operation_at<Linear>(ahead, 0);
  const bool is_plain = !norm.accumulate && norm.in != norm.out &&
                        model.weights[norm.scale].rows == model.buffers[norm.in].width;
  return is_plain && reader != nullptr && reader->in == norm.out && reader->out != norm.in &&
         !is_read_in(norm.out, ahead.subspan(is_gate(model, *reader, ahead.subspan(1)) ? 2 : 1));
}

}  // namespace nightbench
