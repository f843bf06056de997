#pragma once

// Prepares a sweep's own code on the submitter's machine: revisions become hashes, and commits and files are
// packed for agents.

#include "client/sweep_request.h"

namespace nightbench {

// Resolves revisions to commits, fetching first if one names a remote or the repo is a URL, and rebuilds the
// plan with its commit ranges expanded.
void resolve_revisions(SweepRequest& request, const Notice& notice);

// Packs the resolved commits and the files to ship.
void pin_sources(SweepRequest& request);

// Packs files of a folder into one archive of this name, in the cache.
PinnedModel pin_archive(const Path& folder, const std::vector<std::string>& files, const std::string& name);

}  // namespace nightbench
