#include "coordinator/access.h"

#include <algorithm>

namespace nightbench {
namespace {

template <class... Kinds>
bool is_one_of(const Message& message) {
  return (std::holds_alternative<Kinds>(message) || ...);
}

}  // namespace

std::optional<AccessKey> admitted_key(Sqlite& database, const std::string& public_key) {
  auto key = find_key(database, public_key);
  return key && key->state(iso_now()) == KeyState::good ? key : std::nullopt;
}

void check_permission(const AccessKey& key, const Message& message) {
  using namespace message;
  const bool allowed = key.is_invitation() ? is_one_of<Enrol>(message)
                       : key.role == Role::agent
                           ? is_one_of<Hello, Heartbeat, Report, Goodbye, Fetch>(message)
                           : is_one_of<Prepare, Submit, Store, Control, Retry, Watch, ListAgents, Ask, Import,
                                       ImportPart, Merge, Relabel, Retract>(message);
  if (allowed) return;
  const char* holder = key.is_invitation()       ? "a token"
                       : key.role == Role::agent ? "an agent's key"
                                                 : "a login";
  throw input_error("{} may not send {}{}", holder,
                    std::visit([](const auto& kind) { return kind.kName; }, message),
                    is_one_of<Invite, Revoke>(message) ? "; that is done on the coordinator's machine" : "");
}

Invitation make_invitation(Sqlite& database, const Remote& coordinator, const message::Invite& request) {
  constexpr Seconds kLongestLife = 400.0 * 86400;
  if (request.uses < 1 || request.lifetime <= 0 || request.lifetime > kLongestLife)
    throw input_error("an invitation needs at least one use, and lasts up to 400 days");
  Invitation invitation{coordinator, KeyPair::generate()};
  save_key(database, {invitation.keys.public_key, request.role, "", std::nullopt, request.uses,
                      iso_time(wall_now() + request.lifetime), iso_now()});
  return invitation;
}

void enrol(Sqlite& database, const std::string& invitation_key, const message::Enrol& request) {
  if (!is_curve_key(request.public_key)) throw input_error("this is not a CURVE key");
  const auto known = find_key(database, request.public_key);
  if (known && (known->is_invitation() || known->role != request.role))
    throw input_error("this key is enrolled as something else");
  if (known && !known->revoked_at) return;
  auto invitation = admitted_key(database, invitation_key);
  if (!invitation) throw input_error("the token has expired, is used up or was revoked");
  if (invitation->role != request.role) {
    throw input_error("this token is for {}; make one with nightbench invite --role {}",
                      invitation->role == Role::agent ? "agent --join" : "login", name_of(request.role));
  }
  if (known && invitation->created_at < *known->revoked_at)
    throw input_error("this key was revoked; only a newer token admits it again");
  --invitation->uses_left.value();
  save_key(database, *invitation);
  save_key(database, {request.public_key, request.role, shorten(request.name, 200), invitation_key,
                      std::nullopt, std::nullopt, iso_now()});
}

Revocation revoke_key(Sqlite& database, const std::string& reference) {
  constexpr size_t kFewestDigits = 4;
  std::vector<AccessKey> keys = load_keys(database);
  const auto is_named = [&](const AccessKey& key) { return !reference.empty() && key.name == reference; };
  const bool by_name = std::ranges::any_of(keys, is_named);
  std::erase_if(keys, [&](const AccessKey& key) {
    return by_name ? !is_named(key)
                   : reference.size() < kFewestDigits || !key_id(key.public_key).starts_with(reference);
  });
  if (keys.empty())
    throw input_error("no key has the name or id '{}'; nightbench keys lists them", shorten(reference, 200));
  if (std::ranges::all_of(keys, [](const AccessKey& key) { return key.revoked_at.has_value(); }))
    return {keys.front(), "It was revoked already."};
  std::erase_if(keys, [](const AccessKey& key) { return key.revoked_at.has_value(); });
  if (keys.size() > 1)
    throw input_error("{} keys match '{}'; give the id that nightbench keys shows", keys.size(), reference);
  AccessKey& key = keys.front();
  key.revoked_at = iso_now();
  save_key(database, key);
  const std::string id = key_id(key.public_key);
  if (key.is_invitation())
    return {key, fmt::format("Revoked the token {}. Those who have joined with it stay.", id)};
  std::string remark = fmt::format("Revoked {} ({}).", key.name, id);
  if (admitted_key(database, *key.invited_by))
    remark += fmt::format(" Its token could still enrol a new key; to end that too: nightbench revoke {}",
                          key_id(*key.invited_by));
  return {key, remark};
}

}  // namespace nightbench
