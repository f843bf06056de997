// llama-bench's JSON, JSON Lines, CSV and Markdown. A row is one test: a prompt, a generation, or both.

#include <algorithm>

#include "base/units.h"
#include "core/gguf_names.h"
#include "formats/cells.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

constexpr const char* kLlamaBench = "llama-bench";

bool is_number_column(const std::string& name) {
  return name.ends_with("_ns") || name.ends_with("_ts") ||
         is_any_of(name, "model_size", "model_n_params", "build_number", "n_prompt", "n_gen", "n_depth",
                   "n_batch", "n_ubatch");
}

// Gives the cells the types that they have in the tool's JSON.
Json typed_cells(const Json& cells, ReadContext& context) {
  Json row = Json::object();
  for (const auto& item : cells.items()) {
    const std::string& name = item.key();
    const auto text = item.value().get<std::string>();
    const bool rounded = lowercase(text).find("e+") != std::string::npos;
    const std::string hash = text.substr(0, text.find("-dirty"));
    if (name == "build_commit" && !text.empty() && text != "unknown" &&
        (hash.size() < 7 || !is_hex(hash, hash.size()))) {
      // A packager may have put a name there, which says less than the build's number.
      if (!context.has_commit && lowercase(text).find_first_not_of("0123456789.,e+") == std::string::npos)
        throw input_error(
            "build_commit is '{}', as if a spreadsheet took it for a number; give it with --set commit=",
            shorten(text, 40));
    } else if (!is_number_column(name)) {
      row[name] = text;
    } else if (rounded && !name.ends_with("_ts")) {
      context.notes.insert(fmt::format("left out {}, which a spreadsheet has rounded", name));
    } else if (!text.empty()) {
      row[name] =
          cell_number(name, text, name.ends_with("_ts") ? CellKind::real : CellKind::count, context.notes);
    }
  }
  return row;
}

// "pp512", "pp 512", "tg32 @ d32768" or "pp512+tg128". In ik_llama.cpp's "tg32@pp512" the prompt is not
// timed, so it is a depth.
void read_test_label(const std::string& label, Json& row) {
  std::string packed = label;
  std::erase(packed, ' ');
  replace_all(packed, "@pp", "@d");
  std::ranges::replace(packed, '@', '+');
  row["n_prompt"] = row["n_gen"] = "0";
  for (const std::string& part : split(packed, '+')) {
    const size_t digits = std::min(part.find_first_of("0123456789"), part.size());
    const std::string kind = part.substr(0, digits);
    if ((kind != "pp" && kind != "tg" && kind != "d") || !is_all_digits(part.substr(digits)))
      throw input_error("'{}' is not a test such as pp512 or tg128 @ d4096", shorten(label, 40));
    row[kind == "pp" ? "n_prompt" : kind == "tg" ? "n_gen" : "n_depth"] = part.substr(digits);
  }
}

Json under_long_names(const Json& cells) {
  static const std::map<std::string, std::string> names = {
      {"model", "model_type"},   {"backend", "backends"}, {"ngl", "n_gpu_layers"},
      {"threads", "n_threads"},  {"fa", "flash_attn"},    {"mmap", "use_mmap"},
      {"sm", "split_mode"},      {"ts", "tensor_split"},  {"nkvo", "no_kv_offload"},
      {"embd", "embeddings"},    {"dev", "devices"},      {"ot", "tensor_buft_overrides"},
      {"nopo", "no_op_offload"}, {"noh", "no_host"},      {"params", "model_params"}};
  Json row = Json::object();
  for (const auto& item : cells.items()) {
    const auto text = item.value().get<std::string>();
    if (item.key() == "test") {
      read_test_label(text, row);
    } else if (item.key() == "t/s") {
      const auto [mean, deviation] = split_deviation(text).value_or(MeanAndDeviation{});
      // The tool prints two decimals, and here no time tells what three digits after a comma are.
      if (mean.size() > 4 && mean[mean.size() - 4] == ',' && mean.find('.') == std::string::npos)
        throw input_error("t/s is '{}', which could be two numbers", shorten(mean, 40));
      row["avg_ts"] = mean;
      row["stddev_ts"] = deviation;
    } else if (const auto rate = split_deviation(text);
               rate && (item.key().find("t/s") != std::string::npos || !rate->deviation.empty())) {
      row[item.key().ends_with(" t/s") ? item.key() : "mean " + item.key()] = rate->mean;
    } else {
      row[names.contains(item.key()) ? names.at(item.key()) : item.key()] = text;
    }
  }
  return row;
}

// One value for a setting, whether a build wrote true or 1, and whether a spreadsheet kept "0.00".
Json plain_setting(const Json& value) {
  if (value.is_boolean()) return static_cast<int>(value.get<bool>());
  if (!value.is_string()) return value;
  const auto text = value.get<std::string>();
  if (text.empty()) return nullptr;
  if (const auto flag = parse_bool(text)) return static_cast<int>(*flag);
  return text == "0,00" ? Json(0) : encode(infer_scalar(text));
}

