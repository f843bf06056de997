#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/json.h"
#include "tests/support/expect.h"

namespace nightbench {

struct Ended {
  int code = 0;  // 128 + the signal, if one killed it
  std::string out;
  std::string err;
};

// A running `nightbench`, in a process group of its own as under a shell. It is killed when this goes.
class Program {
 public:
  // `environment` has NAME=VALUE entries to add. The file "stdin" of the folder, if any, is its standard
  // input.
  Program(const Path& folder, std::vector<std::string> arguments,
          const std::vector<std::string>& environment = {});
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  // To the whole group, as a terminal does.
  void signal(int number) const;
  pid_t pid() const { return pid_; }
  std::string err() const;
  // Waits until it has.
  bool says(const std::string& text) const {
    return eventually([&] { return err().find(text) != std::string::npos; });
  }
  Ended wait();

 private:
  ScratchFolder output_;
  pid_t pid_;
};

// A folder to work in, with its own database.
class EndToEnd : public testing::Test {
 protected:
  Path path(const std::string& name) const { return folder_.path() / name; }
  void write(const std::string& name, const std::string& text) const;
  // Empty if it is missing.
  std::string read(const std::string& name) const { return try_read_file(path(name)).value_or(""); }
  std::unique_ptr<Program> start(std::vector<std::string> arguments,
                                 const std::vector<std::string>& environment = {}) const;
  Ended nightbench(const std::vector<std::string>& arguments) const { return start(arguments)->wait(); }
  // Writes s.yaml and runs it.
  Ended run(const std::string& sweep, const std::vector<std::string>& more = {}) const;
  Json json(std::vector<std::string> arguments) const;
  // Each row as its values joined by "|".
  std::vector<std::string> rows(const std::string& sql) const;

 private:
  ScratchFolder folder_;
};

bool process_exists(const std::string& pid);

}  // namespace nightbench
