// What `mlx_lm.benchmark` prints. Its trials share a process, so they are one result's samples.

#include "base/units.h"
#include "formats/cells.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

struct MlxFigure {
  std::string metric;
  std::string unit;
  double value = 0;
};

MlxFigure mlx_figure(const std::string& key, const Json& text, Notes& notes) {
  const double value = cell_number(key, decoded<std::string>(text), CellKind::real, notes);
  if (key == "prompt_tps") return {"prefill.throughput", "tokens/s", value};
  if (key == "generation_tps") return {"decode.throughput", "tokens/s", value};
  if (key == "total_time") return {"generate.latency", "s", value};
  // The peak of MLX's allocator, and not of the process.
  if (key == "peak_memory") return {"generate.max_allocated", "B", shift_decimal(value, 9)};
  return {key, "", value};
}

std::vector<Measurement> read_mlx_lm(const Document& document, ReadContext& context) {
  static const std::map<std::string, std::string> names = {
      {"prompt_tokens", "prompt_len"}, {"generation_tokens", "new_tokens"}, {"batch_size", "batch"}};
  Measurement measurement;
  measurement.set_parameter("engine", "mlx-lm");
  for (const auto& item : member(document.value, "settings").items())
    measurement.set_parameter(lookup(names, item.key()).value_or(item.key()),
                              encode(infer_scalar(decoded<std::string>(item.value()))));
  for (const Json& trial : member(document.value, "trials")) {
    for (const auto& item : trial.items()) {
      const MlxFigure figure = mlx_figure(item.key(), item.value(), context.notes);
      measurement.add_samples(figure.metric, figure.unit, {figure.value});
    }
  }
  for (const auto& item : member(document.value, "averages").items()) {
    const MlxFigure figure = mlx_figure(item.key(), item.value(), context.notes);
    measurement.summary(figure.metric, figure.unit).mean = figure.value;
  }
  context.notes.insert(
      "mlx-lm's decode.throughput counts the first token too, which nightbench's own does not");
  return {measurement};
}

}  // namespace

ImportFormat mlx_lm_format() {
  return {"mlx-lm", [](const Document& document) { return document.kind == Document::Kind::mlx_trials; },
          read_mlx_lm};
}

}  // namespace nightbench
