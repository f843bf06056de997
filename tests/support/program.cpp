#include "tests/support/program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "base/folders.h"
#include "storage/database.h"

namespace nightbench {

Program::Program(const Path& folder, std::vector<std::string> arguments,
                 const std::vector<std::string>& environment) {
  arguments.insert(arguments.begin(), program_folder() / "nightbench");
  arguments.insert(arguments.begin(), environment.begin(), environment.end());
  arguments.insert(arguments.begin(), "/usr/bin/env");
  std::vector<char*> argv(arguments.size() + 1);
  for (size_t i = 0; i < arguments.size(); ++i) argv[i] = arguments[i].data();
  const Descriptor in =
      open_file(std::filesystem::exists(folder / "stdin") ? folder / "stdin" : "/dev/null", O_RDONLY);
  const Descriptor out = open_file(output_.path() / "out", O_WRONLY | O_CREAT);
  const Descriptor err = open_file(output_.path() / "err", O_WRONLY | O_CREAT);
  pid_ = ::fork();
  if (pid_ < 0) throw errno_error("fork", "the test");
  if (pid_ == 0) {
    ::setpgid(0, 0);
    const bool ready = ::dup2(in.get(), 0) == 0 && ::dup2(out.get(), 1) == 1 && ::dup2(err.get(), 2) == 2 &&
                       ::chdir(folder.c_str()) == 0;
    if (ready) ::execv(argv[0], argv.data());
    ::_exit(127);
  }
  ::setpgid(pid_, pid_);
}

Program::~Program() {
  if (pid_ == 0) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
  EXPECT_THAT(err(), Not(HasSubstr("Sanitizer")));
}

void Program::signal(int number) const {
  if (pid_ != 0) ::kill(-pid_, number);
}

std::string Program::err() const { return try_read_file(output_.path() / "err").value_or(""); }

Ended Program::wait() {
  int status = 0;
  if (!eventually([&] { return ::waitpid(pid_, &status, WNOHANG) == pid_; }))
    return {-1, "", "it did not end: " + err()};
  pid_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
          try_read_file(output_.path() / "out").value_or(""), err()};
}

void EndToEnd::write(const std::string& name, const std::string& text) const {
  make_folders(path(name).parent_path());
  write_file(path(name), text);
}

std::unique_ptr<Program> EndToEnd::start(std::vector<std::string> arguments,
                                         const std::vector<std::string>& environment) const {
  if (std::ranges::count(arguments, "--db") == 0) arguments.insert(arguments.end(), {"--db", "r.db"});
  return std::make_unique<Program>(folder_.path(), std::move(arguments), environment);
}

Ended EndToEnd::run(const std::string& sweep, const std::vector<std::string>& more) const {
  write("s.yaml", sweep);
  std::vector<std::string> arguments = {"run", "s.yaml"};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return nightbench(arguments);
}

Json EndToEnd::json(std::vector<std::string> arguments) const {
  arguments.insert(arguments.end(), {"--format", "json"});
  const Ended ended = nightbench(arguments);
  EXPECT_EQ(ended.code, 0) << ended.err;
  return parse_json(ended.out);
}

std::vector<std::string> EndToEnd::rows(const std::string& sql) const {
  Sqlite database = open_reader(DatabasePath(path("r.db")));
  std::vector<std::string> lines;
  for (Query query = database.user_query(sql); query.next();) {
    std::vector<std::string> cells;
    for (int column = 0; column < query.columns(); ++column)
      cells.push_back(query.value(column).value_or("NULL").spelled());
    lines.push_back(join(cells, "|"));
  }
  return lines;
}

bool process_exists(const std::string& pid) { return ::kill(std::stoi(pid), 0) == 0; }

}  // namespace nightbench
