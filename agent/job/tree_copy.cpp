#include "agent/job/tree_copy.h"

#include <vector>

namespace nightbench {
namespace {

std::vector<Path> paths_in(const Path& folder) { return {std::filesystem::directory_iterator(folder), {}}; }

}  // namespace

void remove_tree(const Path& tree) {
  namespace fs = std::filesystem;
  if (fs::is_directory(fs::symlink_status(tree))) {
    fs::permissions(tree, fs::perms::owner_all, fs::perm_options::add);
    for (const Path& entry : paths_in(tree)) remove_tree(entry);
  }
  fs::remove(tree);
}

bool mirror_tree(const Path& original, const Path& copy) {
  namespace fs = std::filesystem;
  const fs::file_status wanted = fs::symlink_status(original);
  const fs::file_status found = fs::symlink_status(copy);
  if (fs::is_directory(wanted)) {
    if (!fs::is_directory(found)) {
      fs::remove(copy);
      fs::create_directory(copy);
    }
    const fs::perms mode = wanted.permissions() | fs::perms::owner_all;
    if (found.permissions() != mode) fs::permissions(copy, mode);
    for (const Path& entry : paths_in(copy)) {
      if (!fs::exists(fs::symlink_status(original / entry.filename()))) remove_tree(entry);
    }
    bool wrote = false;
    for (const Path& entry : paths_in(original)) wrote = mirror_tree(entry, copy / entry.filename()) || wrote;
    return wrote;
  }
  if (fs::is_symlink(wanted)) {
    if (fs::is_symlink(found) && fs::read_symlink(copy) == fs::read_symlink(original)) return false;
    remove_tree(copy);
    fs::copy_symlink(original, copy);
  } else if (fs::is_regular_file(wanted)) {
    const fs::file_time_type time = fs::last_write_time(original);
    if (fs::is_regular_file(found) && found.permissions() == wanted.permissions() &&
        fs::last_write_time(copy) == time && fs::file_size(copy) == fs::file_size(original))
      return false;
    remove_tree(copy);
    fs::copy_file(original, copy);
    fs::last_write_time(copy, time);
  }
  return fs::is_symlink(wanted) || fs::is_regular_file(wanted);
}

}  // namespace nightbench
