#pragma once

#include <future>
#include <map>

#include "base/immovable.h"
#include "machine/processes/process.h"
#include "protocol/messages.h"
#include "storage/database.h"

namespace nightbench {

// `nightbench --answer DATABASE OUTPUT` reads an Ask on standard input, and runs its command if that only
// reads.
inline constexpr std::string_view kAnswerFlag = "--answer";

// Runs commands on the coordinator for logged-in remote users. Each command is a process of its own, so that
// a slow or large query does not hold up results. Not thread-safe.
class Answers {
 public:
  explicit Answers(const DatabasePath& database);

  // Starts the command, or says how far it has come. It never waits.
  message::Answer answer(const std::string& asker, const message::Ask& ask);
  // Stops and forgets commands that nobody has polled for a minute, or for ten if their output is waiting.
  void forget_abandoned();

 private:
  struct Running : Immovable {
    explicit Running(const Path& parent) : folder(parent) {}
    ~Running() { cancel.raise(); }

    bool has_ended() const { return outcome.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }

    ScratchFolder folder;
    Wakeup cancel;
    Seconds asked_at = 0;
    bool fetched = false;
    std::shared_future<ProcessOutcome> outcome;  // last, so that it is waited for while the rest still exists
  };

  Path database_;
  Path folder_;
  std::map<std::string, std::unique_ptr<Running>> running_;
};

}  // namespace nightbench
