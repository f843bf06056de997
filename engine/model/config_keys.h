#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/json.h"

namespace nightbench {

// One object of a config.json. It remembers which keys were asked for, so that the rest can be refused.
class ConfigKeys {
 public:
  explicit ConfigKeys(const Json& object, std::string prefix = "");

  // Null when the key is missing or null.
  const Json* find(const std::string& key);
  bool has(const std::string& key) const { return object_.contains(key); }

  template <class T>
  std::optional<T> get(const std::string& key) {
    const Json* value = find(key);
    if (value == nullptr) return std::nullopt;
    return with_context(prefix_ + key, [&] { return decoded<T>(*value); });
  }

  bool flag(const std::string& key, bool fallback = false) { return get<bool>(key).value_or(fallback); }
  // 0 for a key that is 0 or null, and otherwise as size().
  size_t size_or_zero(const std::string& key, size_t fallback = 0);
  // The keys of the object under `key`, which are none if it is missing or null.
  ConfigKeys within(const std::string& key);

  // Each throws when the key is out of range, or missing with no fallback.
  size_t size(const std::string& key, std::optional<size_t> fallback = std::nullopt);
  double positive(const std::string& key, std::optional<double> fallback = std::nullopt);

  // Accepts the key only at the one value that the engine implements.
  void require(const std::string& key, const Json& value);
  [[noreturn]] void refuse(const std::string& key) const;
  // Each throws for a key that is switched on and was never asked for: the first only if transformers would
  // act on it, and the second always.
  void refuse_features() const;
  void refuse_the_rest() const;

 private:
  bool is_on_and_unread(const std::string& key) const;

  const Json& object_;
  std::string prefix_;
  std::set<std::string> asked_;
};

}  // namespace nightbench
