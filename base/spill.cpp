#include "base/spill.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "base/digest.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/units.h"

namespace nightbench {
namespace {

// As SQLite chooses. Unlike /var/tmp, /tmp is often in memory.
Path spill_folder() {
  for (const std::string& folder : {environment_variable("TMPDIR").value_or(""), std::string("/var/tmp")}) {
    if (::access(folder.c_str(), W_OK | X_OK) == 0) return folder;
  }
  return "/tmp";
}

std::string spill_title() { return "a temporary file in " + spill_folder().native(); }

}  // namespace

size_t Spill::add(std::string_view item) {
  if (newest_.size() >= kPieceBytes) {
    if (!file_) {
      const Path path = spill_folder() / ("nightbench-" + random_hex(16));
      file_ = open_file(path, O_RDWR | O_CREAT | O_EXCL, 0600);
      ::unlink(path.c_str());
    }
    write_all(file_, newest_, spill_title());
    newest_.clear();
  }
  newest_ += item;
  starts_.push_back(bytes() + item.size());
  return size() - 1;
}

std::string Spill::at(size_t index) const {
  const uint64_t start = starts_.at(index);
  const auto length = static_cast<size_t>(starts_.at(index + 1) - start);
  const uint64_t written = bytes() - newest_.size();
  if (start >= written) return newest_.substr(start - written, length);
  std::string item(length, '\0');
  for (size_t got = 0; got < length;) {
    const ssize_t more =
        ::pread(file_.get(), item.data() + got, length - got, static_cast<off_t>(start + got));
    if (more < 0 && errno == EINTR) continue;
    if (more <= 0) throw errno_error("read", spill_title());
    got += static_cast<size_t>(more);
  }
  return item;
}

LazyList<std::string> Spill::list() && {
  const auto spill = std::make_shared<const Spill>(std::move(*this));
  return LazyList<std::string>::made_by(spill->size(), [spill](size_t index) { return spill->at(index); });
}

LazyList<std::string> read_in_pieces(const Path& path, size_t limit) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw errno_error("read", path.native(), Fault::input);
  std::error_code unknown;
  if (std::filesystem::is_directory(path, unknown))
    throw input_error("{} is a folder, not a file", path.native());
  const auto check = [&](uint64_t size) {
    if (size > limit)
      throw input_error("{} is larger than the limit of {}", path.native(),
                        format_quantity(static_cast<double>(limit), "B"));
  };
  if (const uint64_t size = std::filesystem::file_size(path, unknown); !unknown) check(size);
  Spill pieces;
  std::string buffer(kPieceBytes, '\0');
  for (size_t filled = buffer.size(); filled == buffer.size();) {
    filled = 0;
    while (const size_t got =
               filled < buffer.size() ? read_some(file, &buffer[filled], buffer.size() - filled, path) : 0)
      filled += got;
    if (filled > 0) pieces.add(std::string_view(buffer).substr(0, filled));
    check(pieces.bytes());
  }
  return std::move(pieces).list();
}

LazyList<std::string> in_pieces(std::string_view text) {
  Spill pieces;
  for (size_t at = 0; at < text.size(); at += kPieceBytes) pieces.add(text.substr(at, kPieceBytes));
  return std::move(pieces).list();
}

std::string whole_text(const LazyList<std::string>& pieces) {
  std::string text;
  for (const std::string& piece : pieces) text += piece;
  return text;
}

size_t total_size(const LazyList<std::string>& pieces) {
  size_t size = 0;
  for (const std::string& piece : pieces) size += piece.size();
  return size;
}

bool for_each_line(const LazyList<std::string>& pieces, const std::function<bool(std::string_view)>& visit) {
  std::string line;
  for (const std::string& piece : pieces) {
    size_t start = 0;
    for (size_t end = 0; (end = piece.find('\n', start)) != std::string::npos; start = end + 1) {
      if (!visit(line.append(piece, start, end + 1 - start))) return false;
      line.clear();
    }
    line.append(piece, start);
  }
  return line.empty() || visit(line);
}

}  // namespace nightbench
