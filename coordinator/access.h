#pragma once

// Access control: which keys may connect, and which messages each may send.

#include "protocol/keys.h"
#include "protocol/messages.h"
#include "storage/access_keys.h"

namespace nightbench {

// Returns nothing for a key that is unknown, expired, used up or revoked.
std::optional<AccessKey> admitted_key(Sqlite& database, const std::string& public_key);

// Throws an input error unless the key may send this message. Local peers have no key, and are not checked.
void check_permission(const AccessKey& key, const Message& message);

Invitation make_invitation(Sqlite& database, const Remote& coordinator, const message::Invite& request);
void enrol(Sqlite& database, const std::string& invitation_key, const message::Enrol& request);

struct Revocation {
  AccessKey key;
  std::string remark;  // for the user
};
Revocation revoke_key(Sqlite& database, const std::string& reference);

}  // namespace nightbench
