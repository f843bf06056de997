#include "core/result.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/ranges.h"
#include "core/engine.h"
#include "core/gguf_names.h"

namespace nightbench {
namespace {

SeriesId series_of(const Result& result) {
  if (result.job.hardware_class.empty()) return {};
  Params params = canonical_params(
      identifying_params(result.params, result.setup.value_or(JobSetup{}).reported,
                         result.hardware ? std::optional(result.hardware->cores) : std::nullopt));
  for (const char* name : {"repo", "commit"}) params.erase(name);
  if (needs_of(params).model_files) params.erase("model");
  Json identity = {{"params", encode(params)}, {"hardware_class", result.job.hardware_class.text}};
  if (result.checkpoint) {
    identity["weights"] = result.checkpoint->sha256;
    identity["config"] = encode(result.checkpoint->config_sha256);
  }
  if (result.code.files_sha256) identity["files"] = *result.code.files_sha256;
  if (result.setup && result.setup->seeded_config) identity["config"] = *result.setup->seeded_config;
  if (const auto& quantization = result.types.quantization) {
    // Series ids never change, and they name a GGUF's type as llama.cpp prints it.
    const GgufType* type = find_by(gguf_types(), *quantization, &GgufType::name);
    identity["quantization"] =
        type != nullptr && !type->description.empty() ? type->description : *quantization;
  }
  return {short_hash(canonical_json(identity))};
}

template <class T>
void mask_texts(T& value) {
  using json_detail::is_a;
  if constexpr (std::is_same_v<T, std::string>) {
    value = without_secrets(value);
  } else if constexpr (is_a<T, std::optional>) {
    if (value) mask_texts(*value);
  } else if constexpr (is_a<T, std::map>) {
    for (auto& entry : value) mask_texts(entry.second);
  } else if constexpr (requires { T::fields(value, [](const char*, auto&) {}); }) {
    T::fields(value, [](const char* /*key*/, auto& field) { mask_texts(field); });
  }
}

}  // namespace

std::vector<double> Samples::measured() const {
  std::vector<double> kept;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!warmups.contains(i)) kept.push_back(values[i]);
  }
  return kept;
}

std::string to_record(const Result& result) { return to_json_text(result); }

Result from_record(std::string_view record) {
  auto result = from_json_text<Result>(record);
  if (result.record_version > Result{}.record_version) {
    throw input_error("the record has version {}; upgrade nightbench to read it", result.record_version);
  }
  return result;
}

Result result_for(const Job& job, Status status, std::optional<std::string> error) {
  Result result;
  result.job = job.identity;
  // A sweep that an earlier release stored still has its secrets in it.
  result.params = with_secrets_masked(job.params, remember_secret);
  // A default says nothing of what a command does.
  if (job.stated)
    std::erase_if(result.params, [&](const auto& entry) { return !job.stated->contains(entry.first); });
  result.status = status;
  result.error = std::move(error);
  if (const EngineDescriptor* engine = find_engine(job.params)) {
    // It follows from the file, which the engine has yet to read.
    if (!job.named.contains("precision") && has_precision_of_file(job.params))
      result.params.erase("precision");
    if (engine->applies != nullptr)
      std::erase_if(result.params,
                    [&](const auto& entry) { return !engine->applies(entry.first, job.params); });
  }
  if (job.model) result.checkpoint = job.model->checkpoint;
  result.models_by_engine = job.models_by_engine;
  return result;
}

void identify(Result& result, const JobIdentity& job) {
  result.source = Result{}.source;
  result.origin.reset();
  result.job = job;
  result.id = {short_hash("result " + job.id.text)};
  result.series_id = series_of(result);
}

Params identifying_params(Params params, const std::set<std::string>& reported,
                          std::optional<int64_t> cores) {
  for (const std::string& name : reported) params.erase(name);
  if (cores && is_of_black_box(params)) params.try_emplace("threads", *cores);
  return params;
}

void note_reported(Result& result, const std::string& name, const Value& value) {
  JobSetup& setup = result.setup ? *result.setup : result.setup.emplace();
  const auto [recorded, is_new] = result.params.try_emplace(name, value);
  if (is_new) setup.reported.insert(name);
  if (recorded->second == value) return;
  throw input_error("its output says that {} is {}, but {} {}", name, value.spelled(),
                    setup.reported.contains(name) ? "also that it is" : "its sweep says",
                    recorded->second.spelled());
}

void mask_secrets(Result& result) {
  for (std::optional<std::string>* said : {&result.error, &result.disturbance}) {
    if (*said) *said = log_without_secrets(**said);
  }
  mask_texts(result.code);
  mask_texts(result.types);
  mask_texts(result.model);
  mask_texts(result.output);
  mask_texts(result.setup);
  if (result.quality) mask_texts(result.quality->absent);
  for (RequestRow& request : result.requests) mask_texts(request);
  for (DiscardedRun& run : result.discarded) run.reason = log_without_secrets(run.reason);
}

StoredResult without_secrets(StoredResult stored) {
  Result result = from_record(stored.record);
  if (result.setup) return stored;
  const std::string before = to_record(result);
  // They may stand in its error and its log too.
  result.params = with_secrets_masked(result.params, remember_secret);
  if (result.origin) result.origin->metadata = with_secrets_masked(result.origin->metadata);
  mask_secrets(result);
  if (to_record(result) != before) stored.record = to_record(result);
  if (const std::string masked = log_without_secrets(stored.log);
      std::ranges::count(masked, '*') > std::ranges::count(stored.log, '*'))
    stored.log = masked;
  return stored;
}

void set_gguf_type(NumberTypes& types, const std::string& type) {
  if (type.empty()) return;
  types.weights = type;
  if (!is_any_of(type, "F32", "F16", "BF16")) types.quantization = type;
}

std::optional<std::string> quantization_of(const Result& result) {
  const auto& recorded = result.types.quantization;
  const GgufType* type =
      recorded && !recorded->empty() ? find_by(gguf_types(), *recorded, &GgufType::description) : nullptr;
  return type != nullptr ? std::string(type->name) : recorded;
}

std::optional<Precision> precision_of(const Result& result) {
  return find_name<Precision>(spelled(result.params, "precision"));
}

Params chosen_params(const Params& params, std::string_view source) {
  return source == kImportSource ? params : canonical_params(params);
}

void add_disturbance(Result& result, const std::string& seen) {
  if (result.disturbance && result.disturbance->find(seen) != std::string::npos) return;
  result.disturbance = shorten(result.disturbance ? *result.disturbance + "; " + seen : seen, 2000);
}

}  // namespace nightbench
