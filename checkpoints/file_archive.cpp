#include "checkpoints/file_archive.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/json.h"

namespace nightbench {
namespace {

constexpr size_t kLongestListing = size_t{16} << 20;

struct ArchivedFile {
  std::string path;
  int64_t size = 0;
  bool executable = false;
  NIGHTBENCH_FIELDS(path, size, executable)
};

void check_stays_inside(const Path& path) {
  const auto escapes = [](const Path& part) { return part == ".." || lowercase(part.native()) == ".git"; };
  if (path.empty() || path.is_absolute() || std::ranges::any_of(path, escapes) ||
      find_invalid_utf8(path.native()))
    throw input_error("'{}' cannot be shipped: name a file in or below the sweep file's folder",
                      shorten(path.native(), 200));
}

void copy_bytes(const Descriptor& from, const Descriptor& to, int64_t size, const Path& name) {
  std::string buffer(size_t{1} << 17, '\0');
  while (size > 0) {
    const size_t got =
        read_some(from, buffer.data(), std::min(buffer.size(), static_cast<size_t>(size)), name);
    if (got == 0) throw input_error("{} was cut short", name.native());
    write_all(to, {buffer.data(), got}, name);
    size -= static_cast<int64_t>(got);
  }
}

}  // namespace

std::vector<std::string> list_shipped_files(const Path& root, const std::vector<std::string>& entries) {
  std::set<std::string> files;
  uintmax_t bytes = 0;
  const auto add = [&](const Path& file) {
    if (!std::filesystem::is_regular_file(file))
      throw input_error("{} is missing, or is no plain file", file.native());
    const Path name = file.lexically_relative(root).lexically_normal();
    check_stays_inside(name);
    if (files.insert(name).second) bytes += std::filesystem::file_size(file);
    if (files.size() > kMostShippedFiles || std::cmp_greater(bytes, kMostShippedBytes))
      throw input_error("a sweep ships up to {} files and 4 GiB; weights go in model", kMostShippedFiles);
  };
  for (const std::string& entry : entries) {
    check_stays_inside(entry);
    if (!std::filesystem::is_directory(root / entry)) {
      add(root / entry);
      continue;
    }
    for (std::filesystem::recursive_directory_iterator item(root / entry), end; item != end; ++item) {
      if (item->path().filename() == ".git" || item->path().filename() == "__pycache__") {
        item.disable_recursion_pending();
      } else if (!item->is_directory() || item->is_symlink()) {
        add(item->path());
      }
    }
  }
  return {files.begin(), files.end()};
}

void write_file_archive(const Path& root, const std::vector<std::string>& files, const Path& archive) {
  std::vector<ArchivedFile> entries;
  for (const std::string& name : files)
    entries.push_back({name, static_cast<int64_t>(std::filesystem::file_size(root / name)),
                       ::access((root / name).c_str(), X_OK) == 0});
  const Descriptor out = open_file(archive, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(out, to_json_text(entries) + "\n", archive);
  for (const ArchivedFile& entry : entries)
    copy_bytes(open_file(root / entry.path, O_RDONLY), out, entry.size, root / entry.path);
  sync_file(out, archive);
}

void unpack_file_archive(const Path& archive, const Path& folder, const Path& within) {
  const std::string start =
      read_at(archive, 0, std::min<size_t>(kLongestListing, std::filesystem::file_size(archive)));
  const std::string_view listing = std::string_view(start).substr(0, start.find('\n'));
  const Descriptor in = open_file(archive, O_RDONLY);
  ::lseek(in.get(), static_cast<off_t>(listing.size() + 1), SEEK_SET);
  make_folders(folder);
  for (const ArchivedFile& entry : from_json_text<std::vector<ArchivedFile>>(listing)) {
    const Path place = within / entry.path;
    check_stays_inside(place);
    Path target = folder;
    for (const Path& part : place) {
      target /= part;
      // A checkout may have a link there, to anywhere.
      if (std::filesystem::is_symlink(target)) std::filesystem::remove(target);
    }
    make_folders(target.parent_path());
    std::filesystem::remove(target);
    copy_bytes(in, open_file(target, O_WRONLY | O_CREAT | O_EXCL, entry.executable ? 0755 : 0644), entry.size,
               target);
  }
}

}  // namespace nightbench
