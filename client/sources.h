#pragma once

// The submitter's half of a sweep's own code: revisions become hashes, and commits and files are packed for
// agents.

#include "client/sweep_request.h"

namespace nightbench {

// Fetches where a revision names a remote or the repo is a URL, and makes the plan again with its ranges
// expanded.
void resolve_revisions(SweepRequest& request, const Notice& notice);

// Packs what has been resolved, and the files to ship.
void pin_sources(SweepRequest& request);

}  // namespace nightbench
