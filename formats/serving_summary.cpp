// The labels of the summary that vLLM's and SGLang's serving benchmarks print.

#include <algorithm>
#include <cctype>

#include "formats/cells.h"
#include "formats/serving.h"

namespace nightbench {
namespace {

// "acceptance_rate" from "Acceptance rate (%)".
std::string label_as_name(const std::string& label) {
  std::string words = lowercase(label.substr(0, label.find(" (")));
  std::ranges::replace_if(words, [](unsigned char c) { return std::isalnum(c) == 0; }, ' ');
  std::vector<std::string> parts = split(words, ' ');
  std::erase(parts, "");
  return join(parts, "_");
}

std::optional<std::string> key_of_label(const std::string& label) {
  static const std::map<std::string, std::string> keys = {
      {"backend", "backend"},
      {"successful requests", "completed"},
      {"failed requests", "failed"},
      {"maximum request concurrency", "max_concurrency"},
      {"max request concurrency", "max_concurrency"},
      {"max reqeuest concurrency", "max_concurrency"},  // as some releases of SGLang spell it
      {"request rate configured (rps)", "request_rate"},
      {"traffic request rate", "request_rate"},
      {"burstiness factor", "burstiness"},
      {"slos (ms)", "goodput_slos_ms"},
      {"benchmark duration (s)", "duration"},
      {"total input tokens", "total_input_tokens"},
      {"total generated tokens", "total_output_tokens"},
      {"total generated tokens (retokenized)", "total_output_tokens_retokenized"},
      {"request throughput (req/s)", "request_throughput"},
      {"request goodput (req/s)", "request_goodput"},
      {"input token throughput (tok/s)", "input_throughput"},
      {"output token throughput (tok/s)", "output_throughput"},
      {"total token throughput (tok/s)", "total_token_throughput"},
      {"peak output token throughput (tok/s)", "max_output_tokens_per_s"},
      {"peak concurrent requests", "max_concurrent_requests"},
      {"concurrency", "concurrency"}};
  if (const auto key = lookup(keys, lowercase(label))) return key;
  // "P99.9 TTFT (ms)", whose rank keeps its point.
  const size_t space = label.find(' ');
  const std::string statistic = lowercase(label.substr(0, space));
  if (!label.ends_with(" (ms)") ||
      !(is_any_of(statistic, "mean", "median", "max") || parse_number(statistic.substr(1))))
    return std::nullopt;
  return fmt::format("{}_{}_ms", statistic, label_as_name(label.substr(space + 1)));
}

}  // namespace

Json serving_summary_as_json(const Json& lines, Measurement& measurement, Notes& notes) {
  Json run = Json::object();
  for (const auto& item : lines.items()) {
    const std::string& label = item.key();
    const auto text = item.value().get<std::string>();
    const auto key = key_of_label(label);
    if (!key) {
      const bool is_percentage = label.ends_with("(%)") || text.ends_with('%');
      if (const auto number = parse_number(text.substr(0, text.find('%'))))
        measurement.add_figure(label_as_name(label) + (is_percentage             ? "_percent"
                                                       : label.ends_with("(ms)") ? "_ms"
                                                                                 : ""),
                               "", number->number());
    } else if (is_any_of(*key, "backend", "goodput_slos_ms") || is_any_of(text, "inf", "trace")) {
      run[*key] = text;
    } else if (!is_any_of(text, "not set", "nan", "")) {
      const bool is_count = key->ends_with("_tokens") || key->ends_with("_retokenized") ||
                            is_any_of(*key, "completed", "failed", "max_concurrency");
      run[*key] = cell_number(label, text, is_count ? CellKind::count : CellKind::real, notes);
    }
  }
  return run;
}

}  // namespace nightbench
