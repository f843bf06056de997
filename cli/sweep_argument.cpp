#include "cli/sweep_argument.h"

#include <fcntl.h>

#include "cli/terminal.h"
#include "sweeps/typed_sweep.h"

namespace nightbench {
namespace {

// The same line again finds its own file, and resumes.
void save_sweep(const Path& file, const std::string& text, bool has_secret) {
  if (try_read_file(file) == text) return;
  if (std::filesystem::exists(file))
    throw input_error("{} exists already, and is left as it is; name another file", file.native());
  write_all(open_file(file, O_WRONLY | O_CREAT | O_EXCL, has_secret ? 0600 : 0666), text, file);
  tell(fmt::format("Wrote {}{}.", file.native(), has_secret ? ", which holds a secret" : ""));
}

}  // namespace

SweepRequest read_sweep_argument(const Arguments& arguments,
                                 const std::function<void(const Submission&)>& if_large) {
  std::vector<std::string> words = arguments.all(kSweepWordsOption.name);
  std::vector<std::string> sets = arguments.all("--set");
  if (!starts_typed_sweep(words.front())) {
    if (arguments.has("--save"))
      throw input_error("--save is for a sweep that is typed, and this one is a file already");
    for (const std::string& word : std::span(words).subspan(1)) sets.push_back(with_commas_as_list(word));
    return read_sweep({words.front(), sets}, tell, if_large);
  }
  words.insert(words.end(), sets.begin(), sets.end());
  const SweepSource typed{kTypedSweep, {}, typed_sweep_text(words, ".")};
  if (!arguments.has("--save")) return read_sweep(typed, tell, if_large);
  const auto silent = [](const std::string&) {};
  const SweepRequest checked = read_sweep(typed, silent);
  check_models(checked, silent);
  const Path file = arguments.required("--save");
  const Path folder = std::filesystem::absolute(file).parent_path();
  if (!std::filesystem::is_directory(folder))
    throw input_error("--save: there is no folder {}", folder.native());
  save_sweep(file, typed_sweep_text(words, folder), !checked.submission.secrets.empty());
  return read_sweep({file}, tell, if_large);
}

}  // namespace nightbench
