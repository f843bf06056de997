#pragma once

// The submitter's half: reading a sweep file, and pinning what it refers to.

#include <memory>
#include <string>
#include <vector>

#include "checkpoints/download.h"
#include "core/job.h"
#include "sweeps/plan.h"

namespace nightbench {

struct SweepRequest {
  Submission submission;  // with no models until they are pinned
  std::shared_ptr<const Plan> plan;
};

// Reads and checks the file, and resolves its revisions. Its warnings go to `notice`. If checking its points
// will take a while, `if_large` is called first.
SweepRequest read_sweep(const Path& file, const std::vector<std::string>& sets, const Notice& notice,
                        const std::function<void(const Submission&)>& if_large = {});

// For running a stored sweep's jobs again, since its secrets are not stored with it.
Secrets secrets_written_in(const Path& file, const std::vector<std::string>& sets);
Secrets secrets_still_in_file(const Submission& stored);

// Resolves, downloads and hashes one `model` value. A relative path starts at `folder`.
PinnedModel pin_model(const std::string& model, const Path& folder, const Notice& notice,
                      const DownloadProgress& progress);

// Pins its commits, its files and every model, and warns of any model that the native engine will refuse, so
// that nobody learns it in the morning.
void pin_models(SweepRequest& request, const Notice& notice, const DownloadProgress& progress);

// What can be told of the models with no download or hashing. A folder that is missing is only a warning.
void check_models(const SweepRequest& request, const Notice& notice);

}  // namespace nightbench
