#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/value.h"

namespace nightbench {

// What must be true of a row for an expression to hold, in terms that an index can look up. It may let rows
// through for which the expression does not hold, but never stops one for which it does.
struct Bounds {
  enum class Kind {
    all_of,    // of `parts`; with none, it lets every row through
    one_of,    // with none, no row
    between,   // the field is from `low` to `high`, either of which may be open
    contains,  // the field's spelling has the text `low` in it
    differs,   // the field is missing, or is not the text `low`
  };

  Kind kind = Kind::all_of;
  std::vector<Bounds> parts{};
  std::string field{};
  // Ordered as SQLite does: true and false are 1 and 0, numbers come before text, and text goes by its bytes.
  std::optional<Value> low{}, high{};

  bool lets_all_through() const { return kind == Kind::all_of && parts.empty(); }
  // These two leave out what changes nothing.
  static Bounds all_of(std::vector<Bounds> parts);
  static Bounds one_of(std::vector<Bounds> parts);
};

}  // namespace nightbench
