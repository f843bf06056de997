#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/lazy_list.h"

namespace nightbench {

// Byte strings that may be too many for memory. All but the newest quarter of a megabyte go to a file in
// TMPDIR, or else /var/tmp. The file has no name, so not even a crash leaves it behind.
class Spill {
 public:
  // Returns the item's index. Throws if the disk is full.
  size_t add(std::string_view item);
  std::string at(size_t index) const;
  size_t size() const { return starts_.size() - 1; }
  uint64_t bytes() const { return starts_.back(); }

  LazyList<std::string> list() &&;

 private:
  std::vector<uint64_t> starts_ = {0};
  std::string newest_;  // the items that are not in the file
  Descriptor file_;
};

// The size of each of a text's pieces but the last.
inline constexpr size_t kPieceBytes = size_t{256} << 10;

// Reads a file or a pipe to its end, and returns its bytes in pieces. Throws an input error if they are more
// than `limit`: for a regular file, before any is read.
LazyList<std::string> read_in_pieces(const Path& path, size_t limit);
LazyList<std::string> in_pieces(std::string_view text);
// Returns the text that pieces make up.
std::string whole_text(const LazyList<std::string>& pieces);
size_t total_size(const LazyList<std::string>& pieces);
// Visits each line of that text, with its line break if it has one, until `visit` returns false. Returns
// whether it never did.
bool for_each_line(const LazyList<std::string>& pieces, const std::function<bool(std::string_view)>& visit);

}  // namespace nightbench
