#include "storage/access_keys.h"

#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

AccessKey read_key(const Query& row) {
  return {row.text(1),
          parse_name<Role>(row.text(2)),
          row.text(3),
          row.optional_text(4),
          row.is_null(5) ? std::nullopt : std::optional(row.integer(5)),
          row.optional_text(6),
          row.text(7),
          row.optional_text(8)};
}

}  // namespace

KeyState AccessKey::state(const std::string& now) const {
  if (revoked_at) return KeyState::revoked;
  if (uses_left && *uses_left <= 0) return KeyState::used_up;
  return expires_at && *expires_at <= now ? KeyState::expired : KeyState::good;
}

std::string key_id(const std::string& public_key) { return short_hash(public_key); }

std::optional<AccessKey> find_key(Sqlite& database, const std::string& public_key) {
  Query row = database.query("SELECT * FROM access_keys WHERE public_key = ?", public_key);
  return row.next() ? std::optional(read_key(row)) : std::nullopt;
}

std::vector<AccessKey> load_keys(Sqlite& database) {
  std::vector<AccessKey> keys;
  for (Query row = database.query("SELECT * FROM access_keys ORDER BY number"); row.next();)
    keys.push_back(read_key(row));
  return keys;
}

void save_key(Sqlite& database, const AccessKey& key) {
  database.run(
      "INSERT OR REPLACE INTO access_keys VALUES ((SELECT number FROM access_keys WHERE public_key = ?1), "
      "?1, ?, ?, ?, ?, ?, ?, ?)",
      key.public_key, name_of(key.role), key.name, key.invited_by, key.uses_left, key.expires_at,
      key.created_at, key.revoked_at);
}

void keep_revocations(Sqlite& database, const Path& file) {
  using Revocations = std::map<std::string, std::string>;  // the time, by public key
  const Revocations known = with_context(
      file.native(), [&] { return from_json_text<Revocations>(try_read_file(file).value_or("{}")); });
  Revocations all = known;
  for (AccessKey& key : load_keys(database)) {
    if (key.revoked_at) {
      all[key.public_key] = std::max(all[key.public_key], *key.revoked_at);
    } else if (const auto found = known.find(key.public_key);
               found != known.end() && key.created_at <= found->second) {  // else it has enrolled anew
      key.revoked_at = found->second;
      save_key(database, key);
    }
  }
  if (all != known) write_file_durably(file, to_json_text(all), 0600);
}

}  // namespace nightbench
