#include "client/source_pack.h"

#include <fcntl.h>

#include "base/digest.h"
#include "base/folders.h"
#include "base/json.h"
#include "checkpoints/file_archive.h"

namespace nightbench {
namespace {

std::vector<std::string> lines_in(const std::string& text) {
  return text.empty() ? std::vector<std::string>() : split(text, '\n');
}

std::string one_a_line(const std::set<std::string>& ids) {
  return join({ids.begin(), ids.end()}, "\n") + "\n";
}

// The ids in a listing of rev-list --objects whose files have this name.
std::string objects_named(const std::string& listing, const std::string& name) {
  std::string ids;
  for (const std::string& line : lines_in(listing)) {
    if (line.ends_with(" " + name) || line.ends_with("/" + name))
      ids += line.substr(0, line.find(' ')) + "\n";
  }
  return ids;
}

Path git_folder(const Git& git, const Path& folder) {
  return folder / git.run({"rev-parse", "--git-common-dir"});
}

// The SHA-256 that each LFS pointer names, by the pointer's id.
std::map<std::string, std::string> find_pointers(const Git& git, const std::string& trees) {
  constexpr int kLargestPointer = 1024;
  std::string small;
  for (const std::string& line : lines_in(
           git.run({"cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize) %(rest)"}, trees))) {
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.at(1) == "blob" && std::stoll(fields.at(2)) < kLargestPointer) small += fields[0] + "\n";
  }
  constexpr std::string_view kStart = "\nversion https://git-lfs.github.com/spec/v1\noid sha256:";
  const std::string blobs = git.run({"cat-file", "--batch=%(objectname)"}, small);
  std::map<std::string, std::string> pointers;
  for (size_t at = 0; (at = blobs.find(kStart, at + 1)) != std::string::npos;) {
    const size_t start = blobs.rfind('\n', at - 1) + 1;
    const std::string id = blobs.substr(start, at - start);
    const std::string hash = blobs.substr(at + kStart.size(), 64);
    if (is_hex(hash, 64) && id.size() >= 40 && small.find(id) != std::string::npos) pointers[id] = hash;
  }
  return pointers;
}

Path made_cache_folder() {
  make_folders(cache_folder());
  return cache_folder();
}

}  // namespace

SourcePack::SourcePack(PackRequest request)
    : request_(std::move(request)), scratch_(made_cache_folder()), store_(scratch_.path(), never_) {
  store_.run(request_.commits.begin()->size() == 40
                 ? std::vector<std::string>{"init", "--quiet", "--bare"}
                 : std::vector<std::string>{"init", "--quiet", "--bare", "--object-format=sha256"});
  const auto top = Git(request_.repository, never_).try_run({"rev-parse", "--show-toplevel"});
  add_repository(top ? Path(*top) : request_.repository, request_.commits, true);
  manifest_id_ = store_.run({"hash-object", "-w", "--stdin"}, to_json_text(contents_));
  objects_ += manifest_id_ + "\n";
  write_file(scratch_.path() / "objects/info/alternates", alternates_);
}

std::string SourcePack::key() const { return sha256("pack " + objects_); }

void SourcePack::write(const Path& file) const {
  store_.run_into(file, {"pack-objects", "--quiet", "--stdout"}, objects_);
  sync_file(open_file(file, O_RDONLY), file);
}

void SourcePack::add_repository(const Path& folder, const std::set<std::string>& commits, bool is_top) {
  const Git git(folder, never_);
  const Path own = git_folder(git, folder);
  alternates_ += std::filesystem::canonical(own / "objects").native() + "\n";
  const std::string trees =
      git.run({"rev-list", "--objects", "--no-walk", "--stdin"}, one_a_line(commits)) + "\n";
  objects_ += trees;
  if (is_top) {
    add_history(git, one_a_line(commits));
    for (const std::string& line : lines_in(std::string(trim(try_read_file(own / "shallow").value_or("")))))
      contents_.shallow.push_back(line);
  } else {
    contents_.shallow.insert(contents_.shallow.end(), commits.begin(), commits.end());
  }
  if (git.run({"cat-file", "--batch"}, objects_named(trees, ".gitattributes")).find("filter=lfs") !=
      std::string::npos)
    add_large_files(git, own, trees, commits, is_top);
  if (!request_.build_gets_submodules && !objects_named(trees, ".gitmodules").empty())
    add_submodules(git, folder, commits);
}

