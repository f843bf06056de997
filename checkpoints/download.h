#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/files.h"
#include "checkpoints/hub_access.h"

namespace nightbench {

using DownloadProgress = std::function<void(const std::string& name, int64_t done, int64_t total)>;

// A file on the hub.
struct RemoteFile {
  std::string name;
  std::string url;
  std::string etag;  // its SHA-256; for a small file that git itself stores, its git object id
  int64_t size = 0;
};

// Whether the file has the contents that the etag names.
bool matches_etag(const Path& file, const std::string& etag);

// Downloads into BLOB.incomplete, resuming after an earlier attempt or a broken connection, and renames that
// file to `blob` once its hash is right. The caller holds the blob's lock.
void download(const RemoteFile& file, const Path& blob, const HubAccess& hub,
              const DownloadProgress& progress);

}  // namespace nightbench
