// llama-batched-bench, and llama-sweep-bench, which is derived from it: their tables and their JSON Lines. A
// row is one run of a prompt of `pp` tokens and of `tg` decode steps.

#include <cmath>

#include "core/gguf_names.h"
#include "formats/cells.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

// Returns a table's row as the tool would have written it in JSON.
Json batched_row(const Document& document, Notes& notes) {
  if (document.kind == Document::Kind::json) return document.value;
  static const std::map<std::string, std::string> counts = {
      {"pp", "pp"}, {"tg", "tg"}, {"b", "pl"}, {"n_kv", "n_kv"}};
  static const std::map<std::string, std::string> figures = {{"t_pp s", "t_pp"},
                                                             {"s_pp t/s", "speed_pp"},
                                                             {"t_tg s", "t_tg"},
                                                             {"s_tg t/s", "speed_tg"},
                                                             {"t s", "t"},
                                                             {"s t/s", "speed"},
                                                             {"rss hwm", "rss_hwm_mib"},
                                                             {"vram delta", "vram_delta_mib"}};
  Json row = Json::object();
  for (const auto& item : document.value.items()) {
    const std::string& heading = item.key();
    const auto text = item.value().get<std::string>();
    if (is_any_of(text, "", "n/a", "nan", "-nan", "inf")) continue;
    if (counts.contains(heading)) {
      row[counts.at(heading)] = cell_number(heading, text, CellKind::count, notes);
    } else if (figures.contains(heading)) {
      row[figures.at(heading)] = cell_number(heading, text, CellKind::real, notes);
    } else {
      row[heading] = encode(infer_scalar(text));
    }
  }
  return row;
}

// A table has times to the millisecond and rates to two decimals.
bool rate_fits(const Json& row, const std::string& phase, double tokens) {
  const auto seconds = number_in(row, "t_" + phase);
  const auto rate = number_in(row, "speed_" + phase);
  return !seconds || !rate ||
         std::abs(*rate * *seconds - tokens) <= 0.01 * tokens + 0.001 * *rate + 0.01 * *seconds;
}

void add_batched_phase(const Json& row, const std::string& key, double tokens, const std::string& phase,
                       Measurement& measurement) {
  if (tokens == 0) return;
  const auto seconds = number_in(row, "t_" + key);
  const auto rate = number_in(row, "speed_" + key);
  if (!rate_fits(row, key, tokens))
    throw input_error("{} tokens in {} s are not {} tokens/s; has a spreadsheet moved a point?", tokens,
                      *seconds, *rate);
  if (seconds.value_or(0) != 0) measurement.add_samples(phase + ".latency", "s", {*seconds});
  if (rate) measurement.add_samples(phase + ".throughput", "tokens/s", {*rate});
}

double batched_count(const Json& row, const char* key) {
  const auto count = number_in(row, key);
  if (!count || *count < 0 || *count != std::round(*count))
    throw input_error("a row needs a whole number for {}", key);
  return *count;
}

Measurement start_batched_row(const Json& row) {
  Measurement measurement;
  measurement.set_parameter("engine", "llama.cpp");
  if (batched_count(row, "pp") > 0) measurement.set_parameter("prompt_len", row.at("pp"));
  measurement.set_parameter("n_gen", batched_count(row, "tg"));
  for (const auto& item : row.items()) {
    if (!is_any_of(item.key(), "pp", "tg", "pl", "n_kv", "t_pp", "speed_pp", "t_tg", "speed_tg", "t", "speed",
                   "rss_hwm_mib", "vram_delta_mib", "gpu_info", "file_type"))
      measurement.set_unknown(item.key() == "n_threads" ? "threads" : item.key(), item.value());
  }
  if (member(row, "n_gpu_layers") != 0) measurement.set_hardware("name", member(row, "gpu_info"));
  set_gguf_type(measurement.result.types, gguf_type_in(text_in(row, "file_type").value_or("")));
  return measurement;
}

std::vector<Measurement> read_batched_bench(const Document& document, ReadContext& context) {
  const Json row = batched_row(document, context.notes);
  Measurement measurement = start_batched_row(row);
  const double batch = batched_count(row, "pl");
  const double prompt = batched_count(row, "pp");
  const double steps = batched_count(row, "tg");
  measurement.set_parameter("batch", batch);
  // Our first new token comes from the prefill.
  measurement.set_parameter("new_tokens", steps + 1);
  // Under -pps one prompt is read for the whole batch. A table without its log shows that only by its rate.
  const bool shares_prompt =
      batch > 1 &&
      (row.contains("is_pp_shared") ? row.at("is_pp_shared") != 0 : !rate_fits(row, "pp", batch * prompt));
  if (shares_prompt && !row.contains("is_pp_shared")) measurement.set_parameter("is_pp_shared", 1);
  add_batched_phase(row, "pp", shares_prompt ? prompt : batch * prompt,
                    shares_prompt ? "shared_prefill" : "prefill", measurement);
  add_batched_phase(row, "tg", batch * steps, "decode", measurement);
  if (const auto seconds = number_in(row, "t"); seconds && !shares_prompt)
    measurement.add_samples("generate.latency", "s", {*seconds});
  if (const auto rate = number_in(row, "speed"))
    measurement.add_samples("total_token_throughput", "tokens/s", {*rate});
  return {measurement};
}

// Both phases start with `n_kv` tokens in the cache, as llama-bench's do under -d.
std::vector<Measurement> read_sweep_bench(const Document& document, ReadContext& context) {
  const Json row = batched_row(document, context.notes);
  Measurement measurement = start_batched_row(row);
  measurement.set_parameter("batch", 1);
  measurement.set_parameter("n_depth", batched_count(row, "n_kv"));
  add_batched_phase(row, "pp", batched_count(row, "pp"), "prefill", measurement);
  add_batched_phase(row, "tg", batched_count(row, "tg"), "decode", measurement);
  constexpr double kMebibyte = 1 << 20;
  if (const auto peak = number_in(row, "rss_hwm_mib"))
    measurement.add_figure("peak_memory_bytes", "B", *peak * kMebibyte);
  if (const auto growth = number_in(row, "vram_delta_mib"))
    measurement.add_figure("vram_delta", "B", *growth * kMebibyte);
  return {measurement};
}

bool is_batched_row(const Document& document, bool with_batch) {
  const bool is_table = document.kind == Document::Kind::table;
  return document.value.contains(is_table ? "s_tg t/s" : "speed_tg") &&
         document.value.contains(is_table ? "b" : "pl") == with_batch;
}

}  // namespace

ImportFormat llama_batched_bench_format() {
  return {"llama-batched-bench", [](const Document& document) { return is_batched_row(document, true); },
          read_batched_bench};
}

ImportFormat llama_sweep_bench_format() {
  return {"llama-sweep-bench", [](const Document& document) { return is_batched_row(document, false); },
          read_sweep_bench};
}

}  // namespace nightbench
