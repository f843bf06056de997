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
// Whether the value that is given under this name, or after this flag, is one. A switch, a small number and
// a reference such as $KEY or {key} are not.
bool is_secret_under(std::string_view name, std::string_view value);

bool is_variable_name(std::string_view name);

struct SecretSpan {
  size_t start = 0;
  size_t size = 0;
};
// In rising order, and apart: a value after a secret's name, a URL's password, a key with a known prefix, and
// any long value that this process has inherited under a secret's name or has been told to remember.
std::vector<SecretSpan> find_secrets(std::string_view text);
std::string without_secrets(std::string_view text);
// For what a job has printed. It also masks the shorter values, and what the cut in a long log has halved.
std::string log_without_secrets(std::string_view log);
// One of under 6 characters is not. Thread-safe.
void remember_secret(const std::string& value);

// What a sweep had in place of its masks. A key is the parameter, the argument before, and the masked text.
using Secrets = std::map<std::string, std::string>;
std::string secret_key(std::string_view parameter, std::string_view before, std::string_view masked);
// "env.HF_TOKEN" or "--api-key".
std::string secret_label(const std::string& key);

// Those in one entry, which may be a whole shell line.
void remember_secrets_in(const std::string& key, const std::string& value);

// Tells of each argument in turn which earlier one it may be the value of.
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
// Throws an input error if a value that is needed is empty, as it is once a sweep has been stored.
Params with_secrets_revealed(Params params, const Secrets& secrets);

}  // namespace nightbench
