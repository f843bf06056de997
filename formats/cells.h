#pragma once

// Numbers in the cells of a table, as tools print them and as spreadsheets save them again.

#include <optional>
#include <string>

#include "formats/pasted.h"

namespace nightbench {

bool is_all_digits(std::string_view text);

// In a count, a point or comma before three digits separates groups. In a real number it starts the decimals.
enum class CellKind { count, real };

// Throws an input error that names the column if the text is not one number.
double cell_number(const std::string& column, const std::string& text, CellKind kind, Notes& notes);

struct MeanAndDeviation {
  std::string mean;
  std::string deviation;  // may be empty
};

// Splits "12.5 ± 0.3", also where an encoding garbled the sign. Nothing for other text, like "12 -> 15".
std::optional<MeanAndDeviation> split_deviation(std::string_view cell);

}  // namespace nightbench
