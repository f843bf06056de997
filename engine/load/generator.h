#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/events.h"
#include "engine/load/schedule.h"
#include "engine/load/transfers.h"
#include "engine/serving/dialect.h"

namespace nightbench {

// One run of a schedule.
struct LoadRun {
  static constexpr size_t kMostGaps = 200'000;

  std::vector<RequestRow> requests;  // in the order they were sent
  std::vector<double> gaps;          // of completed requests; past kMostGaps, an even sample
  Seconds elapsed = 0;
  Seconds cpu_time = 0;  // of this process
  // Why the run was given up, if it was. The server may then still be at work.
  std::optional<StatusEvent> given_up{};
  bool left_only_stragglers = false;  // it was given up for a stall, after every request had been sent
};

struct LoadSource {
  Dialect dialect;
  std::function<Conversation(size_t index)> conversation;
  // Sees each request as it ends. Once it returns false, nothing new is sent.
  std::function<bool(const RequestRow&)> on_request{};
};

struct LoadLimits {
  Seconds deadline = 0;       // by steady_now()
  Seconds stall_timeout = 0;  // for how long no open request may get a token
  bool keep_replies = false;
};

// Sends the schedule's requests, and returns when all have ended, so that the server is idle again. Each is
// timed from when it was due, however long it then had to wait for room or for this thread.
LoadRun generate_load(Transfers& transfers, const Schedule& schedule, const LoadSource& source,
                      const LoadLimits& limits);

}  // namespace nightbench
