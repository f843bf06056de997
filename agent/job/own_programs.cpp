#include "agent/job/own_programs.h"

#include <mutex>

#include "base/digest.h"
#include "base/text.h"
#include "checkpoints/hashing.h"

namespace nightbench {
namespace {

// An installer writes its environment's path into a script's first line.
std::string read_program_hash(const Path& file, bool is_installed, const Path& cache_folder) {
  if (!is_installed || read_at(file, 0, 2) != "#!") return FileHashes(cache_folder).hash(file).sha256;
  const std::string script = try_read_file(file).value_or("");
  return sha256(script.substr(script.find('\n') + 1));
}

// For a very short job, even looking a hash up in the cache's folder takes too long.
std::string program_hash(const Path& file, bool is_installed, const Path& cache_folder) {
  // Some file systems keep time in steps of two seconds, within which a second write would leave no mark.
  constexpr double kClockStep = 2;
  constexpr size_t kMostKept = 1000;
  static std::mutex mutex;
  static std::map<std::tuple<std::string, bool, std::string>, std::string> known;
  const std::tuple key(file.native(), is_installed, file_stamp(file));
  if (const std::scoped_lock lock(mutex); known.contains(key)) return known.at(key);
  const bool settled = wall_now() > changed_at(file) + kClockStep;
  std::string hash = read_program_hash(file, is_installed, cache_folder);
  const std::scoped_lock lock(mutex);
  if (known.size() == kMostKept) known.clear();
  if (settled && file_stamp(file) == std::get<2>(key)) known[key] = hash;
  return hash;
}

bool was_written_since(const Path& file, double time) {
  std::error_code gone;
  return std::filesystem::is_regular_file(file, gone) && changed_at(file) >= time;
}

bool is_named_by(const Launch& launch, const Path& file) {
  return std::ranges::any_of(launch.arguments, [&](const std::string& argument) {
    std::error_code none;
    return std::filesystem::equivalent(launch.folder / argument, file, none);
  });
}

// Takes out what the commit has as it is. Returns whether any of the rest has been edited, or is a program
// that is neither tracked nor ignored.
bool drop_committed(std::set<Path>& files, const std::set<Path>& programs, const WorkingCopy& copy,
                    const Wakeup& cancel) {
  std::vector<std::string> arguments = {
      "ls-files", "-z", "-t", "--cached", "--others", "--modified", "--exclude-standard", "--"};
  const size_t options = arguments.size();
  for (const Path& file : files) {
    if (is_within(file, copy.top)) arguments.push_back(file.lexically_relative(copy.top));
  }
  if (arguments.size() == options) return false;
  bool has_strays = false;
  std::set<Path> tracked;
  std::set<Path> edited = copy.edited;
  for (const std::string& line : split(Git(copy.top, cancel).try_run(arguments).value_or(""), '\0')) {
    if (line.size() < 3) continue;
    const Path file = copy.top / line.substr(2);
    (line[0] == 'H' ? tracked : edited).insert(file);
    has_strays = has_strays || (line[0] == '?' && programs.contains(file) && installed_name(file).empty()) ||
                 line[0] == 'C';
  }
  std::erase_if(files, [&](const Path& file) { return tracked.contains(file) && !edited.contains(file); });
  return has_strays;
}

}  // namespace

OwnPrograms own_programs(const Launch& launch, const std::optional<WorkingCopy>& copy, StartTimes times,
                         const Path& cache_folder, const Wakeup& cancel) {
  ReachedFiles reached = files_reached(launch, cancel);
  std::erase_if(reached.data, [&](const Path& file) {
    return was_written_since(file, times.sweep) || is_within(file, launch.model);
  });
  // A script that the job has just written follows from the code that wrote it.
  std::erase_if(reached.programs, [&](const Path& file) {
    if (!was_written_since(file, std::max(times.job, times.sweep))) return false;
    const bool is_script =
        read_at(file, 0, 2) == "#!" ||
        (is_source_file(file) && file.extension() != ".so" && file.extension() != ".dylib");
    return is_script && (!copy || !copy->edited.contains(file)) && !is_named_by(launch, file);
  });
  std::set<Path>& files = reached.programs;
  const std::set<Path> programs = files;
  files.merge(reached.data);

  OwnPrograms own{.words = std::move(reached.words)};
  if (!copy) {
    std::erase_if(files, [&](const Path& file) { return is_within(file, launch.root); });
  } else if (copy->commit) {
    // A tracked file that each trial writes its figures to is no change to the code.
    own.dirty = std::ranges::any_of(copy->edited, [&](const Path& file) {
      return files.contains(file) || is_source_file(file) || !was_written_since(file, times.sweep);
    });
    own.dirty = drop_committed(files, programs, *copy, cancel) || own.dirty;
  }
  for (const Path& file : files) {
    const bool inside = is_within(file, launch.root);
    const std::string hash = program_hash(file, !inside, cache_folder);
    std::string& entry = own.hashes[repair_utf8(
        !installed_name(file).empty()
            ? "of " + installed_name(file)
            : (inside ? file.lexically_relative(launch.root) : file.filename()).native())];
    entry = entry.empty() ? hash : sha256(entry + hash);
  }
  return own;
}

}  // namespace nightbench
