#include "workflows/reproduce.h"

#include <algorithm>

#include "agent/profile.h"
#include "analysis/filter.h"
#include "base/digest.h"
#include "base/json.h"
#include "checkpoints/model_reference.h"
#include "client/sources.h"
#include "core/engine.h"
#include "core/fingerprint.h"
#include "core/model_folder.h"
#include "engine/model/random_weights.h"
#include "storage/sweeps.h"
#include "sweeps/masking.h"
#include "workflows/bundles.h"

namespace nightbench {
namespace {

bool has_class(const AgentProfile& agent, const Result& original) {
  const ClassId& wanted = original.job.hardware_class;
  return std::ranges::any_of(agent.slots, [&](const Slot& slot) {
    return hardware_class(slot.hardware) == wanted ||
           machine_class(slot.hardware, agent.machine_id) == wanted;
  });
}

// With the hashes that its files have now.
Checkpoint checkpoint_of(const PinnedModel& pinned) {
  if (!pinned.random_config) return pinned.checkpoint.value();
  Digest weights;
  write_random_weights(describe_model(parse_config(*pinned.random_config, kConfigFile)),
                       [&](std::string_view piece) { weights.add(piece); });
  return {.sha256 = weights.finish(), .config_sha256 = sha256(*pinned.random_config)};
}

PinnedModel find_weights(const Result& original, const std::optional<Submission>& submission,
                         const ReproduceOptions& options, const Notice& notice,
                         const DownloadProgress& progress) {
  const std::string name = param(original.params, "model").text();
  const PinnedModel earlier =
      submission && submission->models.contains(name) ? submission->models.at(name) : PinnedModel{};
  if (original.setup && original.setup->seeded_config) {
    PinnedModel seeded =
        earlier.random_config ? earlier : pin_model(name, std::filesystem::current_path(), notice, progress);
    if (sha256(seeded.random_config.value_or("")) != original.setup->seeded_config)
      throw input_error("{} has another {}", name, kConfigFile);
    return seeded;
  }
  if (!original.checkpoint)
    throw input_error("it records no checkpoint hash, so there is no telling which weights it had");
  const Checkpoint& wanted = *original.checkpoint;
  const auto on_hub = ModelReference::on_hub(wanted);
  const auto pin = [&](const std::string& model) {
    try {
      return pin_model(model, std::filesystem::current_path(), notice, progress);
    } catch (const Error& error) {
      throw Error(error.fault(), fmt::format("{}; --checkpoint says where the weights {} are now",
                                             error.what(), abbreviated(wanted.sha256)));
    }
  };
  PinnedModel pinned = options.checkpoint      ? pin(std::filesystem::absolute(*options.checkpoint))
                       : earlier.random_config ? earlier
                       : on_hub                ? pin(*on_hub)
                       : earlier.path.empty()  ? pin(name)
                                               : pin(earlier.path);
  const Checkpoint found = checkpoint_of(pinned);
  const std::string place = pinned.random_config ? name : pinned.path;
  if (found.sha256 != wanted.sha256) {
    throw input_error(
        "{} has other weights: their hash is {}, and the result's is {}; --checkpoint names the right ones",
        place, found.sha256, wanted.sha256);
  }
  if (found.config_sha256 != wanted.config_sha256)
    throw input_error("{} has the weights, but another {}", place, kConfigFile);
  return pinned;
}

// JSON is YAML too.
std::string reproducing_sweep(const Result& original, const std::optional<Submission>& submission,
                              int trials) {
  const std::string& hardware = original.job.hardware_class.text;
  Params params = canonical_params(original.params);
  // A command has only those recorded that were stated, or that it reported and will report again.
  if (is_of_black_box(params) && original.setup) {
    params = original.params;
    for (const std::string& name : original.setup->reported) params.erase(name);
  }
  // Stating these decides whose cache and attention run. A record that does not say had nightbench's.
  const auto implementation = original.setup.value_or(JobSetup{}).implementation;
  for (const char* name : {"dynamic", "attn_backend"}) {
    const bool was_stated = name != std::string_view("dynamic") ||
                            lookup(implementation, "cache").value_or("nightbench") == "nightbench";
    if (engine_of(params).seeds_weights && original.params.contains(name) && was_stated)
      params[name] = original.params.at(name);
  }
  if (params.contains("repo") && original.code.commit) params["commit"] = *original.code.commit;
  Json sweep = {{"name", "reproduce-" + original.id.text},
                {"params", encode(params)},
                {"trials", trials},
                {"run_on",
                 {{"each", hardware.find('@') == std::string::npos ? "hardware" : "machine"},
                  {"classes", {hardware}}}}};
  // With no sweep to tell its limit, it gets several times what it took.
  sweep["timeout"] = std::max(600.0, 5 * trial_value(original, "wall.latency").value_or(0));
  const UnstatedPrecision unstated = engine_of(params).unstated_precision;
  if (has_precision_of_file(original.params)) {
    sweep["params"].erase("precision");
    sweep["params"]["engine"] = engine_of(params).name;  // a GGUF has another default
  }
  if (const auto precision = precision_of(original);
      precision && unstated == UnstatedPrecision::is_the_files_if_quantized)
    sweep["params"]["precision"] = name_of(*precision);
  if (submission) {
    const SweepDefinition earlier = parse_sweep(submission->text, submission->file, submission->sets);
    sweep.update({{"timeout", earlier.timeout}, {"build_timeout", earlier.workspace.build_timeout}});
    if (!earlier.secrets.empty()) sweep["secrets"] = earlier.secrets;
    if (!earlier.files.empty()) sweep["files"] = earlier.files;
    if (earlier.workspace.workdir) sweep["workdir"] = *earlier.workspace.workdir;
    if (earlier.workspace.results) sweep["results"] = *earlier.workspace.results;
  }
  return sweep.dump(2) + "\n";
}

void recall_secrets(Submission& again, const std::optional<Submission>& earlier) {
  if (!earlier) {
    if (again.secrets.empty() && again.text.find(kMask) != std::string::npos)
      throw input_error(
          "its job had a secret, which is not stored; run its sweep file with the secret in place of {}",
          kMask);
    return;
  }
  const Secrets written = secrets_still_in_file(*earlier);
  for (const auto& entry : earlier->secrets) {
    if (!written.contains(entry.first))
      throw input_error("its job had a secret in {}, which is not stored, and is not in {}",
                        secret_label(entry.first), earlier->file);
    again.secrets[entry.first] = written.at(entry.first);
  }
}

// The very files that were shipped, if the cache still has them; else those that are in their place now.
void pin_own_code(SweepRequest& request, const Result& original, const std::optional<Submission>& earlier,
                  const Notice& notice) {
  resolve_revisions(request, notice);
  Submission& again = request.submission;
  if (earlier && earlier->shipped && std::filesystem::exists(earlier->shipped->path)) {
    again.shipped = earlier->shipped;
    again.shipped_commit = earlier->shipped_commit;
    again.shipped_dirty = earlier->shipped_dirty;
  }
  pin_sources(request);
  if (original.code.files_sha256 &&
      (!again.shipped || again.shipped->checkpoint->sha256 != original.code.files_sha256))
    throw input_error("the files that its sweep shipped have changed, or are not here");
}

void match_outputs(const Result& original, const Result& again, ReproductionReport& report) {
  const Output& old = original.output;
  const Output& now = again.output;
  const bool has_logits = old.fingerprint && now.fingerprint &&
                          old.fingerprint->size() == now.fingerprint->size() &&
                          old.fingerprint_version == now.fingerprint_version;
  const double distance = has_logits ? fingerprint_distance(*old.fingerprint, *now.fingerprint) : 0;
  if (has_logits) report.logit_distance = std::max(report.logit_distance.value_or(0), distance);
  // Logits that have gone, or are of another count, are no match; those of another version are only unknown.
  const bool lost = old.fingerprint && !has_logits &&
                    (!now.fingerprint || old.fingerprint_version == now.fingerprint_version);
  if (!has_logits && !old.sha256 && !lost) return;
  const OutputMatch match =
      lost || (old.sha256 && old.sha256 != now.sha256) ||
              distance > fingerprint_tolerance(precision_of(original), quantization_of(original).has_value())
          ? OutputMatch::different
      : distance > 0 ? OutputMatch::within_tolerance
                     : OutputMatch::identical;
  report.output = report.output == OutputMatch::unchecked ? match : std::max(report.output, match);
}

}  // namespace

Reproduction plan_reproduction(Client& client, const Result& original, const ReproduceOptions& options,
                               const Notice& notice, const DownloadProgress& progress) {
  if (original.origin)
    throw input_error("it was imported from {}, which does not record a whole job", original.origin->file);
  if (original.job.hardware_class.empty() || !original.hardware)
    throw input_error("it never ran; nightbench retry runs it");
  std::optional<Submission> submission;
  if (client.database()) {
    Sqlite database = open_reader(*client.database());
    submission = load_submission(database, original.job.sweep_id);
  }
  const bool has_code = runs_user_code(with_defaults(original.params));
  const bool on_fleet = std::ranges::any_of(client.agents(), [&](const AgentProfile& agent) {
    return has_class(agent, original) && (agent.allows_commands || !has_code);
  });
  if (!on_fleet && (!client.database() || !has_class(probe_machine(1), original))) {
    throw unsupported_error("it ran on the hardware class {}; {}no connected agent of that class can run it",
                            original.job.hardware_class.text,
                            client.database() ? "this machine is not of it, and " : "");
  }
  // An imported record is a stranger's word, and the fleet's sweeps were not meant for this machine.
  if (has_code && !options.allow_commands && !(submission && (on_fleet || submission->run_key))) {
    throw input_error(
        "it would run code that was not run from here before ({}); --allow-commands permits that",
        describe(canonical_params(original.params)));
  }
  Submission again{.id = {random_hex(12)},
                   .file = "the job of result " + original.id.text,
                   .folder = submission ? submission->folder : std::filesystem::current_path().native(),
                   .text = reproducing_sweep(original, submission, options.trials),
                   .reproduces = original.id,
                   .place = submission ? submission->place : std::nullopt,
                   .repository = submission ? submission->repository : std::nullopt,
                   .submitted_at = wall_now()};
  mask_secrets(again);
  recall_secrets(again, submission);
  if (original.params.contains("model") && needs_of(original.params).model_files)
    again.models[param(original.params, "model").text()] =
        find_weights(original, submission, options, notice, progress);
  SweepRequest request{again, std::make_shared<const Plan>(parse_sweep(again.text, again.file))};
  pin_own_code(request, original, submission, notice);
  pin_serving_files(request, notice, progress);
  for (const auto& [name, file] : request.submission.workloads) {
    if (lookup(original.setup.value_or(JobSetup{}).files, name_of(Payload::workload)) !=
        file.checkpoint.value().sha256)
      throw input_error("its workload, {}, has changed", file.path);
  }
  return {std::move(request), on_fleet};
}

ReproductionReport report_reproduction(Client& client, const Result& original, const SweepId& sweep) {
  ReproductionReport report;
  Environment before;
  Environment after;
  add_environment(before, original);
  const LazyList<StoredResult> fresh = client.results(fmt::format("sweep_id = {}", sweep.text));
  for (const StoredResult& stored : fresh) {
    const Result result = from_record(stored.record);
    if (result.status == Status::wrong_output) report.output = OutputMatch::different;
    if (result.status != Status::ok) {
      report.error = fmt::format("{}: {}", name_of(result.status), result.error.value_or(""));
      continue;
    }
    ++report.trials;
    add_environment(after, result);
    match_outputs(original, result, report);
  }
  if (report.trials == 0) return report;
  report.differences = differences(before, after);
  const auto pooled = [](const LazyList<StoredResult>& results, const std::string& with_result) {
    Sqlite database = database_of(results);
    std::vector<PointSummary> points = summarize_points(select_results(database, "status = ok"));
    const auto own = std::ranges::find_if(points, [&](const PointSummary& point) {
      return with_result.empty() ||
             std::ranges::any_of(point.ok, [&](const ResultRow& row) { return row.id.text == with_result; });
    });
    return own == points.end() ? PointSummary() : std::move(*own);
  };
  const PointSummary old =
      pooled(client.results(fmt::format("sweep_id = {} and series_id = {}", original.job.sweep_id.text,
                                        original.series_id.text)),
             original.id.text);
  const PointSummary now = pooled(fresh, "");
  for (const std::string& metric : followed_metrics(old)) {
    if (!now.figures.contains(metric)) continue;
    report.metric = metric;
    report.speed.emplace(trials_of(old, metric), trials_of(now, metric),
                         old.figures.at(metric).better.value());
    break;
  }
  return report;
}

}  // namespace nightbench
