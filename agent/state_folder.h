#pragma once

#include <optional>

#include "protocol/membership.h"

namespace nightbench {

// What an agent keeps between runs: its key, its coordinator's address and key, and its spool. One agent at a
// time holds a folder.
class StateFolder {
 public:
  static Path usual_in(const Path& data_folder) { return data_folder / "agent"; }
  // Opens and locks the folder. Returns nothing if another agent holds it.
  static std::optional<StateFolder> try_open(const Path& folder);

  Path spool() const { return folder_ / "spool"; }
  // The folder is named "trays" because agents of earlier releases have left results there.
  Path journals() const { return folder_ / "trays"; }
  // Results that the coordinator did not store. Only the user removes them.
  Path unstored() const { return folder_ / "unstored"; }
  // For jobs' scratch files. It is emptied on opening.
  Path work() const { return folder_ / "work"; }

  // Returns the coordinator to connect to. With an invitation, first enrols this agent's key, which is safe
  // to repeat. Without one, returns the coordinator joined before, or throws an input error if there is none.
  RemoteTarget coordinator(const std::optional<Invitation>& invitation, const std::string& name,
                           const JoinOptions& options = {}) const;

 private:
  StateFolder(Path folder, Descriptor lock) : folder_(std::move(folder)), lock_(std::move(lock)) {}

  Path folder_;
  Descriptor lock_;
};

}  // namespace nightbench
