#pragma once

#include <optional>

#include "protocol/connection.h"

namespace nightbench {

struct Insistence {
  Seconds patience = 20;  // for reaching the coordinator
  bool strict = false;    // an agent that has joined before must be admitted again
};

// What an agent or a login keeps in a folder to reach its coordinator: `key`, which only its owner can read,
// and `coordinator.json`.
class Membership {
 public:
  explicit Membership(Path folder) : folder_(std::move(folder)) {}

  // Nothing if it has not joined.
  std::optional<RemoteTarget> load() const;
  // Enrols its key, which does no harm a second time.
  RemoteTarget join(const Invitation& invitation, Role role, const std::string& name,
                    const Insistence& insistence = {}) const;
  // False if there was nothing to.
  bool forget() const;

 private:
  Path folder_;
};

}  // namespace nightbench
