#include "agent/adapters/native_calibration.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "engine/model/presets.h"
#include "engine/model/settings.h"

namespace nightbench {
namespace {

constexpr Seconds kCalibrationTimeout = 3600;  // the reference takes minutes over a large model
constexpr Seconds kMeasureAgainAfter = 600;

Attempt ask_site(EngineSite site, const EngineInput& input, EngineTask task) {
  Attempt attempt;
  attempt.result.params = input.params;
  site.task = task;
  site.timeout = kCalibrationTimeout;
  adapter_for(input.params).run(site, input, attempt);
  return attempt;
}

template <class T>
std::optional<T> remembered(const Path& file) {
  try {
    return from_json_text<T>(try_read_file(file).value_or(""));
  } catch (const Error&) {
    return std::nullopt;
  }
}

template <class T>
T remember(const Path& file, T value) {
  make_folders(file.parent_path());
  write_file_durably(file, to_json_text(value) + "\n");
  return value;
}

// It is there while the last measurement was a disturbed one, and holds when that was.
Path doubt_about(Path limits) { return limits.replace_extension("disturbed"); }

std::optional<DeviceLimits> highest_limits(const Path& file) {
  const auto known = remembered<DeviceLimits>(file);
  return known && known->bytes_a_second > 0 && known->operations_a_second > 0 ? known : std::nullopt;
}

std::string engine_sha256(const Preparation& with, const Params& params) {
  return FileHashes(with.models.cache_folder).hash(native_program(with.site, params)).sha256;
}

// The job's way of computing, at the check's own sizes. Decoding starts just short of position 128, which is
// the edge of a bucket, and where a CPU starts to cut the keys into spans.
Params check_params(const KnownParams& job, Precision precision) {
  const auto at_most = [](size_t count, size_t most) { return static_cast<int64_t>(std::min(count, most)); };
  Params params = {{"prompt_len", 123},
                   {"new_tokens", 11},
                   {"max_sequence_len", 150},
                   {"device", name_of(job.device)},
                   {"precision", name_of(precision)},
                   {"attn_backend", name_of(job.attn_backend)},
                   {"dynamic", job.dynamic},
                   {"dynamic_length_multiplier", job.dynamic_length_multiplier > 0 ? 16 : 0},
                   {"compile", job.compile},
                   {"policy", name_of(job.policy)},
                   {"budget", 3},
                   {"threads", at_most(job.threads.value(), 4)},
                   // One row and several take different kernels.
                   {"batch", job.batch > 1 ? 3 : 1}};
  if (job.forced_k) params["forced_k"] = at_most(*job.forced_k, 2);
  return with_defaults(canonical_params(params));
}

std::optional<Attempt> failed_check_of(const Preparation& with, const Params& params,
                                       const std::string& config) {
  const Path passed = with.models.cache_folder / "checks" /
                      short_hash(canonical_json({engine_sha256(with, params), with.machine.text,
                                                 encode(with.hardware), config, encode(params)}));
  if (remembered<bool>(passed) == true) return std::nullopt;
  const LocalModel small = with.models.obtain({.random_config = config}, with.site.cancel);
  Attempt attempt = ask_site(with.site, {.params = params, .model_path = small.path}, EngineTask::check);
  if (attempt.result.status != Status::ok) return attempt;
  remember(passed, true);
  return std::nullopt;
}

}  // namespace

std::optional<Attempt> failed_check(const Preparation& with, const EngineInput& input) {
  const KnownParams job(input.params);
  const Model model = describe_model(read_config(input.model_path.value()));
  const Params params =
      check_params(job, model.config.gguf ? precision_of_gguf(*model.config.gguf) : job.precision);
  const bool refines = job.policy != Policy::budget0;
  auto failed = failed_check_of(with, params, check_config(model.config.architecture, refines));
  // On CUDA, quantized products of 5 to 64 rows have a kernel of their own.
  if (!failed && job.device == Device::cuda && is_quantized(KnownParams(params).precision)) {
    Params few_rows = params;
    few_rows["prompt_len"] = 13;
    failed = failed_check_of(with, few_rows, check_config(model.config.architecture, refines));
  }
  for (const WeightType type : stored_block_types(model)) {
    if (!failed) failed = failed_check_of(with, params, block_check_config({type}, refines));
    // A CPU takes another way through the finer K-quants where they stand among coarse ones.
    if (!failed && (type == WeightType::q5_k || type == WeightType::q6_k))
      failed = failed_check_of(with, params,
                               block_check_config({WeightType::q2_k, WeightType::q2_k, type}, refines));
  }
  return failed;
}

Path limits_file(const Path& cache_folder, const MachineId& machine, const Hardware& hardware) {
  // Rises when the probes learn a faster way, since a share of the old limit would be too high.
  constexpr int kProbeVersion = 5;
  return cache_folder / "limits" /
         fmt::format("{}-{}.json", machine_class(hardware, machine).text, kProbeVersion);
}

std::optional<DeviceLimits> known_limits(const Path& file) {
  return std::filesystem::exists(doubt_about(file)) ? std::nullopt : highest_limits(file);
}

std::optional<DeviceLimits> device_limits(const Preparation& with, const EngineInput& input) {
  const Path file = limits_file(with.models.cache_folder, with.machine, with.hardware);
  const Path doubt = doubt_about(file);
  const auto known = highest_limits(file);
  const auto doubted_at = remembered<double>(doubt);
  if (!with.has_device_alone ||
      (known && (!doubted_at || std::abs(wall_now() - *doubted_at) < kMeasureAgainAfter)))
    return known_limits(file);

  const SensorReading before = with.sensors.read(with.site.gpus);
  const Attempt attempt = ask_site(with.site, {.params = input.params}, EngineTask::limits);
  if (attempt.result.status != Status::ok) return known_limits(file);
  if (judge_disturbance(before, with.sensors.read(with.site.gpus), attempt.cpu_time, with.hardware.device)
          .empty()) {
    std::filesystem::remove(doubt);
  } else {
    remember(doubt, wall_now());
  }
  DeviceLimits best = known.value_or(DeviceLimits{});
  const Metrics& found = attempt.result.metrics;
  const auto measured = [&](const char* metric) { return found.at(metric).values.at(0); };
  best.bytes_a_second = std::max(best.bytes_a_second, measured("limit.bandwidth"));
  best.operations_a_second = std::max(best.operations_a_second, measured("limit.compute"));
  if (found.contains("limit.compute_16bit"))
    best.half_operations_a_second =
        std::max(best.half_operations_a_second.value_or(0), measured("limit.compute_16bit"));
  remember(file, best);
  return known_limits(file);
}

std::vector<double> reference_fingerprint(const Preparation& with, const EngineInput& input) {
  const Checkpoint& checkpoint = with.checkpoint.value();
  const Json key = {engine_sha256(with, input.params), checkpoint.sha256, encode(checkpoint.config_sha256)};
  const Path file = with.models.cache_folder / "fingerprints" / short_hash(canonical_json(key));
  if (auto known = remembered<std::vector<double>>(file)) return std::move(*known);
  const Result result = ask_site(with.site, input, EngineTask::fingerprint).result;
  if (!result.output.fingerprint)
    throw Error(result.status == Status::unsupported ? Fault::unsupported : Fault::input,
                result.error.value_or("the engine gave no fingerprint"));
  return remember(file, *result.output.fingerprint);
}

}  // namespace nightbench
