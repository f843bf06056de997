#pragma once

#include <string_view>

#include "base/files.h"

namespace nightbench {

// A file of a fixed size that holds one text at a time. Writing over blocks that a file has already is
// durable after one flush of the disk, where a new file takes several. A crash during a write may leave any
// mix of the old text and the new, so a text must carry its own checksum.
class Journal : Immovable {
 public:
  static constexpr size_t kSize = size_t{64} << 10;

  // Creates the file, holding no text.
  explicit Journal(Path file);

  // The text must be shorter than kSize, and have no NUL.
  void fill(const std::string& text);
  // Once it returns, the text survives a power cut. Another thread may clear or fill the journal meanwhile.
  void sync() const;
  // Does not sync, so after a power cut the text may be back.
  void clear();
  const Path& file() const { return file_; }

  // Returns the text that a journal holds, given the bytes of its file.
  static std::string_view text_in(std::string_view bytes) { return bytes.substr(0, bytes.find('\0')); }

 private:
  void write_from_start(std::string_view bytes);

  Path file_;
  Descriptor descriptor_;
};

}  // namespace nightbench
