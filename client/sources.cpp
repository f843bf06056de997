#include "client/sources.h"

#include <algorithm>

#include "base/folders.h"
#include "base/json.h"
#include "base/units.h"
#include "checkpoints/cache.h"
#include "checkpoints/file_archive.h"
#include "checkpoints/hashing.h"
#include "client/source_pack.h"
#include "coordinator/scheduling/active_sweep.h"
#include "machine/git.h"
#include "sweeps/commit_ranges.h"

namespace nightbench {
namespace {

constexpr size_t kMostCommitsARange = 10'000;

// "https://host/x", or "user@host:x".
bool is_url(const std::string& repo) { return repo.find(':') < repo.find('/') && repo.find(':') > 0; }

Path repository_folder(const std::string& repo, const Path& folder) {
  if (is_url(repo)) return cache_folder() / "clones" / short_hash(repo);
  return std::filesystem::weakly_canonical(
      folder / (repo.starts_with("~/") ? home_folder() / repo.substr(2) : Path(repo)));
}

std::string with_password(const std::string& repo, const Submission& submission) {
  return param(with_secrets_revealed({{"repo", repo}}, submission.secrets), "repo").text();
}

class Repository {
 public:
  Repository(const std::string& repo, const Submission& submission, const Notice& notice)
      : folder_(repository_folder(repo, submission.folder)), git_(folder_, stop_), notice_(notice) {
    if (is_url(repo)) {
      notice("Fetching " + repo);
      make_folders(folder_);
      const Descriptor alone = lock_file(folder_.native() + ".lock");
      git_.run({"init", "--quiet", "--bare"});
      git_.run({"fetch", "--quiet", "--prune", "--tags", "--force", "--no-write-fetch-head", "--",
                with_password(repo, submission), "+HEAD:refs/remotes/origin/HEAD",
                "+refs/heads/*:refs/heads/*", "+refs/heads/*:refs/remotes/origin/*"});
      git_.run({"update-ref", "--no-deref", "HEAD", "refs/remotes/origin/HEAD"});
      return;
    }
    if (!std::filesystem::is_directory(folder_)) throw input_error("there is no folder {}", folder_.native());
    remotes_ = split(git_.run({"remote"}), '\n');
  }

  Commit commit(const std::string& revision) {
    const std::string hash = hash_of(revision);
    if (revision == "HEAD" && working_commit(folder_, {}, stop_).dirty == true)
      notice_(fmt::format("warning: {} has changes that are not committed, and only commits are measured",
                          folder_.native()));
    return {hash, std::stoll(git_.run({"rev-list", "--count", "--first-parent", hash}))};
  }

  // As in git, without A itself; along first parents, oldest first.
  std::vector<Commit> range(const std::string& revisions) {
    const size_t dots = revisions.find("..");
    if (revisions.find("..", dots + 1) != std::string::npos) throw input_error("a range is A..B");
    const auto end = [](const std::string& revision) { return revision.empty() ? "HEAD" : revision; };
    const Commit last = commit(end(revisions.substr(dots + 2)));
    const std::string listed = git_.run({"rev-list", "--first-parent", "--reverse",
                                         fmt::format("--max-count={}", kMostCommitsARange + 1), last.hash,
                                         "^" + hash_of(end(revisions.substr(0, dots)))});
    if (listed.empty()) throw input_error("the range has no commits; A..B has those that B has and A lacks");
    const std::vector<std::string> hashes = split(listed, '\n');
    if (hashes.size() > kMostCommitsARange)
      throw input_error("a range has up to {} commits", kMostCommitsARange);
    std::vector<Commit> commits;
    for (const std::string& hash : hashes)
      commits.push_back({hash, last.number - std::ssize(hashes) + std::ssize(commits) + 1});
    return commits;
  }

  // Empty unless `folder` is below the top of the working tree.
  std::string place_of(const Path& folder) const {
    const auto top = git_.try_run({"rev-parse", "--show-toplevel"});
    const Path place = top ? folder.lexically_relative(*top) : Path();
    return place.empty() || place == "." || *place.begin() == ".." ? "" : place.native();
  }

 private:
  std::string hash_of(const std::string& revision) {
    if (revision.starts_with('-')) throw input_error("a revision cannot start with a dash");
    const size_t at = revision.rfind('@');
    const auto age =
        at == std::string::npos || at == 0 ? std::nullopt : parse_quantity(revision.substr(at + 1));
    if (age && age->unit == "s") {
      const auto moment = static_cast<int64_t>(wall_now() - age->amount);
      std::string hash = git_.run({"rev-list", "-1", "--first-parent",
                                   fmt::format("--min-age={}", std::max<int64_t>(moment, 0)),
                                   hash_of(revision.substr(0, at))});
      if (hash.empty())
        throw input_error("it has no commit that old: its history is younger, or the clone is shallow");
      return hash;
    }
    fetch_for(revision);
    // In two steps, since some spellings would take a suffix as part of themselves.
    const auto object = git_.try_run({"rev-parse", "--verify", "--quiet", "--end-of-options", revision});
    const bool is_hash = object && is_hex(*object, object->size());
    const auto hash =
        is_hash ? git_.try_run({"rev-parse", "--verify", "--quiet", *object + "^{commit}"}) : std::nullopt;
    const bool like_age = at != std::string::npos && revision.find('{', at) == std::string::npos;
    if (!hash)
      throw input_error("{} has no such commit{}", folder_.native(),
                        like_age ? "; an age is in h or d, as in main@7d" : "");
    return *hash;
  }

