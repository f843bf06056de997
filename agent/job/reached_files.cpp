#include "agent/job/reached_files.h"

#include <unistd.h>
#include <mutex>

#include "base/folders.h"
#include "base/names.h"
#include "base/text.h"
#include "checkpoints/hashing.h"
#include "core/secrets.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

constexpr size_t kMostReached = 2000;
constexpr size_t kLargestScript = size_t{1} << 20;
constexpr auto kLaunchers = spellings("sh", "bash", "dash", "zsh", "ksh", "env", "exec", "time", "timeout",
                                      "nice", "nohup", "taskset", "numactl", "chrt", "stdbuf", "sudo",
                                      "flock", "make", "then", "do", "else", "if", "!");

bool is_launcher(const std::string& word) {
  return std::ranges::count(kLaunchers, Path(word).filename().native()) > 0;
}

bool is_in_system_folder(const Path& file) {
  return std::ranges::any_of(spellings("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/lib", "/lib64", "/usr/lib",
                                       "/usr/lib64", "/proc", "/sys", "/etc", "/private/etc", "/System"),
                             [&](std::string_view folder) { return is_within(file, folder); });
}

// Under `run`, this process holds SQLite's locks on such a file, and closing it once would drop them all.
bool is_of_open_database(std::string file) {
  if (file.ends_with("-wal") || file.ends_with("-shm")) file.resize(file.size() - 4);
  return ::access((file + "-shm").c_str(), F_OK) == 0 && ::access((file + "-state").c_str(), F_OK) == 0;
}

// Empty unless it is a plain file that can be read.
Path real_file(const Path& path) {
  std::error_code none;
  if (!std::filesystem::is_regular_file(path, none) || ::access(path.c_str(), R_OK) != 0 ||
      names_a_descriptor(path))
    return {};
  const Path file = std::filesystem::canonical(path, none);
  return is_of_open_database(file) ? Path() : file;
}

std::vector<std::string> words_between(std::string_view text, std::string_view separators) {
  std::vector<std::string> words;
  for (size_t at = 0; (at = text.find_first_not_of(separators, at)) != std::string_view::npos;
       at += words.back().size())
    words.emplace_back(text.substr(at, text.find_first_of(separators, at) - at));
  return words;
}

// Asking the loader takes longer than a short job, so each answer is kept.
std::vector<Path> shared_libraries(const Path& program, const Launch& launch, const Wakeup& cancel) {
  static std::mutex mutex;
  static std::map<std::string, std::vector<Path>> known;
  const auto own_path = launch.environment.find("LD_LIBRARY_PATH");
  const std::string key = file_stamp(program) + launch.folder.native() +
                          (own_path == launch.environment.end() ? "" : own_path->second);
  if (const std::scoped_lock lock(mutex); known.contains(key)) return known.at(key);
  const ProcessOutcome listed =
      run_process({{"ldd", program}, launch.folder, "/dev/null", launch.environment, 60}, cancel);
  std::vector<Path> libraries;
  for (const std::string& line : split(listed.output, '\n')) {
    const size_t arrow = line.find(" => ");
    if (arrow != std::string::npos)
      libraries.push_back(launch.folder / line.substr(arrow + 4, line.rfind(" (") - arrow - 4));
  }
  const std::scoped_lock lock(mutex);
  return cancel.raised() ? libraries : known[key] = libraries;
}

class FileFinder {
 public:
  FileFinder(const Launch& launch, const Wakeup& cancel)
      : launch_(launch),
        cancel_(cancel),
        folders_{launch.folder},
        script_folders_{launch.folder, launch.root} {}

  ReachedFiles find() && {
    const std::vector<std::string>& words = launch_.arguments;
    if (launch_.entry) import_module(split(*launch_.entry, ':').front(), launch_.folder);
    if (!words.empty() && !is_launcher(words[0]))
      add(words[0].find('/') == std::string::npos ? on_path(words[0]) : launch_.folder / words[0], true);
    read_command(words, launch_.folder);
    for (size_t index = 1; index < words.size(); ++index) {
      note_words(words[index]);
      const Path file =
          real_file(launch_.folder /
                    words[index].substr(words[index].starts_with('-') ? words[index].find('=') + 1 : 0));
      if (!file.empty() && !is_the_systems(file)) found_.data.insert(file);
      if (words[index - 1].starts_with('-') && words[index - 1].ends_with('c'))
        read_script(words[index], launch_.folder);
    }
    // Each script that is found this way has more words.
    for (size_t known = 0; std::exchange(known, found_.words.size()) != found_.words.size();) {
      std::set<Path> visited;
      for (const Path& folder : std::set(script_folders_)) add_by_name(folder, visited);
    }
    std::erase_if(found_.data, [&](const Path& file) { return found_.programs.contains(file); });
    return std::move(found_);
  }

 private:
  // The user's own code may be in such a folder too, as a nightly sweep is in /etc/nightbench.
  bool is_the_systems(const Path& file) const {
    return is_in_system_folder(file) && !(is_within(file, launch_.root) && is_in_system_folder(launch_.root));
  }

