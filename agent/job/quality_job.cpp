#include "agent/job/quality_job.h"

#include "agent/adapters/model_facts.h"
#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

Path score_file(const Job& job, const Preparation& with, const EngineInput& input) {
  const Launch launch = launch_of(with.site, input);
  const Path& cache = with.models.cache_folder;
  const bool is_found =
      !launch.arguments.empty() && std::filesystem::is_regular_file(launch.arguments.front());
  const Json key = {encode(numerics_of(job.params)),
                    encode(with.checkpoint),
                    hardware_class(with.hardware).text,
                    short_hash(job.quality.value().distributions.value()),
                    job.source ? job.source->commit.hash : "",
                    is_found ? FileHashes(cache).hash(launch.arguments.front()).sha256 : ""};
  return cache / "scores" / short_hash(canonical_json(key));
}

}  // namespace

std::vector<Job> with_each_capable_engine(Job job) {
  std::vector<Job> jobs;
  if (!job.quality || job.quality->distributions) {
    jobs.push_back(std::move(job));
    return jobs;
  }
  const EngineDescriptor& own = engine_of(job.params);
  const auto add = [&](const EngineDescriptor& engine) {
    Params params = job.params;
    std::erase_if(params, [&](const auto& entry) {
      const bool is_shared = is_any_of(entry.first, "model", "device");
      return !is_shared && (engine.is_built_in ||
                            (engine.find_parameter(entry.first) == nullptr && entry.first != "gpu_count"));
    });
    params["engine"] = engine.name;
    jobs.emplace_back(job).params = with_defaults(params);
  };
  add(engines().front());
  // The frameworks load any architecture, and give their logits.
  if (job.model && job.model->checkpoint && job.model->checkpoint->config_sha256)
    add(own.seeds_weights ? own : *find_by(engines(), true, &EngineDescriptor::seeds_weights));
  return jobs;
}

void score_job(const Job& job, const Preparation& with, const EngineInput& input, Attempt& attempt) {
  QualityOrder order = job.quality.value();
  const Path model = input.model_path.value();
  const Adapter& adapter = adapter_for(input.params);
  if (!order.distributions) {
    if (order.needs_original && comes_quantized(model))
      throw unsupported_error("{} is quantized already; name its original under reference_model",
                              spelled(job.params, "model"));
    order.first_token = first_token_of(model);
    attempt.result.quality = adapter.score(with, input, order, attempt);
  } else {
    const Path file = score_file(job, with, input);
    if (const auto text = try_read_file(file)) order.earlier = from_json_text<QualityScore>(*text);
    attempt.result.quality = adapter.score(with, input, order, attempt);
    QualityScore& score = *attempt.result.quality;
    if (score.scored_by.empty()) score.scored_by = job.identity.id;
    make_folders(file.parent_path());
    write_file_durably(file, to_json_text(score));
  }
  attempt.result.status = Status::ok;
}

}  // namespace nightbench
