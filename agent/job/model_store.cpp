#include "agent/job/model_store.h"

#include <fcntl.h>

#include <algorithm>

#include "checkpoints/hub.h"
#include "checkpoints/model_reference.h"
#include "core/model_folder.h"
#include "engine/model/random_weights.h"
#include "engine/model/tensor_hash.h"

namespace nightbench {
namespace {

LocalModel inspect_model(const Path& path, const FileHashes& hashes) {
  const std::string stamp = checkpoint_stamp(path);
  return {path, identify_checkpoint(path, hashes), stamp};
}

// Nothing unless `path` holds just those files.
std::optional<LocalModel> matching_model(const Path& path, const Checkpoint& wanted,
                                         const FileHashes& hashes) {
  try {
    const auto has_its_size = [&](const CheckpointFile& file) {
      return std::cmp_equal(std::filesystem::file_size(checkpoint_file_path(path, wanted.files, file)),
                            file.size);
    };
    if (!std::ranges::all_of(wanted.files, has_its_size)) return std::nullopt;
    LocalModel model = inspect_model(path, hashes);
    const Checkpoint& found = model.checkpoint;
    if (found.files != wanted.files || found.sha256 != wanted.sha256 ||
        found.config_sha256 != wanted.config_sha256)
      return std::nullopt;
    model.checkpoint = wanted;
    return model;
  } catch (const Error& error) {
    if (error.fault() == Fault::disk_full) throw;
    return std::nullopt;
  } catch (const std::filesystem::filesystem_error&) {
    return std::nullopt;
  }
}

// Returns the hash of what it wrote.
std::string write_random_model(const Model& model, const Path& partial, const Wakeup& cancel) {
  const Descriptor file = open_file(partial, O_WRONLY | O_CREAT | O_TRUNC);
  Digest digest;
  write_random_weights(model, [&](std::string_view piece) {
    if (cancel.raised()) throw environment_error("stopped while writing random weights");
    write_all(file, piece, partial);
    digest.add(piece);
  });
  sync_file(file, partial);
  return digest.finish();
}

LocalModel random_model(const std::string& config, const CheckpointCache& cache,
                        const CheckpointCache::Entry& entry, const FileHashes& hashes, const Wakeup& cancel) {
  const Path folder = entry.files();
  const Path written = entry.folder / "sha256";
  if (try_read_file(folder / kConfigFile) == config && std::filesystem::exists(folder / kWeightsFile)) {
    if (LocalModel model = inspect_model(folder, hashes); try_read_file(written) == model.checkpoint.sha256)
      return model;
  }
  Model model;
  try {
    model = describe_model(parse_config(config, kConfigFile));
  } catch (const Error&) {
    write_file_durably(folder / kConfigFile, config);
    return {.path = folder, .checkpoint = {.config_sha256 = sha256(config)}, .has_weights = false};
  }
  cache.make_room(entry, static_cast<int64_t>(std::min(random_weights_bytes(model), 1e18)));
  const std::string hash = write_random_model(model, entry.folder / "partial", cancel);
  std::filesystem::rename(entry.folder / "partial", folder / kWeightsFile);
  write_file_durably(folder / kConfigFile, config);
  write_file_durably(written, hash);
  return inspect_model(folder, hashes);
}

LocalModel fetched_model(const Checkpoint& wanted, const CheckpointCache& cache,
                         const CheckpointCache::Entry& entry, const FileHashes& hashes,
                         const FetchCheckpoint& fetch) {
  const Path path = wanted.config_sha256 ? entry.files() : entry.files() / wanted.files.front().name;
  if (auto model = matching_model(path, wanted, hashes)) return std::move(*model);
  for (const CheckpointFile& file : wanted.files) {
    if (const Path kept = entry.files() / file.name;
        std::filesystem::exists(kept) && hashes.hash(kept) != file)
      std::filesystem::remove(kept);
  }
  StreamWriter writer(cache, entry, wanted.files);
  fetch(writer);
  for (const CheckpointFile& file : wanted.files) hashes.remember(entry.files() / file.name, file.sha256);
  if (auto model = matching_model(path, wanted, hashes)) return std::move(*model);
  throw input_error("the files that were submitted do not make up the checkpoint {}",
                    shorten(wanted.sha256, 64));
}

}  // namespace

Descriptor wait_to_write(const CheckpointCache::Entry& entry, const Wakeup& cancel) {
  for (;;) {
    if (auto lock = try_lock_file(entry.writer_lock())) return std::move(*lock);
    if (cancel.wait(0.1)) throw environment_error("stopped while another job was writing the model");
  }
}

bool LocalModel::has_changed() const {
  try {
    return has_weights && checkpoint_stamp(path) != stamp;
  } catch (const std::exception&) {
    return true;
  }
}

LocalModel ModelStore::obtain(const PinnedModel& pinned, const Wakeup& cancel,
                              const FetchCheckpoint& fetch) const {
  try {
    return obtain_as_submitted(pinned, cancel, fetch);
  } catch (const Error& error) {
    const auto& wanted = pinned.checkpoint;
    const auto on_hub = wanted ? ModelReference::on_hub(*wanted) : std::nullopt;
    if (!wanted || !on_hub || cancel.raised() || error.fault() == Fault::disk_full) throw;
    const FileHashes hashes(cache_folder);
    HubSettings hub = HubSettings::from_environment();
    hub.cancel = &cancel;
    const PinnedModel again = with_context(std::string(error.what()) + "; and from the hub", [&] {
      return fetch_from_hub(
          ModelReference::parse(*on_hub), hub, hashes, [](const std::string&) {},
          [&](const std::string&, int64_t, int64_t) {
            if (cancel.raised()) throw environment_error("stopped while downloading");
          });
    });
    if (auto model = matching_model(again.path, *wanted, hashes)) return std::move(*model);
    throw;
  }
}

LocalModel ModelStore::obtain_as_submitted(const PinnedModel& pinned, const Wakeup& cancel,
                                           const FetchCheckpoint& fetch) const {
  const FileHashes hashes(cache_folder);
  std::string key = sha256(pinned.random_config.value_or("")).substr(0, 32);
  if (pinned.refusal) throw unsupported_error("{}", *pinned.refusal);
  if (!pinned.random_config) {
    if (!pinned.checkpoint) throw input_error("the job's model is not pinned");
    const Checkpoint& wanted = *pinned.checkpoint;
    key = stream_key(wanted.files);
    std::vector<Path> places = {pinned.path};
    if (const auto on_hub = ModelReference::on_hub(wanted)) {
      const auto reference = ModelReference::parse(*on_hub);
      const Path snapshot =
          snapshot_folder(HubSettings::from_environment().cache, reference.name, reference.revision);
      places.push_back(reference.gguf.empty() ? snapshot : snapshot / reference.gguf);
    }
    for (const Path& place : places) {
      if (auto model = matching_model(place, wanted, hashes)) return std::move(*model);
    }
    if (!fetch)
      throw input_error("{} is not the checkpoint that was submitted: its files have changed or gone",
                        pinned.path);
  }
  const CheckpointCache cache(cache_folder / "checkpoints", limit);
  CheckpointCache::Entry entry = cache.hold(key);
  const Descriptor writing = wait_to_write(entry, cancel);
  LocalModel model = pinned.random_config ? random_model(*pinned.random_config, cache, entry, hashes, cancel)
                                          : fetched_model(*pinned.checkpoint, cache, entry, hashes, fetch);
  if (pinned.random_config && model.has_weights)
    model.checkpoint.tensors_sha256 = tensors_sha256(model.path, model.checkpoint, cache_folder);
  model.hold = std::move(entry.hold);
  return model;
}

}  // namespace nightbench