  std::string variable(const char* name) const {
    return lookup(launch_.environment, name).value_or(environment_variable(name).value_or(""));
  }

  Path on_path(const std::string& name) {
    const auto [found, is_new] = on_path_.try_emplace(name);
    for (const std::string& folder : is_new ? split(variable("PATH"), ':') : std::vector<std::string>()) {
      // A Path takes longer to put together than the file takes to look for.
      const std::string file =
          (folder.starts_with('/') ? folder : (launch_.folder / folder).native()) + '/' + name;
      if (::access(file.c_str(), X_OK) == 0) return found->second = file;
    }
    return found->second;
  }

  void add(const Path& path, bool even_the_systems = false) {
    if (!tried_.insert(path.native()).second && !even_the_systems) return;
    const Path file = real_file(path);
    if (!file.empty() && path.filename().native().starts_with("python")) note_environment(path);
    if (file.empty() || found_.programs.contains(file) || found_.programs.size() >= kMostReached) return;
    if (is_the_systems(file)) {
      if (even_the_systems) found_.programs.insert(file);
      return;
    }
    const std::string start = read_at(file, 0, 4);
    const bool is_elf = start == "\177ELF";
    const bool is_binary =
        is_elf || start == "\xCF\xFA\xED\xFE" || start == "\xCA\xFE\xBA\xBE" || file.extension() == ".jar";
    if (!is_binary && !start.starts_with("#!") && !is_source_file(file)) return;
    found_.programs.insert(file);
    if (is_elf) {
      for (const Path& library : shared_libraries(file, launch_, cancel_)) {
        if (const Path real = real_file(library); !real.empty() && !is_the_systems(real))
          found_.programs.insert(real);
      }
    } else if (!is_binary && is_within(file, launch_.root) && installed_name(file).empty()) {
      read_script(read_at(file, 0, std::min<size_t>(kLargestScript, std::filesystem::file_size(file))),
                  file.parent_path(), file.extension() == ".py");
    }
  }

  void note_words(std::string_view text) {
    constexpr std::string_view kSeparators = " \t\r\n\"'`/\\,;:=()[]{}<>|&$*?!+#@%";
    for (std::string& word : words_between(text, kSeparators)) {
      word.erase(0, word.find_first_not_of('-'));  // as in ${BUILD:-build}
      if (!found_.words.insert(word).second || !is_variable_name(word) || word == "PATH") continue;
      for (const std::string& part : words_between(variable(word.c_str()), "/")) found_.words.insert(part);
    }
  }

  // A script may put a path together in any way, so whatever has a name for each part of its path counts.
  void add_by_name(const Path& folder, std::set<Path>& visited) {
    std::error_code none;
    if (!is_within(std::filesystem::canonical(folder, none), launch_.root) ||
        !visited.insert(std::filesystem::canonical(folder, none)).second)
      return;
    for (std::filesystem::directory_iterator item(folder, none), end; item != end; item.increment(none)) {
      const Path& path = item->path();
      if (!found_.words.contains(path.filename()) || path.filename() == ".git") continue;
      if (std::error_code denied; item->is_directory(denied)) {
        add_by_name(path, visited);
      } else if (const Path file = real_file(path);
                 !file.empty() && !is_the_systems(file) && found_.data.size() < kMostReached) {
        add(file);
        found_.data.insert(file);
      }
    }
  }

  // "$DIR/bench" and "$(dirname $0)/bench" may well be beside the script.
  void add_named(std::string word, const Path& beside) {
    if (word.starts_with('/')) add(word);
    if (word.starts_with('$') || word.starts_with('/')) word.erase(0, word.find('/') + 1);
    if (word.empty() || word.starts_with('/')) return;
    add(beside / word);
    for (const Path& folder : std::set(folders_)) add(folder / word);
  }

  void read_command(const std::vector<std::string>& words, const Path& beside) {
    bool is_program = true;
    for (size_t index = 0; index < words.size(); ++index) {
      const std::string& word = words[index];
      const std::string before = index > 0 ? words[index - 1] : "";
      if (before == "cd" && folders_.size() < 16) folders_.insert(launch_.folder / word);
      if (before == "-m") import_module(word, beside);
      if (word == "make") add_named("Makefile", beside);
      const std::string value = word.substr(word.find('=') + 1);
      if (value.find('/') != std::string::npos || is_source_file(value) || is_launcher(before))
        add_named(value, beside);
      const bool leads_on = is_launcher(word) || value != word || word.starts_with('-') ||
                            word.find_first_of("0123456789") == 0;
      if (is_program && !leads_on && word.find('/') == std::string::npos) add(on_path(word));
      is_program = is_program && leads_on;
    }
  }

