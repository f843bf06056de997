#include "checkpoints/hub.h"

#include <set>

#include "base/error.h"
#include "base/folders.h"
#include "base/urls/percent_coding.h"
#include "checkpoints/http.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

std::string repository_folder(const std::string& repository) {
  return "models--" + join(split(repository, '/'), "--");
}

class HubFetch {
 public:
  HubFetch(const std::string& repository, const HubSettings& settings, const FileHashes& hashes,
           const DownloadProgress& progress)
      : repository_(repository),
        settings_(settings),
        hashes_(hashes),
        progress_(progress),
        folder_(settings.cache / repository_folder(repository)) {}

  // The commit that the cache has for a revision, if it has all its files.
  std::optional<std::string> cached_commit(const std::string& revision) const {
    std::string commit(is_hex(revision, 40) ? revision
                                            : trim(try_read_file(folder_ / "refs" / revision).value_or("")));
    if (!is_hex(commit, 40) || !std::filesystem::exists(snapshot(commit) / kConfigFile)) return std::nullopt;
    try {
      checkpoint_stamp(snapshot(commit));
      return commit;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // Asks the hub which commit a revision is. Throws an environment error if it cannot be reached.
  std::string resolve(const std::string& revision) const {
    const HttpResponse response = head(revision, kConfigFile);
    if (response.status == 404) {
      throw input_error("the hub has no such model{}, or it has no {}",
                        revision == "main" ? "" : " or revision", kConfigFile);
    }
    std::string commit = response.header("x-repo-commit");
    if (!is_hex(commit, 40))
      throw environment_error("{} did not say which commit '{}' is; is it a Hugging Face hub?",
                              settings_.endpoint, revision);
    return commit;
  }

  void fetch(const std::string& revision, const std::string& commit) const {
    fetch_needed(commit, kConfigFile);
    if (!fetch_file(commit, kWeightsFile)) {
      if (!fetch_file(commit, kShardIndexFile))
        throw input_error("it has no {}; only safetensors weights are read", kWeightsFile);
      std::set<std::string> shards;
      for (const auto& entry : read_shard_index(snapshot(commit) / kShardIndexFile))
        shards.insert(entry.second);
      for (const std::string& shard : shards) fetch_needed(commit, shard);
    }
    if (const Path ref = folder_ / "refs" / revision; revision != commit && try_read_file(ref) != commit) {
      make_folders(ref.parent_path());
      write_file_durably(ref, commit);
    }
  }

  PinnedModel pin(const std::string& commit) const {
    Checkpoint checkpoint = identify_checkpoint(snapshot(commit), hashes_);
    for (const CheckpointFile& file : checkpoint.files) {
      // A blob is named by its hash, which lets even an offline cache be checked.
      const Path blob = std::filesystem::canonical(snapshot(commit) / file.name);
      if (const std::string etag = blob.filename(); is_etag(etag) && !is_intact(blob, etag)) {
        throw environment_error("{} is damaged in the cache; fetch it again with the network on",
                                blob.native());
      }
    }
    checkpoint.repository = repository_;
    checkpoint.revision = commit;
    return {snapshot(commit), checkpoint, std::nullopt};
  }

  void fetch_tokenizer(const std::string& commit) const {
    for (const char* name : kTokenizerFiles) fetch_file(commit, name);
  }

 private:
  static bool is_etag(std::string_view etag) { return is_hex(etag, 40) || is_hex(etag, 64); }

  Path snapshot(const std::string& commit) const {
    return snapshot_folder(settings_.cache, repository_, commit);
  }

  std::string url(const std::string& revision, const std::string& name) const {
    return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_, percent_encoded(revision),
                       percent_encoded(name));
  }

  // The hub's own answer about a file. It redirects within itself for a renamed model, and to another host
  // for the contents of a large file; only the first kind is followed.
  HttpResponse head(const std::string& revision, const std::string& name) const {
    const std::string origin =
        settings_.endpoint.substr(0, settings_.endpoint.find('/', settings_.endpoint.find("//") + 2));
    HttpResponse response = http_exchange({url(revision, name), settings_.token});
    for (int hops = 0; hops < 5 && response.status / 100 == 3 && response.header("location").starts_with('/');
         ++hops) {
      response = http_exchange({origin + response.header("location"), settings_.token});
    }
    if (response.failure)
      throw environment_error("cannot reach {}: {}", settings_.endpoint, *response.failure);
    if (response.status == 401 || response.status == 403) {
      throw input_error("the hub refused access ({}): the model is gated, private or misspelt. {}",
                        response.status,
                        settings_.token ? "Check that the account of HF_TOKEN has accepted its terms"
                                        : "Accept its terms on the hub, and set HF_TOKEN");
    }
    if (response.status >= 400 && response.status != 404)
      throw environment_error("{} answered {}", settings_.endpoint, response.status);
    return response;
  }

  bool is_intact(const Path& file, const std::string& etag) const {
    return std::filesystem::exists(file) &&
           (etag.size() == 64 ? hashes_.hash(file).sha256 == etag : matches_etag(file, etag));
  }

  void fetch_needed(const std::string& commit, const std::string& name) const {
    if (!fetch_file(commit, name)) throw input_error("the hub has no {} for it", name);
  }

  // False if the hub has no such file.
  bool fetch_file(const std::string& commit, const std::string& name) const {
    const HttpResponse response = head(commit, name);
    if (response.status == 404) return false;
    const auto either = [&](const char* linked, const char* plain) {
      return response.header(response.headers.contains(linked) ? linked : plain);
    };
    std::string etag = either("x-linked-etag", "etag");
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    const auto size = parse_number(either("x-linked-size", "content-length"));
    if (!is_etag(etag) || !size || !size->is_integer())
      throw environment_error("{} gave no hash or size for {}", settings_.endpoint, name);

    const Path link = snapshot(commit) / name;
    if (is_intact(link, etag)) return true;
    const Path blob = folder_ / "blobs" / etag;
    const Path locks = settings_.cache / ".locks" / folder_.filename();
    for (const Path& folder : {blob.parent_path(), link.parent_path(), locks}) make_folders(folder);
    const Descriptor lock = lock_file(locks / (etag + ".lock"));
    if (!is_intact(blob, etag))
      download({name, url(commit, name), etag, size->integer()}, blob, settings_.token, progress_);
    if (std::error_code missing; !std::filesystem::equivalent(link, blob, missing)) {
      std::filesystem::remove(link);
      std::filesystem::create_symlink(Path("../../blobs") / etag, link);
    }
    return true;
  }

  const std::string& repository_;
  const HubSettings& settings_;
  const FileHashes& hashes_;
  const DownloadProgress& progress_;
  Path folder_;
};

}  // namespace

