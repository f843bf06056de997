#include "protocol/keys.h"

#include <zmq.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdint>

#include "base/digest.h"
#include "base/error.h"
#include "base/text.h"
#include "base/value.h"

namespace nightbench {
namespace {

constexpr size_t kKeyBytes = 32;
constexpr size_t kKeyCharacters = 40;
constexpr std::string_view kTokenPrefix = "nb1-";
constexpr size_t kChecksumDigits = 8;

// Empty when it is no key.
std::string curve_key_bytes(std::string_view key) {
  const auto printable_ascii = [](char c) { return c > ' ' && c < 0x7F; };
  std::string bytes(kKeyBytes, '\0');
  const bool valid =
      key.size() == kKeyCharacters && std::ranges::all_of(key, printable_ascii) &&
      zmq_z85_decode(reinterpret_cast<uint8_t*>(bytes.data()), std::string(key).c_str()) != nullptr;
  return valid ? bytes : "";
}

}  // namespace

bool is_curve_key(std::string_view key) { return !curve_key_bytes(key).empty(); }

std::string curve_key_from_bytes(std::string_view bytes) {
  std::array<char, kKeyCharacters + 1> text{};
  if (bytes.size() == kKeyBytes)
    zmq_z85_encode(text.data(), reinterpret_cast<const uint8_t*>(bytes.data()), kKeyBytes);
  return text.data();
}

KeyPair KeyPair::generate() {
  std::array<char, kKeyCharacters + 1> public_key{};
  std::array<char, kKeyCharacters + 1> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) {
    throw environment_error("this ZeroMQ library was built without CURVE encryption");
  }
  return {public_key.data(), secret_key.data()};
}

KeyPair KeyPair::from_secret(const std::string& secret_key) {
  std::array<char, kKeyCharacters + 1> public_key{};
  if (!is_curve_key(secret_key) || zmq_curve_public(public_key.data(), secret_key.c_str()) != 0)
    throw input_error("this is not a CURVE key");
  return {public_key.data(), secret_key};
}

KeyPair KeyPair::load_or_create(const Path& file) {
  if (!std::filesystem::exists(file)) write_file_durably(file, generate().secret_key + "\n", 0600);
  const std::string secret_key(trim(read_file(file, 1024)));
  return with_context(file.native(), [&] { return from_secret(secret_key); });
}

std::string Invitation::token() const {
  const std::string digits = to_hex(curve_key_bytes(coordinator.public_key) +
                                    curve_key_bytes(keys.secret_key) + coordinator.address);
  return std::string(kTokenPrefix) + digits + sha256(digits).substr(0, kChecksumDigits);
}

Invitation Invitation::from_token(std::string_view token) {
  std::string text(token);
  std::erase_if(text,
                [](unsigned char c) { return std::isspace(c) != 0; });  // a terminal may have wrapped it
  if (!text.starts_with(kTokenPrefix))
    throw input_error("a token starts with {}; get one from nightbench invite", kTokenPrefix);
  text.erase(0, kTokenPrefix.size());
  const std::string digits = text.substr(0, text.size() - std::min(text.size(), kChecksumDigits));
  if (digits.size() <= 4 * kKeyBytes || !is_hex(digits, digits.size() / 2 * 2) ||
      text != digits + sha256(digits).substr(0, kChecksumDigits)) {
    throw input_error("the token is cut short or mistyped");
  }
  std::string bytes;
  for (size_t at = 0; at < digits.size(); at += 2)
    bytes += static_cast<char>(std::stoi(digits.substr(at, 2), nullptr, 16));
  Invitation invitation{{bytes.substr(2 * kKeyBytes), curve_key_from_bytes(bytes.substr(0, kKeyBytes))},
                        KeyPair::from_secret(curve_key_from_bytes(bytes.substr(kKeyBytes, kKeyBytes)))};
  check_address(invitation.coordinator.address);
  return invitation;
}

void check_address(std::string_view address) {
  const size_t colon = address.rfind(':');
  const std::string_view host = address.substr(0, colon);
  const std::string_view digits = colon == std::string_view::npos ? "" : address.substr(colon + 1);
  const auto port = parse_number(digits);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const bool plain =
      !host.empty() && host.find_first_of(bracketed ? " ;/" : " ;/:[]") == std::string_view::npos;
  if (!plain || !port || digits.find_first_not_of("0123456789") != std::string_view::npos ||
      port->number() > 65535) {
    throw input_error("expected an address of the form HOST:PORT, not '{}'", shorten(address, 80));
  }
}

}  // namespace nightbench
