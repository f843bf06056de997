#pragma once

// YAML as a checked tree. yaml-cpp only tokenizes: left to itself it keeps duplicate keys, ignores `<<` and
// second documents, reads scalars by YAML 1.1, and lets an unclosed quote swallow the rest of the file.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace nightbench {

inline constexpr size_t kMaxSweepBytes = size_t{1} << 20;
inline constexpr size_t kMaxYamlNodes = 200'000;  // with aliases expanded; long text counts as several
inline constexpr size_t kMaxYamlDepth = 32;

struct YamlNode;
// Nodes never change, so an alias shares its anchor's node.
using Yaml = std::shared_ptr<const YamlNode>;

struct YamlEntry {
  std::string key;
  Place place;  // of the key
  Yaml value;
};

struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Place place;
  std::string text;     // of a scalar, with no type given to it
  bool quoted = false;  // or otherwise marked as text
  bool anchored = false;
  std::vector<Yaml> items;
  std::vector<YamlEntry> entries;  // in order, with `<<` merged in

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }
  const YamlEntry* find(std::string_view key) const;
};

// `text` is UTF-8 with LF line ends. Throws an input error with the file, line and column.
Yaml parse_yaml(const std::string& text, const std::string& file);

}  // namespace nightbench
