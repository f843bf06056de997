#include "machine/git.h"

#include "machine/processes/process.h"

namespace nightbench {

void Git::run_into(const Path& output, const std::vector<std::string>& arguments,
                   const std::string& input) const {
  constexpr Seconds kLongestFetch = 3600;
  const ScratchFolder scratch;
  // A hook that started nightbench has set these, for its own repository.
  std::vector<std::string> words = {"env"};
  for (const char* name :
       {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"})
    words.insert(words.end(), {"-u", name});
  words.insert(words.end(),
               {"git", "--no-optional-locks", "--literal-pathspecs", "-c", "protocol.ext.allow=never"});
  words.insert(words.end(), arguments.begin(), arguments.end());
  const ProcessRequest request{with_output_to(output, words),
                               folder_,
                               scratch.path() / "input",
                               {{"GIT_TERMINAL_PROMPT", "0"}, {"LC_ALL", "C"}},
                               kLongestFetch};
  write_file(request.input, input);
  const ProcessOutcome outcome = run_process(request, cancel_);
  const SupervisorReport& report = outcome.report;
  if (report.ending == SupervisorReport::Ending::not_started)
    throw input_error("cannot run git in {}", folder_.native());
  if (report.ending != SupervisorReport::Ending::exited)
    throw environment_error("git {} was stopped", arguments.front());
  if (report.code == 127) throw unsupported_error("git is not installed");
  if (report.code != 0)
    throw input_error("git {}: {}", arguments.front(),
                      shorten(join(split(trim(outcome.log), '\n'), " "), 400));
}

std::string Git::run(const std::vector<std::string>& arguments, const std::string& input) const {
  const ScratchFolder scratch;
  run_into(scratch.path() / "output", arguments, input);
  return std::string(trim(read_file(scratch.path() / "output", size_t{1} << 30)));
}

std::optional<std::string> Git::try_run(const std::vector<std::string>& arguments) const {
  try {
    return run(arguments);
  } catch (const Error& error) {
    if (!error.is_refusal()) throw;
    return std::nullopt;
  }
}

Path top_of_checkout(const Path& folder) {
  std::error_code denied;
  for (Path top = std::filesystem::canonical(folder, denied); !top.empty(); top = top.parent_path()) {
    if (std::filesystem::exists(top / ".git", denied)) return top;
    if (!top.has_relative_path()) break;
  }
  return {};
}

WorkingCopy working_copy_of(const Path& folder, const Wakeup& cancel) {
  constexpr std::string_view kHead = "# branch.oid ";
  WorkingCopy copy{top_of_checkout(folder)};
  if (copy.top.empty()) return copy;
  const auto status = Git(copy.top, cancel)
                          .try_run({"status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind",
                                    "--no-renames", "-uno"});
  for (const std::string& line : split(status.value_or(""), '\0')) {
    if (line.starts_with(kHead) && !line.ends_with(')')) copy.commit = line.substr(kHead.size());
    if (line.empty() || line.starts_with('#')) continue;
    const std::vector<std::string> fields = split(line, ' ');
    copy.edited.insert(copy.top /
                       join({fields.begin() + (line.starts_with('u') ? 10 : 8), fields.end()}, " "));
  }
  return copy;
}

Code working_commit(const Path& folder, const std::vector<std::string>& files, const Wakeup& cancel) {
  const WorkingCopy copy = working_copy_of(folder, cancel);
  if (!copy.commit) return {};
  const Git git(folder, cancel);
  Code code{.commit = copy.commit};
  bool dirty = !copy.edited.empty();
  if (!dirty && !files.empty()) {
    std::vector<std::string> arguments = {"ls-files", "--others", "--exclude-standard", "--"};
    arguments.insert(arguments.end(), files.begin(), files.end());
    dirty = git.try_run(arguments) != "";  // it fails for a file outside the checkout
  }
  code.dirty = dirty;
  return code;
}

}  // namespace nightbench