void read_llama_settings(const Json& row, Measurement& measurement) {
  static const std::set<std::string> no_settings = {
      "build_commit", "build_number",   "cpu_info",      "gpu_info",  "test_time",
      "avg_ns",       "stddev_ns",      "avg_ts",        "stddev_ts", "samples_ns",
      "samples_ts",   "model_filename", "model_n_params"};
  Result& result = measurement.result;
  measurement.set_parameter("engine", "llama.cpp");
  measurement.set_parameter(
      "model", encode(text_in(row, text_in(row, "model_filename") ? "model_filename" : "model_type")));
  for (const auto& item : row.items()) {
    if (!no_settings.contains(item.key()))
      measurement.set_unknown(item.key() == "n_threads" ? "threads" : item.key(),
                              plain_setting(item.value()));
  }
  measurement.set_commit(text_in(row, "build_commit").value_or(""));
  const auto count = [&](const char* key) {
    const auto number = number_in(row, key);
    return number.value_or(0) > 0 ? std::optional(Value(*number).integer()) : std::nullopt;
  };
  result.code.commit_number = count("build_number");
  result.model.parameters = count("model_n_params");
  measurement.time = text_in(row, "test_time");

  std::vector<std::string> backends = split(text_in(row, "backends").value_or(""), ',');
  // The CPU's are listed too, before or after a GPU's.
  std::erase_if(backends,
                [](const std::string& name) { return name == "CPU" || name == "BLAS" || name == "RPC"; });
  const std::string backend = backends.empty() ? "CPU" : backends.front();
  const bool offloads = plain_setting(member(row, "n_gpu_layers")) != 0;
  const bool on_cpu = backend == "CPU" && member(row, "backends") != "RPC";
  if (on_cpu || (offloads && (backend == "CUDA" || backend == "Metal" || backend == "MTL"))) {
    const char* device = on_cpu ? "cpu" : backend == "CUDA" ? "cuda" : "metal";
    measurement.set_parameter("device", device);
    measurement.set_hardware("device", device);
  }
  measurement.set_hardware("cpu", member(row, "cpu_info"));
  measurement.set_hardware("name", member(row, on_cpu ? "cpu_info" : "gpu_info"));
}

// ik_llama.cpp has a test whose prompt is not timed. Where the row has no label, its rate shows that.
bool times_only_its_decode(const Json& row) {
  const double prompt = number_in(row, "n_prompt").value_or(0);
  const double generated = number_in(row, "n_gen").value_or(0);
  if (prompt <= 0 || generated <= 0) return false;
  if (const auto label = text_in(row, "test")) return label->find("@pp") != std::string::npos;
  const double timed = number_in(row, "avg_ts").value_or(0) * number_in(row, "avg_ns").value_or(0) / 1e9;
  return timed > 0.9 * generated && timed < std::min(1.5 * generated, generated + prompt / 2);
}

std::vector<Measurement> read_llama_bench(const Document& document, ReadContext& context) {
  Json row = document.kind == Document::Kind::json
                 ? document.value
                 : typed_cells(document.kind == Document::Kind::csv ? document.value
                                                                    : under_long_names(document.value),
                               context);
  if (times_only_its_decode(row)) {
    row["n_depth"] = Json(row["n_prompt"]);
    row["n_prompt"] = 0;
  }
  Measurement measurement;
  read_llama_settings(row, measurement);
  const double prompt = number_in(row, "n_prompt").value_or(0);
  const double generated = number_in(row, "n_gen").value_or(0);
  const auto rate = number_in(row, "avg_ts");
  if (prompt < 0 || generated < 0 || prompt + generated == 0 || !rate)
    throw input_error("a row needs avg_ts, and an n_prompt or an n_gen");
  if (prompt > 0) measurement.set_parameter("prompt_len", prompt);

  // A test of both counts the prompt's tokens in its rate, as none of our metrics does.
  const std::string phase = generated == 0 ? "prefill" : prompt == 0 ? "decode" : "generate";
  const std::string throughput = phase == "generate" ? "total_token_throughput" : phase + ".throughput";
  std::vector<double> seconds;
  std::vector<double> rates;
  for (const double nanoseconds : numbers_in(row, "samples_ns")) {
    seconds.push_back(shift_decimal(nanoseconds, -9));
    rates.push_back(1e9 * (prompt + generated) / nanoseconds);
  }
  measurement.add_samples(phase + ".latency", "s", seconds);
  measurement.add_samples(throughput, "tokens/s", rates);
  MetricSummary& speed = measurement.summary(throughput, "tokens/s");
  speed.mean = rate;
  if (seconds.size() != 1) speed.stdev = number_in(row, "stddev_ts");
  if (const auto mean = number_in(row, "avg_ns"); mean && seconds.empty()) {
    // A mean of rates is near the rate of the mean. A decimal point taken for a separator is far from it.
    if (const double agreement = *rate * *mean / 1e9 / (prompt + generated);
        agreement < 0.5 || agreement > 100)
      throw input_error("avg_ts, {}, does not fit avg_ns, {}; has a spreadsheet moved its point?", *rate,
                        *mean);
    MetricSummary& latency = measurement.summary(phase + ".latency", "s");
    latency.mean = shift_decimal(*mean, -9);
    if (const auto deviation = number_in(row, "stddev_ns")) latency.stdev = shift_decimal(*deviation, -9);
  }
  if (seconds.empty()) context.notes.insert("it has no samples, so each figure is the tool's mean");
  measurement.settle_id(kLlamaBench);
  set_gguf_type(measurement.result.types, gguf_type_in(text_in(row, "model_type").value_or("")));
  return {measurement};
}

}  // namespace

ImportFormat llama_bench_format() {
  return {kLlamaBench,
          [](const Document& document) {
            return document.value.contains(document.kind == Document::Kind::table ? "t/s" : "avg_ts");
          },
          read_llama_bench};
}

}  // namespace nightbench
