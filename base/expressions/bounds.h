#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/value.h"

namespace nightbench {

// A coarse form of a filter expression, in terms that an index can look up. It may accept rows that the
// expression rejects, but never rejects a row that the expression accepts.
struct Bounds {
  enum class Kind {
    all_of,    // every one of `parts` holds; with no parts, every row passes
    one_of,    // at least one of `parts` holds; with no parts, no row passes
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
  // These two combine bounds, and drop the parts that make no difference.
  static Bounds all_of(std::vector<Bounds> parts);
  static Bounds one_of(std::vector<Bounds> parts);
};

}  // namespace nightbench