  void read_script(const std::string& text, const Path& beside, bool is_python = false) {
    script_folders_.insert(beside);
    read_imports(text, beside);
    for (const std::string& line : split(text, '\n')) {
      if (trim(line).starts_with('#')) continue;
      note_words(line);
      for (const std::string& command : words_between(line, ";|&(`")) {
        std::vector<std::string> words = words_between(command, " \t\r\"'),[]<>");
        if (is_python) words.insert(words.begin(), "/");  // its lines do not start with a program's name
        read_command(words, beside);
      }
    }
  }

  void read_imports(const std::string& text, const Path& beside) {
    std::string from;  // of a list that goes on over several lines
    for (const std::string& line : words_between(text, "\n;")) {
      const std::vector<std::string> words = words_between(line.substr(0, line.find('#')), " \t\r,()");
      const bool starts = words.size() > 2 && words[0] == "from" && words[2] == "import";
      if (starts) import_module(from = words[1], beside);
      if (from.empty() && (words.empty() || words[0] != "import")) continue;
      for (size_t index = starts ? 3 : from.empty() ? 1 : 0; index < words.size(); ++index)
        import_module(from + (from.empty() || from.ends_with('.') ? "" : ".") + words[index], beside);
      if (line.find(')') != std::string::npos || (starts && line.find('(') == std::string::npos))
        from.clear();
    }
  }

  void import_module(const std::string& name, const Path& beside) {
    const size_t dots = std::min(name.find_first_not_of('.'), name.size());
    std::set<Path> starts = {beside};
    for (size_t up = 1; up < dots; ++up) starts = {starts.begin()->parent_path()};
    if (dots == 0) starts.insert({launch_.folder, launch_.root, launch_.root / "src"});
    for (const std::string& folder : words_between(dots == 0 ? variable("PYTHONPATH") : "", ":"))
      starts.insert(launch_.folder / folder);
    if (dots == 0) add_installed(name.substr(0, name.find('.')));
    for (Path place : starts) {
      for (const std::string& part : words_between(name, ".")) {
        add_compiled_module(place, part);
        add(place / (part + ".py"));
        add((place /= part) / "__init__.py");
      }
    }
  }

  // Of the interpreter, by the link that names it.
  void note_environment(const Path& python) {
    for (const Path& version : listing_of(python.parent_path().parent_path() / "lib")) {
      if (version.filename().native().starts_with("python") && !is_the_systems(version))
        site_packages_.insert(version / "site-packages");
    }
    has_python_ = true;
  }

  // Not all that it imports in turn, but enough to tell one release from another.
  void add_installed(const std::string& package) {
    if (!has_python_) note_environment(on_path("python3"));
    for (const Path& folder : site_packages_) {
      for (const std::string& name : {package + ".py", package + "/__init__.py"}) add(folder / name);
      for (const Path& item : listing_of(folder)) {
        const bool describes_it = item.extension() == ".dist-info" &&
                                  lowercase(item.filename().native()).starts_with(lowercase(package) + "-");
        if (const Path file = describes_it ? real_file(item / "METADATA") : Path(); !file.empty())
          found_.programs.insert(file);
      }
    }
  }

  // Such as kernels.cpython-312-x86_64-linux-gnu.so.
  void add_compiled_module(const Path& folder, const std::string& module) {
    for (const Path& file : listing_of(folder)) {
      if (file.extension() == ".so" && file.filename().native().starts_with(module + ".")) add(file);
    }
  }

  const std::vector<Path>& listing_of(const Path& folder) {
    const auto [listed, is_new] = listings_.try_emplace(folder);
    std::error_code none;
    for (std::filesystem::directory_iterator item(is_new ? folder : Path(), none), end; item != end;
         item.increment(none))
      listed->second.push_back(item->path());
    return listed->second;
  }

  const Launch& launch_;
  const Wakeup& cancel_;
  std::set<Path> folders_;  // that a script may be in by then
  std::set<Path> script_folders_;
  std::set<Path> site_packages_;
  bool has_python_ = false;
  std::map<Path, std::vector<Path>> listings_;
  std::map<std::string, Path> on_path_;
  std::set<std::string> tried_;
  ReachedFiles found_;
};

}  // namespace

bool is_source_file(const Path& file) {
  constexpr auto kEndings =
      spellings(".py", ".sh", ".bash", ".js", ".ts", ".jl", ".R", ".lua", ".pl", ".rb", ".c", ".cc", ".cpp",
                ".h", ".hpp", ".cu", ".cuh", ".rs", ".go", ".mk", ".so", ".dylib");
  return std::ranges::count(kEndings, file.extension().native()) > 0 || file.filename() == "Makefile";
}

std::string installed_name(const Path& file) {
  auto part = std::ranges::find(file, "site-packages");
  if (part != file.end()) ++part;
  if (part == file.end()) return "";
  return part->native().substr(0, part->native().find_first_of("-."));
}

bool is_within(const Path& file, const Path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
}

ReachedFiles files_reached(const Launch& launch, const Wakeup& cancel) {
  return FileFinder(launch, cancel).find();
}

}  // namespace nightbench
