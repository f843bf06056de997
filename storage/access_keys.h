#pragma once

// The keys that a coordinator lets in. Only their public halves are kept.

#include <vector>

#include "core/role.h"
#include "storage/sqlite.h"

namespace nightbench {

NIGHTBENCH_ENUM(KeyState, good, revoked, expired, used_up)

struct AccessKey {
  std::string public_key;
  Role role = Role::agent;
  std::string name;
  std::optional<std::string> invited_by;  // an invitation's public key; none for an invitation itself
  std::optional<int64_t> uses_left;
  std::optional<std::string> expires_at;
  std::string created_at;
  std::optional<std::string> revoked_at;

  bool is_invitation() const { return !invited_by; }
  // `now` is an ISO time.
  KeyState state(const std::string& now) const;
};

// Returns the short id by which users refer to a key. For an agent's key, this is the agent's id.
std::string key_id(const std::string& public_key);

std::optional<AccessKey> find_key(Sqlite& database, const std::string& public_key);
// Oldest first.
std::vector<AccessKey> load_keys(Sqlite& database);
void save_key(Sqlite& database, const AccessKey& key);

// Merges the revocations in the database and in `file`, in both directions. The file keeps a copy of each, so
// that restoring a backup does not bring a revoked key back.
void keep_revocations(Sqlite& database, const Path& file);

}  // namespace nightbench
