#include <fcntl.h>

#include "base/folders.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "sweeps/starter.h"

namespace nightbench {
namespace {

std::string example_sweep(const std::string& name) {
  const Path folder = program_folder() / "examples";
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) names.insert(entry.path().stem());
  if (!names.contains(name))
    throw input_error("there is no example '{}'{}", shorten(name, 80),
                      suggestion_or_list(name, {names.begin(), names.end()}));
  return read_file(folder / (name + ".yaml"), size_t{1} << 20);
}

}  // namespace

Command init_command() {
  return {"init",
          "Write a commented sweep file to start from",
          {{"FILE", "", "Where to write it (default: sweep.yaml); - prints it"},
           {"--example", "NAME", "One of the example sweeps in its place, such as quickstart"},
           {"--serving", "", "A sweep that puts an inference server under load"}},
          [](const Arguments& arguments) {
            const std::string file = arguments.text("FILE").value_or("sweep.yaml");
            const std::string sweep =
                arguments.has("--serving") && !arguments.has("--example")
                    ? example_sweep("serving")
                    : arguments.parsed("--example", example_sweep).value_or(std::string(kStarterSweep));
            if (file == "-") {
              print(sweep);
              return Exit::fine;
            }
            if (std::filesystem::exists(file))
              throw input_error("{} exists already, and is left as it is; name another file", file);
            write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL), sweep, file);
            tell(fmt::format("Wrote {}. Try: nightbench run {}", file, shell_quoted(file)));
            return Exit::fine;
          }};
}

}  // namespace nightbench
