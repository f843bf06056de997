#pragma once

#include <string>

#include "base/files.h"
#include "cli/arguments.h"

namespace nightbench {

// Where -o points, or standard output. The file is opened at the first piece, so that a command that is
// refused leaves it as it was.
class OutputFile {
 public:
  // Throws an input error if the file has anything but an earlier output of the same kind, unless there is
  // --force.
  OutputFile(const std::string& command, const Arguments& arguments);

  void write(std::string_view piece);
  // Call it after the last piece.
  void finish();

 private:
  bool holds_same_kind() const;
  Path receipt() const;

  std::string name_;
  std::string kind_;  // the command, or the format of an export
  Descriptor file_;
};

}  // namespace nightbench