void SourcePack::add_history(const Git& git, const std::string& commits) {
  constexpr int64_t kLargestWholeHistory = int64_t{64} << 20;
  const std::string history = git.run({"rev-list", "--stdin"}, commits);
  const auto sizes = split(git.run({"count-objects", "-v"}), '\n');
  int64_t bytes = 0;
  for (const std::string& line : sizes)
    bytes += line.starts_with("size:") || line.starts_with("size-pack:")
                 ? 1024 * std::stoll(line.substr(line.find(' ')))
                 : 0;
  objects_ += bytes > kLargestWholeHistory
                  ? history
                  : git.run({"rev-list", "--objects", "--missing=allow-any", "--stdin"}, commits);
  objects_ += "\n";

  const std::vector<std::string> listed = lines_in(history);
  const std::set<std::string> reached(listed.begin(), listed.end());
  for (const std::string& line :
       lines_in(git.run({"for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", "refs/tags"}))) {
    const std::vector<std::string> fields = split(trim(line), ' ');
    if (!reached.contains(fields.back()) || find_invalid_utf8(fields[0])) continue;
    contents_.tags[fields[0]] = fields.at(1);
    objects_ += fields[1] + "\n";
  }
}

void SourcePack::add_large_files(const Git& git, const Path& own, const std::string& trees,
                                 const std::set<std::string>& commits, bool is_top) {
  if (request_.url && is_top) {
    std::vector<std::string> fetch = {"lfs", "fetch", *request_.url};
    fetch.insert(fetch.end(), commits.begin(), commits.end());
    git.try_run(fetch);
  }
  const Path kept = own / "lfs/objects";
  uintmax_t bytes = 0;
  for (const auto& [id, hash] : find_pointers(git, trees)) {
    const Path file = kept / hash.substr(0, 2) / hash.substr(2, 2) / hash;
    if (!std::filesystem::exists(file)) {
      if (request_.build_gets_large_files) continue;
      const size_t name = trees.find(id) + id.size() + 1;
      throw input_error(
          "{} is in Git LFS, and its contents are not here; install git-lfs and run git lfs fetch --all, or "
          "fetch them in a step of build",
          trees.substr(name, trees.find('\n', name) - name));
    }
    bytes += std::filesystem::file_size(file);
    if (std::cmp_greater(bytes, kMostShippedBytes))
      throw input_error("its LFS files have more than the limit of 4 GiB; weights go in model");
    objects_ +=
        (contents_.large_files[id] = store_.run({"hash-object", "-w", "--no-filters", "--", file})) + "\n";
  }
}

void SourcePack::add_submodules(const Git& git, const Path& folder, const std::set<std::string>& commits) {
  std::map<std::string, std::set<std::string>> wanted;  // by path
  for (const std::string& commit : commits) {
    for (const std::string& line : split(git.run({"ls-tree", "-r", "-z", "--full-tree", commit}), '\0')) {
      if (line.starts_with("160000"))
        wanted[line.substr(line.find('\t') + 1)].insert(split(line.substr(0, line.find('\t')), ' ').at(2));
    }
  }
  for (const auto& [path, its_commits] : wanted) {
    const bool is_here = std::filesystem::exists(folder / path / ".git") &&
                         Git(folder / path, never_)
                                 .run({"cat-file", "--batch-check"}, one_a_line(its_commits))
                                 .find("missing") == std::string::npos;
    if (!is_here)
      throw input_error(
          "the submodule {} is not here at the commits that are needed; run git submodule update --init "
          "--recursive in a clone, or make that a step of build",
          path);
    contents_.submodules.insert(contents_.submodules.end(), its_commits.begin(), its_commits.end());
    add_repository(folder / path, its_commits, false);
  }
}

}  // namespace nightbench
