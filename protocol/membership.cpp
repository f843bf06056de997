#include "protocol/membership.h"

#include "base/json.h"

namespace nightbench {
namespace {

constexpr const char* kOwnKeyFile = "key";
constexpr const char* kCoordinatorFile = "coordinator.json";

}  // namespace

std::optional<RemoteTarget> Membership::load() const {
  const Path file = folder_ / kCoordinatorFile;
  const auto text = try_read_file(file);
  if (!text || !std::filesystem::exists(folder_ / kOwnKeyFile)) return std::nullopt;
  const Remote remote = with_context(file.native(), [&] {
    auto read = from_json_text<Remote>(*text);
    check_address(read.address);
    if (!is_curve_key(read.public_key)) throw input_error("public_key is not a CURVE key");
    return read;
  });
  return RemoteTarget{remote, KeyPair::load_or_create(folder_ / kOwnKeyFile)};
}

RemoteTarget Membership::join(const Invitation& invitation, Role role, const std::string& name,
                              const JoinOptions& options) const {
  const auto joined = load();
  const bool enrolled = joined && joined->coordinator.public_key == invitation.coordinator.public_key;
  make_folders(folder_);
  const KeyPair keys = KeyPair::load_or_create(folder_ / kOwnKeyFile);
  // An agent's service is started with its old token again and again, also while the coordinator is down.
  const bool may_fail = enrolled && role == Role::agent && !options.strict;
  try {
    Requester(RemoteTarget{invitation.coordinator, invitation.keys}, may_fail ? 2 : options.patience)
        .ask<message::Done>(message::Enrol{keys.public_key, role, name});
  } catch (const Error&) {
    if (!may_fail) throw;
  }
  if (!enrolled || joined->coordinator.address != invitation.coordinator.address)
    write_file_durably(folder_ / kCoordinatorFile, to_json_text(invitation.coordinator) + "\n");
  return {invitation.coordinator, keys};
}

bool Membership::forget() const {
  std::filesystem::remove(folder_ / kOwnKeyFile);
  return std::filesystem::remove(folder_ / kCoordinatorFile);
}

}  // namespace nightbench