HubSettings HubSettings::from_environment() {
  const auto path = [](const char* variable) -> std::optional<Path> {
    const auto value = environment_variable(variable);
    if (!value) return std::nullopt;
    return value->starts_with("~/") ? home_folder() / value->substr(2) : std::filesystem::absolute(*value);
  };
  const Path home =
      path("HF_HOME").value_or(path("XDG_CACHE_HOME").value_or(home_folder() / ".cache") / "huggingface");
  HubSettings settings;
  settings.endpoint = environment_variable("HF_ENDPOINT").value_or(settings.endpoint);
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  settings.cache = path("HF_HUB_CACHE").value_or(path("HUGGINGFACE_HUB_CACHE").value_or(home / "hub"));
  const std::string token(
      trim(environment_variable("HF_TOKEN")
               .value_or(try_read_file(path("HF_TOKEN_PATH").value_or(home / "token")).value_or(""))));
  if (!token.empty()) settings.token = token;
  const std::string offline = lowercase(environment_variable("HF_HUB_OFFLINE").value_or(""));
  settings.offline = is_any_of(offline, "1", "on", "yes", "true");
  return settings;
}

Path snapshot_folder(const Path& cache, const std::string& repository, const std::string& commit) {
  return cache / repository_folder(repository) / "snapshots" / commit;
}

PinnedModel fetch_from_hub(const std::string& repository, const std::string& revision,
                           const HubSettings& settings, const FileHashes& hashes, const Notice& notice,
                           const DownloadProgress& progress) {
  const HubFetch hub(repository, settings, hashes, progress);
  const std::optional<std::string> cached = hub.cached_commit(revision);
  if (settings.offline) {
    if (!cached)
      throw environment_error("HF_HUB_OFFLINE is set, and the model is not in {}", settings.cache.native());
    return hub.pin(*cached);
  }
  std::string commit;
  try {
    commit = hub.resolve(revision);
  } catch (const Error& error) {
    if (!cached || error.fault() != Fault::environment) throw;
    notice(
        fmt::format("{}; using the cached commit {} of {}", error.what(), cached->substr(0, 12), repository));
    return hub.pin(*cached);
  }
  hub.fetch(revision, commit);
  return hub.pin(commit);
}

void fetch_tokenizer_from_hub(const std::string& repository, const std::string& commit,
                              const HubSettings& settings, const FileHashes& hashes, const Notice& notice,
                              const DownloadProgress& progress) {
  try {
    if (!settings.offline) HubFetch(repository, settings, hashes, progress).fetch_tokenizer(commit);
  } catch (const Error& error) {
    const Path cached = snapshot_folder(settings.cache, repository, commit) / "tokenizer_config.json";
    if (error.fault() != Fault::environment || !std::filesystem::exists(cached)) throw;
    notice(fmt::format("{}; using the cached tokenizer of {}", error.what(), repository));
  }
}

}  // namespace nightbench
