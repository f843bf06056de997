#include "formats/imports.h"

#include <fmt/ranges.h>
#include <algorithm>
#include <cstdlib>

#include "base/digest.h"
#include "base/files.h"
#include "core/metrics.h"
#include "formats/bundle.h"
#include "formats/jsonl.h"
#include "formats/measurement.h"
#include "formats/repeats.h"
#include "formats/supplied.h"

namespace nightbench {
namespace {

const std::vector<ImportFormat>& import_formats() {
  static const std::vector<ImportFormat> formats = {
      // SGLang's benchmark grew out of vLLM's, whose keys it has too, so it comes first.
      steps_json_format(),
      steps_ms_json_format(),
      optimum_benchmark_format(),
      policy_json_format(),
      llama_bench_format(),
      llama_batched_bench_format(),
      llama_sweep_bench_format(),
      mlx_lm_format(),
      guidellm_format(),
      aiperf_format(),
      sglang_format(),
      vllm_serve_format(),
      vllm_latency_format(),
      vllm_throughput_format(),
      google_benchmark_format(),
      hyperfine_format()};
  return formats;
}

const ImportFormat* find_format(const Document& document) {
  for (const ImportFormat& format : import_formats()) {
    if (document.value.is_object() && format.recognises(document)) return &format;
  }
  return nullptr;
}

const ImportFormat& format_of(const Document& document) {
  if (const ImportFormat* format = find_format(document)) return *format;
  throw input_error("this is in none of the formats that can be imported: {}, jsonl and bundles",
                    fmt::join(mapped(import_formats(), &ImportFormat::name), ", "));
}

// JSON that a logger wrote, and that is in no format.
bool is_log_record(const Document& document) {
  const Json& value = document.value;
  const bool like_log = document.in_log_line || value.contains("msg") || value.contains("message") ||
                        value.contains("level") || value.contains("event");
  return like_log && !is_jsonl_line(value) && !is_bundle(value) && find_format(document) == nullptr;
}

// One figure of a row or a run, to the two decimals that its tool prints.
std::string telltale_figure(const Document& document) {
  for (const char* key : {"avg_ts", "t/s", "speed_tg", "s_tg t/s", "duration", "Benchmark duration (s)"}) {
    const Json& figure = member(document.value, key);
    if (figure.is_number()) return fmt::format("{:.2f}", figure.get<double>());
    if (figure.is_string())
      return fmt::format("{:.2f}", std::strtod(figure.get<std::string>().c_str(), nullptr));
  }
  return "";
}

// A tool may both print its results and write them as JSON, and they must not count twice. A serving summary
// has less than its JSON, whereas a table comes with its log.
void drop_second_copies(std::vector<Document>& documents, Notes& notes) {
  using enum Document::Kind;
  if (std::ranges::count(documents, json, &Document::kind) == std::ssize(documents)) return;
  const auto run_of = [](const Document& document) {
    return std::pair(find_format(document), telltale_figure(document));
  };
  std::set<std::pair<const ImportFormat*, std::string>> in_json;
  std::set<std::pair<const ImportFormat*, std::string>> in_tables;
  for (const Document& document : documents) {
    if (document.kind != serving_summary)
      (document.kind == json ? in_json : in_tables).insert(run_of(document));
  }
  std::erase_if(documents, [&](const Document& document) {
    const auto run = run_of(document);
    if (run.first == nullptr) return document.kind == json;
    const bool is_copy = document.kind == json ? in_tables.contains(run)
                                               : document.kind == serving_summary && in_json.contains(run);
    if (is_copy) notes.insert(fmt::format("left out a second copy of results of {}", run.first->name));
    return is_copy;
  });
}

// A list of rows is its rows.
std::vector<Document> without_lists(std::vector<Document> documents) {
  std::vector<Document> flat;
  for (Document& document : documents) {
    if (!document.value.is_array()) {
      flat.push_back(std::move(document));
      continue;
    }
    for (Json& item : document.value)
      flat.push_back({std::move(item), document.line, document.kind, false, document.section});
  }
  return flat;
}

void give_identity(Result& result) {
  const Origin& origin = *result.origin;
  JobIdentity& job = result.job;
  job.hardware_class = reported_class(origin.hardware, result.machine_name);
  job.point_id = {short_hash(canonical_json({origin.format, encode(result.params)}))};
  Params params = result.params;
  // With no hash, the name is all that tells two models apart.
  if (result.checkpoint) params.erase("model");
  result.series_id = {short_hash(canonical_json({origin.format, encode(params), job.hardware_class.text,
                                                 result.checkpoint ? result.checkpoint->sha256 : ""}))};
  result.id = {short_hash(canonical_json({origin.measurement, encode(origin.supplied)}))};
}

std::vector<Measurement> read_measurements(const std::vector<Document>& documents, const std::string& file,
                                           ReadContext& context) {
  std::vector<Measurement> all;
  std::map<std::string, int> repeats;
  for (size_t number = 0; const Document& document : documents) {
    ++number;
    with_context(Place{file, document.line}.text(), [&] {
      const ImportFormat& format = format_of(document);
      for (Measurement& measurement : format.read(document, context)) {
        Result& result = measurement.result;
        std::erase_if(result.summaries, [](const auto& entry) { return !entry.second.central(); });
        check_metrics(result);
        if (result.status == Status::ok && result.metrics.empty() && result.summaries.empty())
          throw input_error("this {} entry has no measurement", format.name);
        result.origin->format = format.name;
        const std::string content = sha256(canonical_json(
            {measurement.as_written.value_or(identifying_json(result)), encode(measurement.time)}));
        // Rows that agree in every digit are still two rows.
        result.origin->measurement = short_hash(fmt::format("{} {}", content, repeats[content]++));
        measurement.section = document.section;
        measurement.document = document.kind == Document::Kind::table ? 0 : number;
        all.push_back(std::move(measurement));
      }
    });
  }
  return all;
}

ImportedFile identify_foreign(std::vector<Measurement> measurements, const std::string& file,
                              const std::string& hash, const Supplied& supplied, ReadContext& context) {
  if (measurements.empty()) throw error_at({file}, "it has no rows, so there is nothing to import");
  if (context.unit && !context.used_unit)
    context.notes.insert("--unit is not used, since the file names its units");
  Digest ids;
  std::set<std::string> formats;
  for (Measurement& measurement : measurements) {
    Origin& origin = *measurement.result.origin;
    with_context(file, [&] { supplied.apply(measurement, context.notes); });
    if (context.used_unit && context.unit) origin.supplied["--unit"] = *context.unit;
    give_identity(measurement.result);
    ids.add(measurement.result.id.text);
    formats.insert(origin.format);
  }
  ImportedFile imported{
      join({formats.begin(), formats.end()}, ", "), {}, {context.notes.begin(), context.notes.end()}};
  const SweepId sweep{ids.finish().substr(0, 12)};
  for (Measurement& measurement : measurements) {
    Result& result = measurement.result;
    result.job.sweep_id = sweep;
    result.job.sweep_name = supplied.name().value_or(Path(file).stem());
    result.origin->file = Path(file).filename();
    result.origin->sha256 = hash;
    result.origin->notes = imported.notes;
    const std::string record = to_record(result);
    imported.results.push_back({record, sha256(record), ""});
  }
  return imported;
}

ImportedFile read_own(const std::vector<Document>& documents, const std::string& file, const Notes& notes) {
  ImportedFile imported{"jsonl", {}, {notes.begin(), notes.end()}};
  if (is_bundle(documents.front().value)) {
    imported.format = "bundle";
    const LazyList<StoredResult> results = results_to_import(read_bundle(documents, file), file);
    imported.results.assign(results.begin(), results.end());
  } else {
    for (const Document& document : documents) {
      imported.results.push_back(
          with_context(Place{file, document.line}.text(), [&] { return read_jsonl_line(document.value); }));
    }
  }
  return imported;
}

}  // namespace

bool looks_like_results(std::string_view text) {
  const auto has = [](std::string_view where, std::string_view part) {
    return where.find(part) != std::string_view::npos;
  };
  constexpr auto kKeys =
      spellings("\"avg_ts\"", "avg_ts,", "\"output_throughput\"", "_ttft_ms\"", "\"avg_latency\"",
                "\"total_num_tokens\"", "\"real_time\"", "\"exit_codes\"", "\"speed_tg\"", "S_TG t/s",
                " Serving Benchmark Result ", "generation_tps=", "\"time_to_first_token");
  return std::ranges::any_of(kKeys, [&](std::string_view key) { return has(text, key); }) ||
         (has(text, " test |") && has(text, " t/s |"));
}

bool has_own_records(std::string_view text) {
  return text.find(R"("record_sha256":)") != std::string_view::npos;
}

std::string import_without_secrets(std::string bytes, const std::string& file) {
  const std::string text = decode_text(bytes, file);
  // Our own records are hashed, so they stay as they are.
  return has_own_records(text) || find_secrets(text).empty() ? std::move(bytes) : without_secrets(text);
}

ImportedFile read_import(std::string_view bytes, const std::string& file, const ImportSettings& settings) {
  if (bytes.size() > kMaxImportBytes)
    throw error_at({file}, "it is above the limit of {} bytes", kMaxImportBytes);
  const Supplied supplied(settings.sets);
  ReadContext context{settings.unit, supplied.has("commit"), {}};
  if (settings.unit && !is_any_of(*settings.unit, "s", "ms", "us", "ns"))
    throw input_error("--unit is s, ms, us or ns, not '{}'", shorten(*settings.unit, 40));
  const Damage damage = settings.is_job_output ? Damage::refuse : Damage::pass_over;
  std::vector<Document> documents = without_lists(read_pasted(bytes, file, context.notes, damage));
  drop_second_copies(documents, context.notes);
  if (const size_t logged = std::erase_if(documents, is_log_record); logged > 0)
    context.notes.insert(fmt::format("passed over {} of a log", counted(logged, "JSON line")));
  if (documents.empty() || (!is_bundle(documents.front().value) && !is_jsonl_line(documents.front().value))) {
    std::vector<Measurement> measurements = read_measurements(documents, file, context);
    if (!settings.is_job_output) keep_apart(measurements, context.notes);
    return identify_foreign(std::move(measurements), file, sha256(bytes), supplied, context);
  }
  if (!settings.sets.empty() || settings.unit)
    throw error_at({file}, "nightbench's own records are hashed, so --set and --unit cannot change them");
  // They are evidence, of which no part may be missing.
  if (context.notes.contains(kReadInPart)) read_pasted(bytes, file, context.notes, Damage::refuse);
  return read_own(documents, file, context.notes);
}

}  // namespace nightbench
