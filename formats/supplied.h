#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/measurement.h"

namespace nightbench {

// The values of `nightbench import --set`, which fill in what an imported file does not say.
class Supplied {
 public:
  // Throws an input error for a KEY=VALUE that makes no sense.
  explicit Supplied(const std::vector<std::string>& sets);

  bool has(const std::string& key) const { return values_.contains(key); }
  const std::optional<std::string>& name() const { return name_; }
  // Adds the values and parses the measurement's time. Throws an input error if the file contradicts a value.
  void apply(Measurement& measurement, Notes& notes) const;

 private:
  std::map<std::string, std::string> values_;
  std::optional<std::string> name_;
};

}  // namespace nightbench
