#include "agent/state_folder.h"

#include "agent/adapters/engine_site.h"
#include "agent/spool/spool.h"

namespace nightbench {

std::optional<StateFolder> StateFolder::try_open(const Path& folder) {
  make_folders(folder);
  auto lock = try_lock_file(folder / "agent.lock");
  if (!lock) return std::nullopt;
  StateFolder state(std::filesystem::canonical(folder), std::move(*lock));
  make_folders(state.work());
  // Only what a job's scratch folder is called: the user may have named a folder that holds other things.
  for (const auto& entry : std::filesystem::directory_iterator(state.work())) {
    const std::string name = entry.path().filename();
    if (std::error_code ignored;
        name.starts_with("nightbench-") && is_hex(name.substr(name.find('-') + 1), 12)) {
      kill_leftovers(entry.path());
      std::filesystem::remove_all(entry.path(), ignored);
    }
  }
  return state;
}

RemoteTarget StateFolder::coordinator(const std::optional<Invitation>& invitation, const std::string& name,
                                      const JoinOptions& options) const {
  const Membership membership(folder_);
  const auto joined = membership.load();
  if (!invitation && !joined) {
    throw input_error(
        "this agent has not joined a coordinator; run nightbench invite there, and pass the token with "
        "--join");
  }
  if (!invitation) return *joined;
  // Another coordinator has no job for them, so they would never reach their sweep.
  if (joined && joined->coordinator.public_key != invitation->coordinator.public_key &&
      !Spool(spool(), journals()).jobs().empty()) {
    throw input_error(
        "{} holds results for the coordinator at {}; deliver them first, or use another --state-dir",
        folder_.native(), joined->coordinator.address);
  }
  return membership.join(*invitation, Role::agent, name, options);
}

}  // namespace nightbench
