#pragma once

#include <string>

#include "base/files.h"
#include "cli/arguments.h"

namespace nightbench {

// The file that -o names, or standard output. The file is opened at the first write(), so that a command that
// is refused leaves it untouched.
class OutputFile {
 public:
  // Without --force, throws an input error if the file holds anything but an earlier output of the same kind.
  OutputFile(const std::string& command, const Arguments& arguments);

  void write(std::string_view piece);
  // Call it after the last piece.
  void finish();

 private:
  bool holds_same_kind() const;
  Path receipt() const;  // a file in the cache whose existence shows that nightbench wrote this output

  std::string name_;
  std::string kind_;  // the command, or the format of an export
  Descriptor file_;
};

}  // namespace nightbench
