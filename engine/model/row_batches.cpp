#include "engine/model/row_batches.h"

#include <future>

namespace nightbench {

void read_rows(const Model& model, const WeightFiles& files, const Settings& settings, WeightId id,
               size_t first, size_t count,
               const std::function<void(size_t row, std::span<const std::byte> bytes)>& take) {
  constexpr size_t kWorthAThread = size_t{1} << 17;
  const Weight& weight = model.weights[id];
  const WeightType type = type_in_memory(weight, settings.precision);
  const size_t parts = std::clamp<size_t>(count * weight.columns / kWorthAThread, 1, settings.threads);
  const auto read_part = [&](size_t part) {
    std::vector<std::byte> bytes(row_bytes(type, weight.columns));
    for (size_t row = first + count * part / parts; row < first + count * (part + 1) / parts; ++row) {
      files.read_row_as(id, row, type, bytes.data());
      take(row, bytes);
    }
  };
  std::vector<std::future<void>> others;
  for (size_t part = 1; part < parts; ++part)
    others.push_back(std::async(std::launch::async, read_part, part));
  read_part(0);
  for (std::future<void>& other : others) other.get();
  files.release_pages();
}

}  // namespace nightbench
