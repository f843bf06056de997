#pragma once

#include <string>
#include <string_view>

#include "base/fields.h"
#include "base/files.h"

namespace nightbench {

// A CURVE key pair, each half as ZeroMQ's 40 characters of Z85.
struct KeyPair {
  std::string public_key;
  std::string secret_key;

  static KeyPair generate();
  static KeyPair from_secret(const std::string& secret_key);
  // Makes the file, readable by its owner alone, if it is missing.
  static KeyPair load_or_create(const Path& file);
};

bool is_curve_key(std::string_view key);
// 32 raw bytes as Z85.
std::string curve_key_from_bytes(std::string_view bytes);

// A coordinator as the network knows it.
struct Remote {
  std::string address;  // HOST:PORT
  std::string public_key;
  NIGHTBENCH_FIELDS(address, public_key)
};

// What `nightbench invite` prints. Its secret is a key that the coordinator admits only for enrolling. The
// coordinator keeps just the public half, so a copy of the database lets nobody in.
struct Invitation {
  Remote coordinator;
  KeyPair keys;

  // "nb1-", then hex digits with a checksum: nothing that a shell or a chat program would mangle.
  std::string token() const;
  // Throws an input error that does not repeat the token.
  static Invitation from_token(std::string_view token);
};

// Throws an input error unless it is HOST:PORT, where an IPv6 host is in brackets.
void check_address(std::string_view address);

}  // namespace nightbench
