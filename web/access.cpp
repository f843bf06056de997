#include "web/access.h"

#include <arpa/inet.h>

#include <algorithm>

#include "base/digest.h"
#include "base/urls/percent_coding.h"

namespace nightbench {
namespace {

Reply refusal(int status, const std::string& reason) {
  return {status, "text/plain; charset=utf-8", reason + "\n"};
}

std::string without_port(const std::string& host) {
  const size_t colon = host.rfind(':');
  const bool has_port =
      colon != std::string::npos && host.find_first_not_of("0123456789", colon + 1) == std::string::npos;
  const std::string name = has_port ? host.substr(0, colon) : host;
  return name.starts_with('[') && name.ends_with(']') ? name.substr(1, name.size() - 2) : name;
}

// By their hashes, so that the time it takes says nothing of the secret.
bool is_same_secret(std::string_view given, std::string_view secret) {
  return sha256(given) == sha256(secret);
}

}  // namespace

bool is_loopback_name(const std::string& host) {
  in_addr address{};
  if (::inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == 127;
  return lowercase(host) == "localhost" || host == "::1";
}

std::string read_dashboard_token(const Path& file) {
  constexpr size_t kShortestToken = 16;
  std::string token(trim(decode_text(read_file(file, 1024), file.native())));
  if (token.size() < kShortestToken || percent_encoded(token) != token)
    throw input_error(
        "{} must hold a token of at least {} letters, digits or -._~; openssl rand -hex 24 makes one",
        file.native(), kShortestToken);
  return token;
}

std::optional<Reply> refuse_access(const AccessRequest& access, const std::optional<std::string>& token) {
  if (!token) {
    if (is_loopback_name(without_port(access.host))) return std::nullopt;
    return refusal(403,
                   "The Host header must be localhost or a loopback address. For any other, start serve "
                   "without --no-token.");
  }
  // A cookie goes to every port of a host, so each token has its own.
  const std::string cookie =
      fmt::format("nightbench-{}={}", short_hash("name " + *token), sha256("cookie " + *token));
  if (is_same_secret(access.address.get("token").value_or(""), *token)) {
    Reply reply = refusal(303, "The token is accepted.");
    reply.headers = {{"Location", access.address.with("token", "").text()},
                     {"Set-Cookie", cookie + "; Path=/; Max-Age=2592000; HttpOnly; SameSite=Lax"}};
    return reply;
  }
  constexpr std::string_view kScheme = "bearer ";
  if (lowercase(access.authorization).starts_with(kScheme) &&
      is_same_secret(trim(access.authorization.substr(kScheme.size())), *token))
    return std::nullopt;
  if (std::ranges::any_of(split(access.cookie, ';'),
                          [&](const std::string& one) { return is_same_secret(trim(one), cookie); }))
    return std::nullopt;
  Reply reply = refusal(401,
                        "This dashboard needs its token. Add ?token=TOKEN to the address once, or send "
                        "Authorization: Bearer TOKEN.");
  reply.headers = {{"WWW-Authenticate", "Bearer"}};
  return reply;
}

}  // namespace nightbench
