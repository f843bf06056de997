#include "machine/mounts.h"

#include <algorithm>

#ifdef __APPLE__
#include <sys/mount.h>
#endif

#include "base/names.h"

namespace nightbench {
namespace {

// The kernel writes a space in a mount point as \040.
std::string unescape_mount_point(const std::string& text) {
  std::string plain;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool octal =
        text[at] == '\\' && at + 3 < text.size() && text.find_first_not_of("01234567", at + 1) > at + 3;
    plain += octal ? static_cast<char>(std::stoi(text.substr(at + 1, 3), nullptr, 8)) : text[at];
    if (octal) at += 3;
  }
  return plain;
}

}  // namespace

std::optional<std::string> network_file_system(const Path& path, const Path& root) {
  constexpr auto kNetworked = spellings("nfs", "nfs4", "cifs", "smb3", "smbfs", "afs", "ceph", "lustre",
                                        "gpfs", "beegfs", "wekafs", "panfs", "fuse.sshfs", "fuse.glusterfs",
                                        "fuse.ceph-fuse", "fuse.s3fs", "fuse.gcsfuse", "fuse.rclone");
  const std::string target = std::filesystem::weakly_canonical(std::filesystem::absolute(path)) / "";
  std::string type;
  size_t longest = 0;
  for (const std::string& line : split(try_read_file(root / "proc/self/mounts").value_or(""), '\n')) {
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 3) continue;
    // Of two mounts at one place, the later hides the earlier.
    if (const std::string point = Path(unescape_mount_point(fields[1])) / "";
        target.starts_with(point) && point.size() >= longest) {
      longest = point.size();
      type = fields[2];
    }
  }
  if (std::ranges::count(kNetworked, type) > 0) return type;
#ifdef __APPLE__
  struct statfs mount{};
  Path existing = target;
  while (::statfs(existing.c_str(), &mount) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  if ((mount.f_flags & MNT_LOCAL) == 0) return mount.f_fstypename;
#endif
  return std::nullopt;
}

}  // namespace nightbench
