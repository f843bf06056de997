#include "checkpoints/download.h"

#include <fcntl.h>

#include <chrono>
#include <thread>

#include "base/error.h"
#include "base/units.h"
#include "checkpoints/hashing.h"
#include "checkpoints/http.h"

namespace nightbench {
namespace {

int64_t size_on_disk(const Path& file) { return static_cast<int64_t>(std::filesystem::file_size(file)); }

// One request for the rest of the file. Returns why it fell short, if it did.
std::string fetch_rest(const RemoteFile& file, const Path& partial, const HubAccess& hub,
                       const DownloadProgress& progress) {
  const Descriptor output = open_file(partial, O_WRONLY | O_APPEND);
  int64_t done = size_on_disk(partial);
  bool started = false;
  const HttpResponse response =
      hub.exchange({file.url, std::nullopt, done, [&](int64_t status, std::string_view bytes) {
                      // A server that ignores the range starts again from the top.
                      if (!std::exchange(started, true) && status == 200)
                        std::filesystem::resize_file(partial, static_cast<uintmax_t>(done = 0));
                      done += std::ssize(bytes);
                      if (done > file.size)
                        throw environment_error("{} is longer than the {} bytes that the hub announced",
                                                file.name, file.size);
                      write_all(output, bytes, partial);
                      if (progress) progress(file.name, done, file.size);
                    }});
  sync_file(output, partial);
  const bool worth_retrying = response.status < 400 || response.status >= 500;
  if (!worth_retrying)
    throw environment_error("cannot download {}: the hub answered {}", file.name, response.status);
  return response.failure.value_or(
      fmt::format("the hub answered {} without the rest of the file", response.status));
}

void fetch_whole(const RemoteFile& file, const Path& partial, const HubAccess& hub,
                 const DownloadProgress& progress) {
  constexpr int kFruitlessTries = 5;
  int fruitless = 0;
  for (int64_t furthest = size_on_disk(partial); size_on_disk(partial) < file.size;) {
    const std::string reason = fetch_rest(file, partial, hub, progress);
    if (size_on_disk(partial) > furthest) {
      furthest = size_on_disk(partial);
      fruitless = 0;
    } else if (++fruitless == kFruitlessTries) {
      throw environment_error("cannot download {}: {}; the same command will carry on from byte {}",
                              file.name, reason, size_on_disk(partial));
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(125 << fruitless));
    }
  }
}

}  // namespace

bool matches_etag(const Path& file, const std::string& etag) {
  const bool git_object = etag.size() == 40;
  Digest digest(git_object ? Digest::Kind::sha1 : Digest::Kind::sha256);
  if (git_object) digest.add(fmt::format("blob {}", size_on_disk(file)) + '\0');
  digest_file(file, digest);
  return digest.finish() == etag;
}

void download(const RemoteFile& file, const Path& blob, const HubAccess& hub,
              const DownloadProgress& progress) {
  const Path partial = blob.native() + ".incomplete";
  open_file(partial, O_WRONLY | O_CREAT);
  const auto missing = static_cast<double>(file.size - size_on_disk(partial));
  if (const auto room = static_cast<double>(std::filesystem::space(partial).available); missing > room) {
    throw environment_error("{} needs {} more in {}, which has {} free", file.name,
                            format_quantity(missing, "B"), blob.parent_path().native(),
                            format_quantity(room, "B"));
  }
  for (bool resumed = size_on_disk(partial) > 0;; resumed = false) {
    fetch_whole(file, partial, hub, progress);
    if (matches_etag(partial, file.etag)) break;
    // What an earlier try left may be the damaged part, so that gets one more try from the top.
    std::filesystem::resize_file(partial, 0);
    if (!resumed)
      throw environment_error("{} arrived damaged: it does not have the hash {} that the hub gives",
                              file.name, file.etag);
  }
  std::filesystem::rename(partial, blob);
}

}  // namespace nightbench
