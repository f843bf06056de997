#include "agent/job/calibration.h"

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "engine/model/presets.h"

namespace nightbench {
namespace {

constexpr Seconds kCalibrationTimeout = 3600;  // the reference takes minutes over a large model
constexpr Seconds kMeasureAgainAfter = 600;

Attempt ask_site(const EngineSite& site, const EngineInput& input, EngineTask task) {
  Attempt attempt;
  attempt.result.params = input.params;
  site.run(input, task, kCalibrationTimeout, attempt);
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

std::string engine_sha256(const Calibrator& calibrator, const Params& params) {
  return FileHashes(calibrator.models.cache_folder)
      .hash(native_engine(calibrator.site.engine_folder, params))
      .sha256;
}

// The job's way of computing, at the check's own sizes. Decoding starts just short of position 128, which is
// the edge of a bucket, and where a CPU starts to cut the keys into spans.
Params check_params(const Params& job) {
  Params params = {{"prompt_len", 123}, {"new_tokens", 11}, {"max_sequence_len", 150}};
  for (const char* name : {"device", "precision", "attn_backend", "dynamic", "compile", "policy"})
    params[name] = param(job, name);
  params["dynamic_length_multiplier"] = param(job, "dynamic_length_multiplier").integer() > 0 ? 16 : 0;
  params["budget"] = 3;
  if (job.contains("forced_k")) params["forced_k"] = std::min<int64_t>(param(job, "forced_k").integer(), 2);
  params["threads"] = std::min<int64_t>(param(job, "threads").integer(), 4);
  // One row and several take different kernels.
  params["batch"] = param(job, "batch").integer() > 1 ? 3 : 1;
  return with_defaults(canonical_params(params));
}

}  // namespace

std::optional<Attempt> Calibrator::failed_check(const EngineInput& input) const {
  const Params params = check_params(input.params);
  const std::string config = check_config(read_config(input.model_path.value()).architecture,
                                          choice<Policy>(params, "policy") != Policy::budget0);
  const Path passed = models.cache_folder / "checks" /
                      short_hash(canonical_json({engine_sha256(*this, params), machine.text, encode(hardware),
                                                 config, encode(params)}));
  if (remembered<bool>(passed) == true) return std::nullopt;
  const LocalModel small = models.obtain({.random_config = config}, site.cancel);
  Attempt attempt = ask_site(site, {.params = params, .model_path = small.path}, EngineTask::check);
  if (attempt.result.status != Status::ok) return attempt;
  remember(passed, true);
  return std::nullopt;
}

Path limits_file(const Path& cache_folder, const MachineId& machine, const Hardware& hardware) {
  // Rises when the probes learn a faster way, since a share of the old limit would be too high.
  constexpr int kProbeVersion = 2;
  return cache_folder / "limits" /
         fmt::format("{}-{}.json", machine_class(hardware, machine).text, kProbeVersion);
}

std::optional<DeviceLimits> known_limits(const Path& file) {
  return std::filesystem::exists(doubt_about(file)) ? std::nullopt : highest_limits(file);
}

std::optional<DeviceLimits> Calibrator::limits(const EngineInput& input, bool may_measure) const {
  const Path file = limits_file(models.cache_folder, machine, hardware);
  const Path doubt = doubt_about(file);
  const auto known = highest_limits(file);
  const auto doubted_at = remembered<double>(doubt);
  if (!may_measure || (known && (!doubted_at || std::abs(wall_now() - *doubted_at) < kMeasureAgainAfter)))
    return known_limits(file);

  const SensorReading before = sensors.read(site.gpu);
  const Attempt attempt = ask_site(site, {.params = input.params}, EngineTask::limits);
  if (attempt.result.status != Status::ok) return known_limits(file);
  if (judge_disturbance(before, sensors.read(site.gpu), attempt.cpu_time, hardware.device).empty()) {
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

std::vector<double> Calibrator::exact_fingerprint(const EngineInput& input,
                                                  const Checkpoint& checkpoint) const {
  const Json key = {engine_sha256(*this, input.params), checkpoint.sha256, encode(checkpoint.config_sha256)};
  const Path file = models.cache_folder / "fingerprints" / short_hash(canonical_json(key));
  if (auto known = remembered<std::vector<double>>(file)) return std::move(*known);
  const Result result = ask_site(site, input, EngineTask::fingerprint).result;
  if (!result.output.fingerprint)
    throw Error(result.status == Status::unsupported ? Fault::unsupported : Fault::input,
                result.error.value_or("the engine gave no fingerprint"));
  return remember(file, *result.output.fingerprint);
}

}  // namespace nightbench
