#pragma once

// Reads a sweep file on the submitter's machine, and pins what it refers to: fixes each input by its hash.

#include <memory>
#include <string>
#include <vector>

#include "agent/adapters/tools.h"
#include "checkpoints/download.h"
#include "core/job.h"
#include "sweeps/plan.h"

namespace nightbench {

struct SweepRequest {
  Submission submission;  // its `models` are empty until pin_models()
  std::shared_ptr<const Plan> plan;
};

// A sweep file, or what stands for one.
struct SweepSource {
  Path file;
  std::vector<std::string> sets{};
  std::optional<std::string> text{};  // in place of the file's
};

// Reads and checks the file, and resolves its revisions. Its warnings go to `notice`. If checking its points
// will take a while, `if_large` is called first.
SweepRequest read_sweep(const SweepSource& source, const Notice& notice,
                        const std::function<void(const Submission&)>& if_large = {});

// These two read a sweep's secrets from its file again, since the database does not store them.
Secrets secrets_written_in(const Path& file, const std::vector<std::string>& sets);
Secrets secrets_still_in_file(const Submission& stored);

// Resolves, downloads and hashes one `model` value. A relative path starts at `folder`.
PinnedModel pin_model(const std::string& model, const Path& folder, const Notice& notice,
                      const DownloadProgress& progress);

// Checks and pins the sweep's workloads, and the tokenizers of its models, which must be pinned already.
void pin_serving_files(SweepRequest& request, const Notice& notice, const DownloadProgress& progress);
// Pins all that the sweep refers to. Warns of any model that the native engine will refuse, so that
// the user finds out before an overnight run.
void pin_models(SweepRequest& request, const Notice& notice, const DownloadProgress& progress,
                const Tools& tools = Tools::from_environment());

// Where one of the sweep's models lies, or its `random:` config, as far as is known without its weights.
struct ModelSighting {
  Path path{};
  std::optional<std::string> random_config{};
  double file_bytes = 0;      // of its weights
  double download_bytes = 0;  // that the hub's cache lacks
};
ModelSighting sight_model(const SweepRequest& request, const std::string& model, const Notice& notice);

// Checks the models as far as possible without downloading or hashing. A missing folder is only a warning.
void check_models(const SweepRequest& request, const Notice& notice);

}  // namespace nightbench
