#include "client/sweep_request.h"

#include <algorithm>

#include "agent/adapters/model_facts.h"
#include "base/digest.h"
#include "base/folders.h"
#include "base/json.h"
#include "checkpoints/file_archive.h"
#include "checkpoints/hub.h"
#include "checkpoints/model_reference.h"
#include "client/quality_text.h"
#include "client/sources.h"
#include "core/gguf_names.h"
#include "core/model_folder.h"
#include "engine/model/presets.h"
#include "engine/model/tensor_hash.h"
#include "engine/model/weight_files.h"
#include "engine/serving/workload_file.h"
#include "machine/git.h"
#include "sweeps/masking.h"
#include "sweeps/yaml.h"

namespace nightbench {
namespace {

Path model_path(const std::string& name, const Path& folder) {
  const Path path = folder / (name.starts_with("~/") ? home_folder() / name.substr(2) : Path(name));
  // The parts of a GGUF find each other by their names, which their links' targets may not have.
  const std::vector<std::string> parts = gguf_parts(path.filename());
  return parts.size() > 1 ? std::filesystem::weakly_canonical(path.parent_path()) / parts.front()
                          : std::filesystem::weakly_canonical(path);
}

std::string random_config(const std::string& name, const Path& folder) {
  if (const auto preset = presets().find(name); preset != presets().end()) return preset->second;
  const Path file = model_path(name, folder) / kConfigFile;
  if (name.empty() || !std::filesystem::exists(file)) {
    auto names = keys_of(presets());
    throw input_error("it is neither a preset nor a folder with a {}{}", kConfigFile,
                      suggestion_or_list(name, names));
  }
  std::string config = decode_text(read_file(file, kMaxConfigBytes), file.native());
  // What the rest means is for each engine to say.
  with_context(file.native(), [&] {
    if (!parse_json(config_as_json(config)).contains("model_type"))
      throw input_error("model_type is missing");
  });
  return config;
}

void note_place(Submission& submission) {
  const Path folder = submission.folder;
  const Path top = top_of_checkout(folder);
  submission.place = repair_utf8((top.empty() ? folder.filename() : folder.lexically_relative(top)).native());
  if (top.empty()) return;
  const Wakeup never;
  const Git git(top, never);
  if (git.try_run({"rev-parse", "--is-shallow-repository"}) == "false")
    submission.repository = git.try_run({"rev-list", "--first-parent", "--max-parents=0", "HEAD", "--"});
}

Error missing_model(const Path& path, const std::string& model) {
  const bool like_hub =
      std::ranges::count(model, '/') == 1 && !model.starts_with('.') && !model.starts_with('/');
  std::string hint = like_hub ? fmt::format("; for the hub's model, write hf:{}", model) : "";
  if (presets().contains(model)) hint = fmt::format("; for the preset, write random:{}", model);
  return input_error("there is no {}{}", path.native(), hint);
}

// A path from --set was typed in the shell, so it starts at the current folder if it exists there.
Path base_folder(const SweepRequest& request, const std::string& path, const char* parameter) {
  const auto forces_it = [&](const Axis& axis) { return axis.names.contains(parameter); };
  const bool typed = std::ranges::any_of(request.plan->definition().forced, forces_it);
  return typed && std::filesystem::exists(path) ? std::filesystem::current_path()
                                                : Path(request.submission.folder);
}

Path base_folder(const SweepRequest& request, const std::string& model) {
  return base_folder(request, ModelReference::parse(model).name, "model");
}

// Reads each whole, so that a mistake is found now and not in the night.
std::map<std::string, Path> checked_workloads(const SweepRequest& request) {
  std::map<std::string, Path> files;
  for (const std::string& name : request.plan->workloads()) {
    const Path& file = files[name] = model_path(name, base_folder(request, name, "workload"));
    if (!std::filesystem::is_regular_file(file))
      throw error_at(request.plan->definition().places.at("workload"),
                     "workload is random or a file, and there is no {}", file.native());
    read_workload(file, {.sample = 1});
  }
  return files;
}

// Nothing for a model that is one file. A hub model's tokenizer is fetched into it.
std::optional<Path> tokenizer_folder(const SweepRequest& request, const std::string& model, bool with_code,
                                     const Notice& notice, const DownloadProgress& progress) {
  const PinnedModel& pinned = request.submission.models.at(model);
  if (pinned.refusal || (pinned.checkpoint && !pinned.checkpoint->config_sha256)) return std::nullopt;
  if (const auto& checkpoint = pinned.checkpoint;
      checkpoint && checkpoint->repository && checkpoint->revision)
    fetch_tokenizer_from_hub(*checkpoint->repository, *checkpoint->revision, with_code,
                             HubSettings::from_environment(), FileHashes(cache_folder()), notice, progress);
  return pinned.random_config ? model_path(ModelReference::parse(model).name, base_folder(request, model))
                              : Path(pinned.path);
}

// Nothing for a folder that has no tokenizer.
std::optional<PinnedModel> pin_tokenizer(const Path& folder, bool with_code) {
  std::vector<std::string> files;
  std::ranges::copy_if(kTokenizerFiles, std::back_inserter(files),
                       [&](const char* name) { return std::filesystem::is_regular_file(folder / name); });
  if (with_code && std::filesystem::is_directory(folder)) {
    for (const auto& entry : std::filesystem::directory_iterator(folder)) {
      if (entry.path().extension() == ".py" && entry.is_regular_file())
        files.push_back(entry.path().filename());
    }
    std::sort(files.begin(), files.end());
  }
  return files.empty() ? std::nullopt : std::optional(pin_archive(folder, files, "tokenizer"));
}

void warn_if_native_refuses(const std::string& model, const PinnedModel& pinned, const Notice& notice) {
  try {
    if (pinned.random_config) return void(parse_config(*pinned.random_config, kConfigFile));
    const Model described = describe_model(read_config(pinned.path));
    const WeightFiles files(pinned.path, described);
  } catch (const Error& error) {
    notice(fmt::format("warning: the native engine will refuse {}: {}", model, error.what()));
  }
}

void for_each_model(const SweepRequest& request,
                    const std::function<void(const std::string& model, bool native)>& visit) {
  for (const auto& entry : request.plan->models()) {
    with_context(
        fmt::format("{}: model {}", request.plan->definition().places.at("model").text(), entry.first),
        [&] { visit(entry.first, entry.second); });
  }
}

// Each with the place of its reference_model, or else of its model, in front of any error.
void for_each_reference(const SweepRequest& request,
                        const std::function<void(const Plan::Reference&, const Path& base)>& visit) {
  const auto& places = request.plan->definition().places;
  for (const Plan::Reference& reference :
       request.plan->scores_quality() ? request.plan->named_references() : std::set<Plan::Reference>()) {
    const char* name = places.contains(kReferenceModel) ? kReferenceModel : "model";
    with_context(fmt::format("{}: {} {}", places.at(name).text(), name, reference.model), [&] {
      visit(reference, base_folder(request, ModelReference::parse(reference.model).name, name));
    });
  }
}

Path text_file(const SweepRequest& request, const std::string& name) {
  Path file = model_path(name, base_folder(request, name, kQualityText));
  if (!std::filesystem::is_regular_file(file))
    throw input_error("there is no quality_text {}", file.native());
  return file;
}

void pin_references(SweepRequest& request, const std::string& python, const Notice& notice,
                    const DownloadProgress& progress) {
  Submission& submission = request.submission;
  for_each_reference(request, [&](const Plan::Reference& reference, const Path& base) {
    if (!submission.models.contains(reference.model))
      submission.models[reference.model] = pin_model(reference.model, base, notice, progress);
    if (!reference.text) return;
    const Path file = text_file(request, *reference.text);
    const auto folder = tokenizer_folder(request, reference.model, false, notice, progress);
    if (!folder || !std::filesystem::is_regular_file(*folder / "tokenizer.json"))
      throw input_error(
          "it has no tokenizer.json to read quality_text with; name a model that has under reference_model");
    submission.quality_texts[reference.model][*reference.text] = with_context(
        file.native(), [&] { return read_text_windows(file, *folder / "tokenizer.json", python); });
  });
}

// A goal that depends on quality would otherwise find only in the morning that it has none to go by.
void check_originals(const SweepRequest& request, const Notice& notice) {
  constexpr size_t kMostPointsRead = 1000;
  const Plan& plan = *request.plan;
  std::set<std::string> seen;
  for (size_t point = 0; plan.scores_quality() && point < std::min(plan.size(), kMostPointsRead); ++point) {
    const auto reference = plan.reference(point);
    if (!reference || !reference->needs_original || !seen.insert(reference->model).second) continue;
    const PinnedModel pinned = lookup(request.submission.models, reference->model).value_or(PinnedModel{});
    if (!pinned.checkpoint || pinned.checkpoint->config_sha256 || !comes_quantized(pinned.path)) continue;
    const std::string problem = fmt::format(
        "{} is quantized already, so its quality is scored only if reference_model names its original",
        reference->model);
    if (std::ranges::any_of(plan.definition().named_metrics(), is_scored_metric))
      throw error_at(plan.definition().places.at("model"), "{}", problem);
    return notice("warning: " + problem);
  }
}

}  // namespace

SweepRequest read_sweep(const SweepSource& source, const Notice& notice,
                        const std::function<void(const Submission&)>& if_large) {
  constexpr size_t kManyCombinations = 20'000;
  const Path& file = source.file;
  const std::vector<std::string>& sets = source.sets;
  SweepRequest request;
  Submission& submission = request.submission;
  submission.id = {random_hex(12)};
  submission.file = repair_utf8(file.native());
  submission.text =
      source.text ? *source.text : decode_text(read_file(file, kMaxSweepBytes), submission.file);
  submission.folder = std::filesystem::is_regular_file(file) && !names_a_descriptor(file)
                          ? std::filesystem::canonical(std::filesystem::absolute(file).parent_path())
                          : std::filesystem::current_path();
  submission.sets = sets;
  submission.submitted_at = wall_now();
  note_place(submission);
  // The masked text is read last, so that a mistake is told with its line in the file as it was written.
  const Submission written = submission;
  mask_secrets(submission);
  SweepDefinition definition = parse_sweep(written.text, written.file, sets);
  if (submission.text != written.text || submission.sets != sets) {
    std::vector<std::string> warnings = std::move(definition.warnings);
    definition = parse_sweep(submission.text, submission.file, submission.sets);
    definition.warnings = std::move(warnings);
  }
  if (if_large && combinations_of(definition) >= kManyCombinations) if_large(submission);
  request.plan = std::make_shared<const Plan>(std::move(definition));
  resolve_revisions(request, notice);
  for (const std::string& warning : request.plan->definition().warnings) notice("warning: " + warning);
  return request;
}

Secrets secrets_written_in(const Path& file, const std::vector<std::string>& sets) {
  Submission submission{.file = repair_utf8(file.native()), .sets = sets};
  submission.text = decode_text(read_file(file, kMaxSweepBytes), submission.file);
  mask_secrets(submission);
  return submission.secrets;
}

Secrets secrets_still_in_file(const Submission& stored) {
  const Path file = Path(stored.folder) / Path(stored.file).filename();
  // A remote submitter's path means nothing here.
  if (stored.secrets.empty() || stored.uploaded || !std::filesystem::is_regular_file(file)) return {};
  return secrets_written_in(file, {});
}

PinnedModel pin_model(const std::string& model, const Path& folder, const Notice& notice,
                      const DownloadProgress& progress) {
  const ModelReference reference = ModelReference::parse(model);
  if (reference.kind == ModelReference::Kind::random)
    return {"", std::nullopt, random_config(reference.name, folder)};
  const FileHashes hashes(cache_folder());
  PinnedModel pinned;
  if (reference.kind == ModelReference::Kind::hub) {
    pinned = fetch_from_hub(reference, HubSettings::from_environment(), hashes, notice, progress);
  } else {
    pinned.path = model_path(reference.name, folder);
    if (!std::filesystem::exists(pinned.path)) throw missing_model(pinned.path, model);
    pinned.checkpoint = identify_checkpoint(pinned.path, hashes);
  }
  Checkpoint& checkpoint = pinned.checkpoint.value();
  checkpoint.tensors_sha256 = tensors_sha256(pinned.path, checkpoint, cache_folder());
  return pinned;
}

void pin_serving_files(SweepRequest& request, const Notice& notice, const DownloadProgress& progress) {
  for (const auto& [name, file] : checked_workloads(request))
    request.submission.workloads[name] = {file, identify_checkpoint(file, FileHashes(cache_folder())),
                                          std::nullopt};
  for (const auto& [model, with_code] : request.plan->tokenizers()) {
    const auto folder = tokenizer_folder(request, model, with_code, notice, progress);
    if (const auto tokenizer = folder ? pin_tokenizer(*folder, with_code) : std::nullopt)
      request.submission.tokenizers[model] = *tokenizer;
  }
}

void pin_models(SweepRequest& request, const Notice& notice, const DownloadProgress& progress,
                const Tools& tools) {
  pin_sources(request);
  for_each_model(request, [&](const std::string& model, bool native) {
    PinnedModel& pinned = request.submission.models[model];
    try {
      pinned = pin_model(model, base_folder(request, model), notice, progress);
    } catch (const Error& error) {
      if (error.fault() != Fault::unsupported) throw;
      pinned.refusal = error.what();
      return notice(fmt::format("warning: the points of {} will end unsupported: {}", model, error.what()));
    }
    if (native) warn_if_native_refuses(model, pinned, notice);
  });
  pin_serving_files(request, notice, progress);
  pin_references(request, tools.python, notice, progress);
  check_originals(request, notice);
}

ModelSighting sight_model(const SweepRequest& request, const std::string& model, const Notice& notice) {
  const ModelReference reference = ModelReference::parse(model);
  if (reference.kind == ModelReference::Kind::random)
    return {.random_config = random_config(reference.name, base_folder(request, model))};
  const HubSurvey found =
      reference.kind == ModelReference::Kind::hub
          ? survey_hub(reference, HubSettings::from_environment(), FileHashes(cache_folder()), notice)
          : HubSurvey{model_path(model, base_folder(request, model))};
  ModelSighting sighting{found.path, std::nullopt, static_cast<double>(found.bytes),
                         static_cast<double>(found.missing_bytes)};
  if (found.bytes > 0) return sighting;
  const bool is_folder = std::filesystem::is_directory(found.path);
  for (const std::string& name :
       is_folder ? weight_file_names(found.path) : gguf_parts(found.path.filename()))
    sighting.file_bytes += static_cast<double>(
        std::filesystem::file_size((is_folder ? found.path : found.path.parent_path()) / name));
  return sighting;
}

void check_models(const SweepRequest& request, const Notice& notice) {
  with_context(request.submission.file + ": files", [&] {
    return list_shipped_files(request.submission.folder, request.plan->definition().files);
  });
  checked_workloads(request);
  for_each_reference(request, [&](const Plan::Reference& reference, const Path& base) {
    if (reference.text) text_file(request, *reference.text);
    if (const Path path = model_path(reference.model, base);
        ModelReference::parse(reference.model).kind == ModelReference::Kind::path &&
        !std::filesystem::exists(path))
      throw missing_model(path, reference.model);
  });
  for_each_model(request, [&](const std::string& model, bool native) {
    const ModelReference reference = ModelReference::parse(model);
    if (reference.kind == ModelReference::Kind::random) {
      const PinnedModel pinned{.random_config = random_config(reference.name, base_folder(request, model))};
      if (native) warn_if_native_refuses(model, pinned, notice);
    }
    if (reference.kind != ModelReference::Kind::path) return;
    if (const Path path = model_path(model, base_folder(request, model)); !std::filesystem::exists(path))
      throw missing_model(path, model);
  });
}

}  // namespace nightbench
