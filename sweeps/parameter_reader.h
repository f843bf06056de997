#pragma once

// Turns the parts of a sweep file that hold parameters into typed values and axes.

#include "core/engine.h"
#include "sweeps/definition.h"
#include "sweeps/yaml.h"

namespace nightbench {

// The shape checks that every key shares. Each throws an error that names the key and its place.
const YamlNode& expect_map(const YamlEntry& entry);
const std::string& expect_scalar(const YamlEntry& entry);
// Returns what `parse` makes of the entry's scalar.
template <class Parse>
auto scalar_as(const YamlEntry& entry, Parse parse) {
  const std::string& text = expect_scalar(entry);
  return with_context(entry.value->place.text() + ": " + entry.key, [&] { return parse(text); });
}
// Returns a list's items as entries with the list's key. Any other value counts as a list of one.
std::vector<YamlEntry> items_of(const YamlEntry& entry);
void expect_keys(const YamlNode& map, const std::vector<std::string>& allowed, std::string_view owner);

// Remembers the parameters it has read, since the whole file decides whether a free one is allowed.
class ParameterReader {
 public:
  Value value(const YamlEntry& entry);
  Params values(const YamlEntry& map);
  // A list of values, a range, or a single value.
  Axis axis(const YamlEntry& entry);
  Axis zip_group(const YamlEntry& group);
  // For --set: one value, or an axis if it is a list or a range and the parameter holds no list.
  Axis value_or_axis(const YamlEntry& entry);
  // Returns the values that one key of an `exclude` entry matches. Call it after finish().
  Value::List alternatives(const YamlEntry& entry) const;

  // Refuses free names unless one of the engines takes them. `other_keys` are offered as suggestions too.
  void finish(const std::vector<std::string>& other_keys, SweepDefinition& sweep);
  // Whether the file may measure a program of the user's, which can have any parameters and metrics.
  bool has_own_program() const;
  const Fields& fields() const { return fields_; }

 private:
  Axis range(const YamlEntry& entry);
  void warn_if_respelled(const YamlEntry& entry, const Value& value);
  std::set<std::string> placeholders() const;

  Fields fields_ = parameter_fields();
  std::map<std::string, Place> places_;
  std::set<std::string> command_arguments_;
  std::vector<std::string> warnings_;
  std::set<const EngineDescriptor*> engines_;  // those that the file names, or that its GGUFs choose
};

}  // namespace nightbench
