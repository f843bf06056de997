#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/value.h"

namespace nightbench {

// Recognising passwords, keys and tokens, so that they reach a job and nothing else. See docs/security.md.

inline constexpr std::string_view kMask = "***";

// "HF_TOKEN", "env.DB_PASSWORD" or "--api-key"; not "max_tokens", "eos_token" or "--tokenizer".
bool is_secret_name(std::string_view name);
// Whether `value`, given under this name or after this flag, is a secret. A switch, a small number and a
// reference such as $KEY or {key} are not.
bool is_secret_under(std::string_view name, std::string_view value);

bool is_variable_name(std::string_view name);

struct SecretSpan {
  size_t start = 0;
  size_t size = 0;
};
// Finds secrets, in order and without overlaps: a value after a secret's name, a URL's password, a key with a
// known prefix, and any long value from a secret environment variable or from remember_secret().
std::vector<SecretSpan> find_secrets(std::string_view text);
std::string without_secrets(std::string_view text);
// Masks a job's log. It also masks shorter values, and drops the half words where a long log was cut.
std::string log_without_secrets(std::string_view log);
// Has this process mask `value` from now on, unless it is under 6 characters. Thread-safe.
void remember_secret(const std::string& value);

// The real values behind a sweep's masks. secret_key() makes each key, from the parameter, the argument
// before the value, and the masked text.
using Secrets = std::map<std::string, std::string>;
std::string secret_key(std::string_view parameter, std::string_view before, std::string_view masked);
// Names a key of Secrets for the user: "env.HF_TOKEN" or "--api-key".
std::string secret_label(const std::string& key);

// Calls remember_secret() for each secret in one entry of Secrets, whose value may be a whole shell line.
void remember_secrets_in(const std::string& key, const std::string& value);

// Takes a command's arguments in order. For each, next() returns the earlier argument, such as --api-key,
// that it may be the value of.
class ArgumentOwners {
 public:
  std::string next(const std::string& argument);

 private:
  std::string previous_;
  std::string owner_;
};

// One scalar of a parameter, or an argument of its list, with its secrets masked.
std::string masked_scalar(std::string_view parameter, std::string_view before, const std::string& text);
// `found` is called with each scalar that is a secret as a whole.
Params with_secrets_masked(Params params, void (*found)(const std::string&) = nullptr);
// Puts the real values back. Throws an input error if a needed one is empty, as in a sweep from the database.
Params with_secrets_revealed(Params params, const Secrets& secrets);

}  // namespace nightbench
