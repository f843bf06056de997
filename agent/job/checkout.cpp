#include "agent/job/checkout.h"

#include "base/json.h"
#include "machine/git.h"

namespace nightbench {
namespace {

void require_object_id(const std::string& id) {
  if (!is_hex(id, 40) && !is_hex(id, 64))
    throw input_error("'{}' is not the hash of a git object", shorten(id, 80));
}

void start_repository(const Git& git, const std::string& commit) {
  require_object_id(commit);
  git.run(commit.size() == 40
              ? std::vector<std::string>{"init", "--quiet", "--template="}
              : std::vector<std::string>{"init", "--quiet", "--template=", "--object-format=sha256"});
}

void fill_working_tree(const Path& folder, const std::string& commit, const PackManifest& manifest,
                       const Path& objects, const Wakeup& cancel) {
  const Git git(folder, cancel);
  if (!manifest.shallow.empty()) write_file(folder / ".git/shallow", join(manifest.shallow, "\n") + "\n");
  // There is no server to ask for large files.
  git.run({"-c", "core.autocrlf=false", "-c", "filter.lfs.smudge=", "-c", "filter.lfs.process=", "-c",
           "filter.lfs.required=false", "checkout", "--quiet", "--detach", commit});
  if (manifest.large_files.empty() && manifest.submodules.empty()) return;

  std::string replaced;
  for (const std::string& line : split(git.run({"ls-files", "--stage", "-z"}), '\0')) {
    if (line.empty()) continue;
    const std::string id = split(line, ' ').at(1);
    const std::string name = line.substr(line.find('\t') + 1);
    if (line.starts_with("100") && manifest.large_files.contains(id)) {
      require_object_id(manifest.large_files.at(id));
      git.run_into(folder / name, {"cat-file", "blob", manifest.large_files.at(id)}, "");
      replaced += name + '\0';
    } else if (line.starts_with("160000") && std::ranges::count(manifest.submodules, id) > 0) {
      start_repository(Git(folder / name, cancel), id);
      const Path own = folder / name / ".git/objects";
      write_file(own / "info/alternates", objects.lexically_relative(own).native() + "\n");
      fill_working_tree(folder / name, id, manifest, objects, cancel);
    }
  }
  git.run({"update-index", "--assume-unchanged", "-z", "--stdin"}, replaced);
}

}  // namespace

void check_out(const Path& pack, const JobSource& source, const Path& folder, const Wakeup& cancel) {
  const Git git(folder, cancel);
  start_repository(git, source.commit.hash);
  const Path objects = folder / ".git/objects";
  std::filesystem::copy_file(pack, objects / "pack/pack-all.pack");
  git.run({"index-pack", objects / "pack/pack-all.pack"});

  // The pack of a sweep that an earlier release stored has only its commits' own trees.
  PackManifest manifest{.shallow = {source.commit.hash}};
  if (!source.manifest.empty()) {
    require_object_id(source.manifest);
    manifest = from_json_text<PackManifest>(git.run({"cat-file", "blob", source.manifest}));
  }
  std::string tags;
  for (const auto& [name, id] : manifest.tags) tags += fmt::format("{} {}\n", id, name);
  if (!tags.empty()) write_file(folder / ".git/packed-refs", tags);
  fill_working_tree(folder, source.commit.hash, manifest, objects, cancel);
}

}  // namespace nightbench
