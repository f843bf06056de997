#pragma once

// What the reader of another tool's format fills in, and the readers themselves.

#include <optional>
#include <string>
#include <vector>

#include "core/result.h"
#include "formats/pasted.h"

namespace nightbench {

// A result with only what the imported file says: no id, no defaults, and nothing from --set.
struct Measurement {
  Measurement();

  // Nulls are passed over, and an object's members get dotted names. A value that does not fit our parameter
  // of that name is kept under "source.NAME".
  void set_parameter(const std::string& name, const Json& value);
  // For a field that the reader does not know. A number is a metric if its name says that it was measured, as
  // `mean_power` does. Anything else is a parameter, so that rows which differ in it stay apart.
  void set_unknown(const std::string& name, const Json& value);
  void set_metadata(const std::string& name, const Json& value);
  void set_hardware(const std::string& name, const Json& value);
  void set_commit(const std::string& text);

  // add_samples() and add_figure() add nothing for a value that is absent.
  void add_samples(const std::string& metric, const std::string& unit, const std::vector<double>& values);
  void add_figure(const std::string& metric, const std::string& unit, std::optional<double> value);
  MetricSummary& summary(const std::string& metric, const std::string& unit);
  void fail(Status status, const std::string& reason);
  // Takes the id from what has been set so far. What follows only interprets that, and may change from one
  // release to the next without making a file's rows look new.
  void settle_id(const char* format);

  Result result;
  std::optional<std::string> time;  // as the file spells it
  std::optional<Json> as_written;   // hashed for the id in place of `result`, which may depend on --unit
  int section = 0;                  // see Document
  // Entries of one document are never repeats of each other. Nor are the rows of a printed table, which names
  // too few settings to tell, so they share this number too.
  size_t document = 0;
};

// Returns the JSON that an import's id is hashed from. Newer keys are left out, so that ids stay stable.
Json identifying_json(const Result& result);

struct ReadContext {
  std::optional<std::string> unit;  // the unit of times for which the file gives none
  bool has_commit = false;          // the user gave a commit with --set
  Notes notes;
  bool used_unit = false;  // a reader needed `unit`
};

// Each of these throws an input error, which names the key, for a value of another type.
const Json& member(const Json& object, const std::string& key);  // null if it is missing
std::optional<double> number_in(const Json& object, const std::string& key);
std::optional<std::string> text_in(const Json& object, const std::string& key);  // nothing if it is empty
std::vector<double> numbers_in(const Json& object, const std::string& key);

struct ImportFormat {
  const char* name;
  bool (*recognises)(const Document& document);
  std::vector<Measurement> (*read)(const Document& document, ReadContext& context);
};

ImportFormat steps_json_format();
ImportFormat steps_ms_json_format();
ImportFormat optimum_benchmark_format();
ImportFormat policy_json_format();
ImportFormat llama_bench_format();
ImportFormat llama_batched_bench_format();
ImportFormat llama_sweep_bench_format();
ImportFormat mlx_lm_format();
ImportFormat sglang_format();
ImportFormat vllm_serve_format();
ImportFormat vllm_latency_format();
ImportFormat vllm_throughput_format();
ImportFormat guidellm_format();
ImportFormat aiperf_format();
ImportFormat google_benchmark_format();
ImportFormat hyperfine_format();

}  // namespace nightbench
