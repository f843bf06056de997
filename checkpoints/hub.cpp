#include "checkpoints/hub.h"

#include <set>

#include "base/error.h"
#include "base/folders.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/urls/percent_coding.h"
#include "checkpoints/gguf_choice.h"
#include "checkpoints/http.h"
#include "core/gguf_names.h"
#include "core/model_folder.h"

namespace nightbench {
namespace {

std::string repository_folder(const std::string& repository) {
  return "models--" + join(split(repository, '/'), "--");
}

struct HubListing {
  struct File {
    std::string rfilename;

    NIGHTBENCH_FIELDS(rfilename)
  };

  std::string sha;
  std::vector<File> siblings;

  NIGHTBENCH_FIELDS(sha, siblings)
};

class HubFetch {
 public:
  HubFetch(const std::string& repository, const HubSettings& settings, const FileHashes& hashes,
           const Notice& notice, const DownloadProgress& progress)
      : repository_(repository),
        settings_(settings),
        access_{settings.token, notice, settings.cancel},
        hashes_(hashes),
        progress_(progress),
        folder_(settings.cache / repository_folder(repository)) {}

  // A revision, and the files of it that a `model` value means.
  struct Version {
    std::string commit;
    std::optional<std::string> gguf{};  // the path of its first part
  };

  // Nothing unless the cache has all its files.
  std::optional<Version> cached(const ModelReference& model) const {
    Version version{std::string(is_hex(model.revision, 40)
                                    ? model.revision
                                    : trim(try_read_file(folder_ / "refs" / model.revision).value_or("")))};
    if (!is_hex(version.commit, 40) || !std::filesystem::exists(snapshot(version.commit)))
      return std::nullopt;
    try {
      if (!model.gguf.empty()) {
        std::vector<std::string> files;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(snapshot(version.commit)))
          files.push_back(entry.path().lexically_relative(snapshot(version.commit)));
        version.gguf = choose_gguf(files, model.gguf, false);
      }
      checkpoint_stamp(path_of(version));
      return version;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  // Asks the hub. Throws an environment error if it cannot be reached.
  Version resolve(const ModelReference& model) const {
    const bool is_file = lowercase(model.gguf).ends_with(".gguf");
    if (model.gguf.empty() || is_file) {
      const std::string name = is_file ? gguf_parts(model.gguf).front() : kConfigFile;
      const HttpResponse response = head(model.revision, name);
      if (response.status == 404) {
        throw input_error("the hub has no such model{}, or it has no {}{}",
                          model.revision == "main" ? "" : " or revision", name,
                          is_file ? "" : "; a GGUF is named as in hf:" + repository_ + ":Q4_K_M");
      }
      return {checked_commit(response.header("x-repo-commit")), is_file ? std::optional(name) : std::nullopt};
    }
    const auto [commit, files] = listing(model.revision);
    const std::string chosen = choose_gguf(files, model.gguf, true);
    // A path that the hub gives must be one that a user could have named.
    return {commit, ModelReference::parse("hf:" + repository_ + ":" + chosen).gguf};
  }

  void fetch(const std::string& revision, const Version& version) const {
    const std::string& commit = version.commit;
    if (version.gguf) {
      for (const std::string& part : gguf_parts(*version.gguf)) fetch_needed(commit, part);
    } else {
      fetch_needed(commit, kConfigFile);
      if (!fetch_weights(commit, kWeightsFile) && !fetch_weights(commit, kPickledWeightsFile))
        throw unsupported_error("{} has no {} and no {}; a GGUF is named as in hf:{}:Q4_K_M", repository_,
                                kWeightsFile, kPickledWeightsFile, repository_);
    }
    if (const Path ref = folder_ / "refs" / revision; revision != commit && try_read_file(ref) != commit) {
      make_folders(ref.parent_path());
      write_file_durably(ref, commit);
    }
  }

  HubSurvey survey(const Version& version) const {
    HubSurvey found{path_of(version)};
    const auto add = [&](const std::string& name) {
      const auto file = remote_file(version.commit, name);
      if (file) found.bytes += file->size;
      if (file && !std::filesystem::exists(folder_ / "blobs" / file->etag)) found.missing_bytes += file->size;
      return file.has_value();
    };
    if (version.gguf) {
      for (const std::string& part : gguf_parts(*version.gguf)) add(part);
      return found;
    }
    fetch_needed(version.commit, kConfigFile);
    if (!for_each_weights_file(version.commit, kWeightsFile, add))
      for_each_weights_file(version.commit, kPickledWeightsFile, add);
    return found;
  }

  Path path_of(const Version& version) const {
    return version.gguf ? snapshot(version.commit) / *version.gguf : snapshot(version.commit);
  }

  PinnedModel pin(const Version& version) const {
    const Path path = path_of(version);
    Checkpoint checkpoint = identify_checkpoint(path, hashes_);
    for (const CheckpointFile& file : checkpoint.files) {
      // A snapshot's link names its blob's hash, which lets even an offline cache be checked. The blob may be
      // a link too, to a file that is named by another kind of hash.
      const Path link = checkpoint_file_path(path, checkpoint.files, file);
      std::error_code no_link;
      const Path blob = std::filesystem::read_symlink(link, no_link);
      if (const std::string etag = blob.filename();
          blob.parent_path().filename() == "blobs" && is_etag(etag) && !is_intact(link, etag))
        throw environment_error("{} is damaged in the cache; fetch it again with the network on",
                                link.native());
    }
    checkpoint.repository = repository_;
    checkpoint.revision = version.commit;
    checkpoint.hub_file = version.gguf;
    return {path, checkpoint, std::nullopt};
  }

  void fetch_tokenizer(const std::string& commit, bool with_code) const {
    for (const char* name : kTokenizerFiles) fetch_file(commit, name);
    for (const std::string& name : with_code ? listing(commit).second : std::vector<std::string>()) {
      if (name.ends_with(".py") && is_plain_file_name(name)) fetch_needed(commit, name);
    }
  }

 private:
  static bool is_etag(std::string_view etag) { return is_hex(etag, 40) || is_hex(etag, 64); }

  Path snapshot(const std::string& commit) const {
    return snapshot_folder(settings_.cache, repository_, commit);
  }

  std::string url(const std::string& revision, const std::string& name) const {
    const auto parts =
        mapped(split(name, '/'), [](const std::string& part) { return percent_encoded(part); });
    return fmt::format("{}/{}/resolve/{}/{}", settings_.endpoint, repository_, percent_encoded(revision),
                       join(parts, "/"));
  }

  std::string checked_commit(const std::string& commit) const {
    if (is_hex(commit, 40)) return commit;
    throw environment_error("{} did not name the revision's commit; is it a Hugging Face hub?",
                            settings_.endpoint);
  }

  // Throws unless the answer is a success, a redirect or 404.
  void check_answer(const HttpResponse& response) const {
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
  }

  // The revision's commit, and the paths of its files.
  std::pair<std::string, std::vector<std::string>> listing(const std::string& revision) const {
    constexpr size_t kLongestHubListing = size_t{32} << 20;
    std::string body;
    const HttpResponse response =
        access_.exchange({.url = fmt::format("{}/api/models/{}/revision/{}", settings_.endpoint, repository_,
                                             percent_encoded(revision)),
                          .receive = [&](int64_t /*status*/, std::string_view bytes) {
                            if (body.append(bytes).size() > kLongestHubListing)
                              throw environment_error("the hub's list of files is over 32 MiB");
                          }});
    check_answer(response);
    if (response.status == 404)
      throw input_error("the hub has no such model{}", revision == "main" ? "" : " or revision");
    const auto listed =
        with_context("the hub's list of files", [&] { return from_json_text<HubListing>(body); });
    return {checked_commit(listed.sha), mapped(listed.siblings, &HubListing::File::rfilename)};
  }

  // The hub's own answer about a file. It redirects within itself for a renamed model, and to another host
  // for the contents of a large file; only the first kind is followed.
  HttpResponse head(const std::string& revision, const std::string& name) const {
    const std::string origin =
        settings_.endpoint.substr(0, settings_.endpoint.find('/', settings_.endpoint.find("//") + 2));
    HttpResponse response = access_.exchange({url(revision, name)});
    for (int hops = 0; hops < 5 && response.status / 100 == 3 && response.header("location").starts_with('/');
         ++hops)
      response = access_.exchange({origin + response.header("location")});
    check_answer(response);
    return response;
  }

  // Visits the one file, or else fetches its index and visits the shards. `visit` returns false if the hub
  // lacks a file, and so does this if it has neither.
  bool for_each_weights_file(const std::string& commit, const std::string& whole,
                             const std::function<bool(const std::string&)>& visit) const {
    if (visit(whole)) return true;
    if (!fetch_file(commit, shard_index_of(whole))) return false;
    const auto shard_of = [](const auto& entry) { return entry.second; };
    for (const std::string& shard :
         distinct(read_shard_index(snapshot(commit) / shard_index_of(whole)), shard_of)) {
      if (!visit(shard)) throw input_error("the hub has no {} for it", shard);
    }
    return true;
  }

  bool fetch_weights(const std::string& commit, const std::string& whole) const {
    return for_each_weights_file(commit, whole,
                                 [&](const std::string& name) { return fetch_file(commit, name); });
  }

  bool is_intact(const Path& file, const std::string& etag) const {
    return std::filesystem::exists(file) &&
           (etag.size() == 64 ? hashes_.hash(file).sha256 == etag : matches_etag(file, etag));
  }

  void fetch_needed(const std::string& commit, const std::string& name) const {
    if (!fetch_file(commit, name)) throw input_error("the hub has no {} for it", name);
  }

  struct RemoteFile {
    std::string etag;
    int64_t size = 0;
  };

  std::optional<RemoteFile> remote_file(const std::string& commit, const std::string& name) const {
    const HttpResponse response = head(commit, name);
    if (response.status == 404) return std::nullopt;
    const auto either = [&](const char* linked, const char* plain) {
      return response.header(response.headers.contains(linked) ? linked : plain);
    };
    std::string etag = either("x-linked-etag", "etag");
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    const auto size = parse_number(either("x-linked-size", "content-length"));
    if (!is_etag(etag) || !size || !size->is_integer())
      throw environment_error("{} gave no hash or size for {}", settings_.endpoint, name);
    return RemoteFile{etag, size->integer()};
  }

  // False if the hub has no such file.
  bool fetch_file(const std::string& commit, const std::string& name) const {
    const auto file = remote_file(commit, name);
    if (!file) return false;
    const std::string& etag = file->etag;
    const Path link = snapshot(commit) / name;
    if (is_intact(link, etag)) return true;
    const Path blob = folder_ / "blobs" / etag;
    const Path locks = settings_.cache / ".locks" / folder_.filename();
    for (const Path& folder : {blob.parent_path(), link.parent_path(), locks}) make_folders(folder);
    const Descriptor lock = lock_file(locks / (etag + ".lock"));
    if (!is_intact(blob, etag))
      download({name, url(commit, name), etag, file->size}, blob, access_, progress_);
    if (std::error_code missing; !std::filesystem::equivalent(link, blob, missing)) {
      std::filesystem::remove(link);
      std::filesystem::create_symlink(blob.lexically_relative(link.parent_path()), link);
    }
    return true;
  }

  const std::string& repository_;
  const HubSettings& settings_;
  HubAccess access_;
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

PinnedModel fetch_from_hub(const ModelReference& model, const HubSettings& settings, const FileHashes& hashes,
                           const Notice& notice, const DownloadProgress& progress) {
  const HubFetch hub(model.name, settings, hashes, notice, progress);
  const std::optional<HubFetch::Version> cached = hub.cached(model);
  if (settings.offline) {
    if (!cached)
      throw environment_error("HF_HUB_OFFLINE is set, and the model is not in {}", settings.cache.native());
    return hub.pin(*cached);
  }
  HubFetch::Version version;
  try {
    version = hub.resolve(model);
  } catch (const Error& error) {
    if (!cached || error.fault() != Fault::environment) throw;
    notice(fmt::format("{}; using the cached commit {} of {}", error.what(), cached->commit.substr(0, 12),
                       model.name));
    return hub.pin(*cached);
  }
  hub.fetch(model.revision, version);
  return hub.pin(version);
}

HubSurvey survey_hub(const ModelReference& model, const HubSettings& settings, const FileHashes& hashes,
                     const Notice& notice) {
  const DownloadProgress unseen = [](const std::string&, int64_t, int64_t) {};
  const HubFetch hub(model.name, settings, hashes, notice, unseen);
  if (const auto cached = hub.cached(model)) return {hub.path_of(*cached)};
  if (settings.offline)
    throw environment_error("HF_HUB_OFFLINE is set, and the model is not in {}", settings.cache.native());
  return hub.survey(hub.resolve(model));
}

void fetch_tokenizer_from_hub(const std::string& repository, const std::string& commit, bool with_code,
                              const HubSettings& settings, const FileHashes& hashes, const Notice& notice,
                              const DownloadProgress& progress) {
  try {
    if (!settings.offline)
      HubFetch(repository, settings, hashes, notice, progress).fetch_tokenizer(commit, with_code);
  } catch (const Error& error) {
    const Path cached = snapshot_folder(settings.cache, repository, commit) / "tokenizer_config.json";
    if (error.fault() != Fault::environment || !std::filesystem::exists(cached)) throw;
    notice(fmt::format("{}; using the cached tokenizer of {}", error.what(), repository));
  }
}

}  // namespace nightbench
