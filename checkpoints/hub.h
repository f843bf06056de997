#pragma once

// Models on the Hugging Face hub, kept in the cache that its own clients use.

#include <optional>
#include <string>

#include "base/text.h"
#include "checkpoints/download.h"
#include "checkpoints/hashing.h"
#include "checkpoints/model_reference.h"

namespace nightbench {

struct HubSettings {
  std::string endpoint = "https://huggingface.co";
  std::optional<std::string> token;
  Path cache;
  bool offline = false;
  const Wakeup* cancel = nullptr;  // see HubAccess

  // HF_ENDPOINT, HF_TOKEN or the token file, HF_HUB_CACHE or HF_HOME, and HF_HUB_OFFLINE.
  static HubSettings from_environment();
};

// Where the cache keeps, or would keep, the files of one commit.
Path snapshot_folder(const Path& cache, const std::string& repository, const std::string& commit);

// Pins the revision to a commit, downloads the config and weights that the cache lacks, and checks every file
// against the hub's hash. Offline, or when the hub cannot be reached, it uses the cache alone.
PinnedModel fetch_from_hub(const ModelReference& model, const HubSettings& settings, const FileHashes& hashes,
                           const Notice& notice, const DownloadProgress& progress);

// What a model would take, found without downloading its weights.
struct HubSurvey {
  Path path;                  // in the cache. A folder's config.json is there, and its weights may not be
  int64_t bytes = 0;          // of the weights, if they have to be asked about
  int64_t missing_bytes = 0;  // of those, what the cache lacks
};
// Asks the hub only about a model that is not in the cache. Throws as fetch_from_hub() does.
HubSurvey survey_hub(const ModelReference& model, const HubSettings& settings, const FileHashes& hashes,
                     const Notice& notice);

// Adds those of kTokenizerFiles that the commit has to its snapshot_folder(), in the same way, and
// `with_code` the Python files at its top.
void fetch_tokenizer_from_hub(const std::string& repository, const std::string& commit, bool with_code,
                              const HubSettings& settings, const FileHashes& hashes, const Notice& notice,
                              const DownloadProgress& progress);

}  // namespace nightbench
