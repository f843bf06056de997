#include "coordinator/import_queue.h"

#include <fcntl.h>

#include "base/json.h"
#include "base/spill.h"
#include "base/units.h"
#include "formats/large_imports.h"

namespace nightbench {
namespace {

// Beside a file ID of the folder, ID.accepted has this once the file is to be stored come what may.
struct AcceptedImport {
  message::ImportPart request;
  int64_t imports_before = 0;  // see FileImport::check()
  NIGHTBENCH_FIELDS(request, imports_before)
};

constexpr const char* kAcceptedEnding = ".accepted";
// An import leaves this much of the disk to the fleet's own results.
constexpr int64_t kReservedBytes = 100'000'000;
constexpr const char* kWaitsForRoom =
    "the database's disk has under 100 MB free; the import goes on by itself once there is room";

void require_room(const Path& database, int64_t bytes) {
  if (free_bytes(database) < bytes)
    throw environment_error("the database's disk needs {} free for this import",
                            format_quantity(static_cast<double>(bytes), "B"));
}

std::vector<Path> staged_files(const DatabasePath& path) {
  std::error_code missing;
  return {std::filesystem::directory_iterator(path.staged_imports(), missing),
          std::filesystem::directory_iterator()};
}

Path accepted_mark(const Path& file) { return file.native() + kAcceptedEnding; }

// It has a byte for each coordinator that took the file over, and then died.
Path deaths_file(const Path& file) { return file.native() + ".deaths"; }

void unstage(const Path& file) {
  std::error_code ignored;
  for (const Path& part : {accepted_mark(file), deaths_file(file), file})
    std::filesystem::remove(part, ignored);
}

AcceptedImport read_accepted(const Path& mark) {
  return from_json_text<AcceptedImport>(read_file(mark, kMaxMessageBytes));
}

// It runs on a thread of its own, and only reads the database.
FileImport check_and_accept(const Path& database, const Path& file, const message::ImportPart& request,
                            bool is_resumable) {
  const LazyList<std::string> pieces = read_in_pieces(file, kMaxSentImportBytes);
  const ParsedImport parsed = parse_import(pieces, request.file, {request.sets, request.unit});
  Sqlite reader(database, Sqlite::Access::read);
  const Transaction snapshot(reader);
  FileImport run(reader, {request.file, parsed.format, pieces}, parsed.results, request.replace);
  const Path mark = accepted_mark(file);
  if (std::filesystem::exists(mark)) {
    run.resume(reader, read_accepted(mark).imports_before);
    return run;
  }
  const AcceptedImport accepted{request, run.check(reader)};
  if (is_resumable) {
    // The file in the log and in the database, and each record with the rows that are made from it.
    size_t bytes = 2 * static_cast<size_t>(request.size);
    for (const StoredResult& stored : parsed.results)
      bytes += 2 * stored.record.size() + stored.log.size() + 1000;
    require_room(database, static_cast<int64_t>(bytes) + kReservedBytes);
    sync_file(open_file(file, O_RDONLY), file);
    write_file_durably(mark, to_json_text(accepted), 0600);
  }
  return run;
}

}  // namespace

bool has_unfinished_import(const DatabasePath& path) {
  return std::ranges::any_of(staged_files(path),
                             [](const Path& file) { return file.extension() == kAcceptedEnding; });
}

ImportQueue::~ImportQueue() {
  if (std::uncaught_exceptions() > 0) return;
  std::error_code ignored;
  for (const std::string& id : waiting_) std::filesystem::remove(deaths_file(folder() / id), ignored);
}

Path ImportQueue::folder() const { return path_.staged_imports(); }

ImportQueue::Entry& ImportQueue::entry_for(const message::ImportPart& part) {
  constexpr std::ptrdiff_t kMostUnfinished = 32;
  constexpr size_t kMostOptionBytes = 65536;
  if (const auto known = entries_.find(part.id); known != entries_.end()) return known->second;
  if (!is_hex(part.id, 16)) throw input_error("an import's id is 16 hex digits");
  if (part.size < 1 || std::cmp_greater(part.size, kMaxSentImportBytes))
    throw input_error("a file to import has from 1 to {} bytes", kMaxSentImportBytes);
  if (std::ranges::count_if(entries_, [](const auto& entry) { return !entry.second.outcome; }) >=
      kMostUnfinished)
    throw environment_error("{} imports are under way; try again when some have ended", kMostUnfinished);
  message::ImportPart request = part;
  request.bytes = {};
  if (to_json_text(request).size() > kMostOptionBytes)
    throw input_error("an import's name and options have up to {} bytes", kMostOptionBytes);
  if (std::filesystem::exists(accepted_mark(folder() / part.id)))
    throw environment_error("the import was interrupted; the next nightbench coordinator finishes it");
  // It may be this file that ended the last coordinator, so its sender must not go on offering it.
  if (part.offset >= part.size) throw environment_error("the import was interrupted; import the file again");
  require_room(path_.file(), 3 * part.size);
  make_folders(folder());
  open_file(folder() / part.id, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  return entries_[part.id] = {request};
}

Message ImportQueue::receive(const message::ImportPart& part, Seconds now) {
  take_over_accepted(now);
  Entry& entry = entry_for(part);
  entry.heard_at = now;
  if (entry.outcome && ended_ != part.id) return *entry.outcome;
  if (part.offset == entry.received && !part.bytes.empty()) {
    if (std::ssize(part.bytes) > entry.request.size - entry.received)
      throw input_error("the file is longer than it was said to be");
    // A write that fails may leave a part of its bytes.
    const Path file = folder() / part.id;
    std::filesystem::resize_file(file, static_cast<uintmax_t>(entry.received));
    write_all(open_file(file, O_WRONLY | O_APPEND), part.bytes, file);
    entry.received += std::ssize(part.bytes);
    if (entry.received == entry.request.size) waiting_.push_back(part.id);
  }
  if (!lacks_room_ || entry.received < entry.request.size || entry.outcome)
    return message::Stored{entry.received};
  if (std::filesystem::exists(accepted_mark(folder() / part.id)))
    return message::Refusal{Fault::environment, kWaitsForRoom};
  // It is behind the file that waits, and has not been checked.
  std::erase(waiting_, part.id);
  unstage(folder() / part.id);
  entry.outcome =
      message::Refusal{Fault::environment,
                       "the database's disk has under 100 MB free; import the file again once there is room"};
  return *entry.outcome;
}

void ImportQueue::take_over_accepted(Seconds now) {
  // In case it is the import that ends the coordinator.
  constexpr size_t kMostResumptions = 3;
  if (std::exchange(has_taken_over_, true)) return;
  std::error_code ignored;
  for (const Path& file : staged_files(path_)) {
    if (file.extension() != kAcceptedEnding) {
      if (!std::filesystem::exists(accepted_mark(folder() / file.stem()), ignored))
        std::filesystem::remove(file, ignored);
      continue;
    }
    if (!slice_) continue;
    try {
      const message::ImportPart request = read_accepted(file).request;
      const Path deaths = deaths_file(folder() / request.id);
      const std::string tally = try_read_file(deaths).value_or("");
      if (tally.size() >= kMostResumptions) {
        notice_(
            fmt::format("warning: the coordinator died {} times during the import of {}, which is given up. "
                        "What it stored stays; import the file again for the rest",
                        tally.size() + 1, request.file));
        unstage(folder() / request.id);
        continue;
      }
      write_file_durably(deaths, tally + '+', 0600);
      notice_("finishing the import of " + request.file);
      entries_[request.id] = {request, request.size, now};
      waiting_.push_back(request.id);
    } catch (const Error& error) {
      notice_(fmt::format("warning: an interrupted import cannot be finished: {}: {}", file.native(),
                          error.what()));
    }
  }
}

void ImportQueue::forget_abandoned(Seconds now) {
  constexpr Seconds kLongestSilence = 600;
  std::erase_if(entries_, [&](const auto& item) {
    const Entry& entry = item.second;
    if (now < entry.heard_at + kLongestSilence) return false;
    const bool is_cut_off = entry.received < entry.request.size;
    if (std::error_code ignored; is_cut_off) std::filesystem::remove(folder() / item.first, ignored);
    return is_cut_off || entry.outcome.has_value();
  });
}

void ImportQueue::advance(Sqlite& database, Seconds now) {
  if (std::exchange(advanced_at_, now) == now) return;
  take_over_accepted(now);
  if (const auto id = std::exchange(ended_, std::nullopt)) unstage(folder() / *id);
  forget_abandoned(now);
  if (waiting_.empty()) return;
  const std::string id = waiting_.front();
  Entry& entry = entries_.at(id);
  entry.outcome = storing_ ? store_slice(database) : await_checking();
  if (!entry.outcome) return;
  storing_.reset();
  waiting_.pop_front();
  const auto* refusal = std::get_if<message::Refusal>(&*entry.outcome);
  if (refusal != nullptr)
    notice_(fmt::format("the import of {} failed: {}", entry.request.file, refusal->reason));
  // One that was accepted, and has met a trouble of this machine, is tried again at the next start.
  if (refusal == nullptr || refusal->fault == Fault::input ||
      !std::filesystem::exists(accepted_mark(folder() / id)))
    ended_ = id;
}

std::optional<Message> ImportQueue::await_checking() try {
  if (!checking_.valid()) {
    checking_ = std::async(std::launch::async, check_and_accept, path_.file(), folder() / waiting_.front(),
                           entries_.at(waiting_.front()).request, slice_.has_value());
  }
  if (checking_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) storing_ = checking_.get();
  return std::nullopt;
} catch (const Error& error) {
  return message::Refusal{error.fault(), error.what()};
} catch (const std::exception& error) {
  return message::Refusal{Fault::environment, error.what()};
}

std::optional<Message> ImportQueue::store_slice(Sqlite& database) {
  FileImport& run = storing_.value();
  const bool lacked_room = std::exchange(lacks_room_, slice_ && free_bytes(path_.file()) < kReservedBytes);
  if (lacks_room_ && !lacked_room) notice_(kWaitsForRoom);
  if (lacks_room_) return std::nullopt;
  const size_t added = run.added_in_all();
  try {
    if (!run.store(database, slice_)) return std::nullopt;
    return message::Imported{run.counts()};
  } catch (const Error& error) {
    if (error.fault() != Fault::input) throw;  // the database's trouble
    // Only what was stored since the file was checked can contradict it.
    return message::Refusal{Fault::input, added == 0
                                              ? error.what()
                                              : fmt::format("{}; the file's first {} stay imported",
                                                            error.what(), counted(added, "new result"))};
  }
}

}  // namespace nightbench