  void fetch_for(const std::string& revision) {
    const auto named = std::ranges::find_if(remotes_, [&](const std::string& remote) {
      const auto names_it = [&](const char* prefix) { return revision.starts_with(prefix + remote + "/"); };
      return !remote.empty() &&
             (revision == remote || names_it("") || names_it("remotes/") || names_it("refs/remotes/"));
    });
    if (named == remotes_.end()) return;
    notice_("Fetching " + *named);
    git_.run({"fetch", "--quiet", "--", *named});
    remotes_.erase(named);
  }

  Wakeup stop_;
  Path folder_;
  Git git_;
  const Notice& notice_;
  std::vector<std::string> remotes_;  // that have not been fetched
};

// In the cache, until it is uploaded or copied beside the database.
PinnedModel keep_payload(const std::string& key, const std::string& name,
                         const std::function<void(const Path&)>& write) {
  const CheckpointCache::Entry entry =
      CheckpointCache(cache_folder() / "checkpoints", kDefaultCacheLimit).hold(key.substr(0, 32));
  const Descriptor writing = lock_file(entry.writer_lock());
  const Path file = entry.files() / name;
  if (!std::filesystem::exists(file)) {
    write(entry.folder / "partial");
    std::filesystem::rename(entry.folder / "partial", file);
  }
  return {file, identify_checkpoint(file, FileHashes(cache_folder())), std::nullopt};
}

bool mentions(const Plan& plan, const std::string& word) {
  constexpr size_t kMostPointsRead = 1000;
  for (size_t point = 0; point < std::min(plan.size(), kMostPointsRead); ++point) {
    const Params params = plan.params(point);
    if (params.contains("build") && param(params, "build").spelled().find(word) != std::string::npos)
      return true;
  }
  return false;
}

void pack_commits(const std::string& repo, const SweepRequest& request, PinnedSource& source) {
  auto commits = distinct(source.commits, [&](const auto& entry) { return entry.second.hash; });
  const SourcePack pack({repository_folder(repo, request.submission.folder), commits,
                         is_url(repo) ? std::optional(with_password(repo, request.submission)) : std::nullopt,
                         mentions(*request.plan, "submodule"), mentions(*request.plan, "lfs")});
  source.manifest = pack.manifest();
  source.pack = keep_payload(pack.key(), "source.pack", [&](const Path& file) { pack.write(file); });
}

void pin_shipped_files(Submission& submission, const std::vector<std::string>& entries) {
  std::vector<std::string> files = list_shipped_files(submission.folder, entries);
  // Shipped files are stored as they are.
  if (!submission.secrets.empty()) std::erase(files, Path(submission.file).filename().native());
  submission.shipped = pin_archive(submission.folder, files, "files.parcel");
  const Wakeup never;
  const Code code = working_commit(submission.folder, entries, never);
  submission.shipped_commit = code.commit;
  submission.shipped_dirty = code.dirty;
}

}  // namespace

PinnedModel pin_archive(const Path& folder, const std::vector<std::string>& files, const std::string& name) {
  make_folders(cache_folder());
  const ScratchFolder scratch(cache_folder());
  const Path archive = scratch.path() / "archive";
  write_file_archive(folder, files, archive);
  return keep_payload(rehash_checkpoint(archive).sha256, name,
                      [&](const Path& file) { std::filesystem::rename(archive, file); });
}

void resolve_revisions(SweepRequest& request, const Notice& notice) {
  Submission& submission = request.submission;
  const std::shared_ptr<const Plan> plan = request.plan;
  const auto place_of = [&](const char* name) {
    return plan->definition().places.at(plan->definition().places.contains(name) ? name : "repo").text();
  };
  for (const auto& entry : plan->revisions()) {
    const std::string& repo = entry.first;
    const auto repository = with_context(fmt::format("{}: repo {}", place_of("repo"), repo), [&] {
      return std::make_unique<Repository>(repo, submission, notice);
    });
    PinnedSource& source = submission.sources[repo];
    source.sweep_folder = repository->place_of(submission.folder);
    for (const std::string& revision : entry.second) {
      with_context(fmt::format("{}: commit {}", place_of("commit"), shorten(revision, 200)), [&] {
        if (!is_commit_range(revision)) {
          const Commit commit = repository->commit(revision);
          for (const auto& [other, known] : source.commits) {
            if (known.hash == commit.hash && other != commit.hash && other != revision)
              notice(fmt::format("warning: {} and {} are the same commit, so they can differ only by noise",
                                 other, revision));
          }
          source.commits[revision] = commit;
          return;
        }
        if (plan->revisions().size() > 1) throw input_error("a sweep that has a range has only one repo");
        for (const Commit& commit : repository->range(revision)) {
          source.commits[commit.hash] = commit;
          submission.ranges[revision].push_back(commit.hash);
        }
      });
    }
  }
  if (!submission.ranges.empty()) request.plan = expanded_plan(submission);
}

void pin_sources(SweepRequest& request) {
  Submission& submission = request.submission;
  for (auto& entry : submission.sources)
    with_context(submission.file + ": repo " + entry.first,
                 [&] { pack_commits(entry.first, request, entry.second); });
  if (const std::vector<std::string>& entries = request.plan->definition().files;
      !entries.empty() && !submission.shipped)
    with_context(submission.file + ": files", [&] { pin_shipped_files(submission, entries); });
}

}  // namespace nightbench
