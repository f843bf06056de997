#pragma once

#include <optional>

#include "protocol/connection.h"

namespace nightbench {

// How hard Membership::join() tries.
struct JoinOptions {
  Seconds patience = 20;  // for reaching the coordinator
  bool strict = false;    // fail if enrolling fails, even for an agent that has joined before
};

// What an agent or a login keeps in a folder to reach its coordinator: `key`, which only its owner can read,
// and `coordinator.json`.
class Membership {
 public:
  explicit Membership(Path folder) : folder_(std::move(folder)) {}

  // Returns nothing if this folder has not joined a coordinator.
  std::optional<RemoteTarget> load() const;
  // Enrols this folder's key with the coordinator. It is safe to repeat.
  RemoteTarget join(const Invitation& invitation, Role role, const std::string& name,
                    const JoinOptions& options = {}) const;
  // Deletes both files. Returns false if the folder had not joined.
  bool forget() const;

 private:
  Path folder_;
};

}  // namespace nightbench
