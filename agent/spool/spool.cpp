#include "agent/spool/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

constexpr std::string_view kSpoolName = "nightbench-spool";
constexpr std::string_view kSpoolVersion = "1";

std::string bytes_if_readable(const Path& file) {
  try {
    return read_file(file, 4 * kMaxMessageBytes);
  } catch (const Error&) {
    return "";
  }
}

// False if the disk is full.
bool unless_disk_is_full(const std::function<void()>& write) {
  try {
    write();
    return true;
  } catch (const Error& error) {
    if (error.fault() != Fault::disk_full) throw;
    return false;
  }
}

std::string spooled_text(const message::Report& report) {
  const std::string body = to_json_text(report);
  return fmt::format("{} {} {}\n{}", kSpoolName, kSpoolVersion, sha256(std::string(kSpoolVersion) + body),
                     body);
}

// Nothing if it is damaged.
std::optional<message::Report> read_spooled(std::string_view text, const Path& file) {
  const size_t line_end = std::min(text.find('\n'), text.size());
  const std::vector<std::string> header = split(text.substr(0, line_end), ' ');
  const std::string body(text.substr(std::min(line_end + 1, text.size())));
  // The checksum covers the version, so that a damaged digit is not taken for a newer format.
  if (header.size() != 3 || header[0] != kSpoolName || header[2] != sha256(header[1] + body))
    return std::nullopt;
  if (header[1] != kSpoolVersion)
    throw input_error("{} has format {}; upgrade nightbench to deliver it", file.native(), header[1]);
  return from_json_text<message::Report>(body);
}

}  // namespace

Spool::Spool(Path folder, Path journals) : folder_(std::move(folder)), journals_(std::move(journals)) {
  for (const Path& place : {folder_, journals_}) {
    make_folders(place);
    for (const Path& file : std::vector<Path>(std::filesystem::directory_iterator(place), {})) {
      if (!is_hex(file.filename().native().substr(0, 16), 16)) continue;
      // What a killed agent had half written.
      if (file.extension() == ".partial") std::filesystem::remove(file);
      if (file.extension() == ".tray") recover(file);
    }
  }
}

// The journal is truncated to its text and renamed, which needs no room on the disk.
void Spool::recover(const Path& journal) {
  const std::string bytes = bytes_if_readable(journal);
  const std::string_view text = Journal::text_in(bytes);
  if (const auto report = read_spooled(text, journal)) {
    std::filesystem::resize_file(journal, text.size());
    sync_file(open_file(journal, O_WRONLY), journal);
    std::filesystem::rename(journal, file_of(report->job_id));
    sync_file(open_file(folder_, O_RDONLY), folder_);
  } else if (text.empty()) {
    std::filesystem::remove(journal);
  } else {
    std::filesystem::rename(journal, Path(journal).replace_extension("damaged"));
  }
}

Spool::~Spool() {
  flush(std::numeric_limits<Seconds>::max());
  for (const auto& journal : empty_journals_) ::unlink(journal->file().c_str());
}

Path Spool::file_of(const JobId& job) const {
  if (!is_hex(job.text, 16)) throw input_error("'{}' is not a job's id", shorten(job.text, 40));
  return folder_ / (job.text + ".result");
}

std::unique_ptr<Journal> Spool::take_journal() {
  if (const std::scoped_lock lock(mutex_); !empty_journals_.empty()) {
    std::unique_ptr<Journal> journal = std::move(empty_journals_.back());
    empty_journals_.pop_back();
    return journal;
  }
  return std::make_unique<Journal>(journals_ / (random_hex(16) + ".tray"));
}

void Spool::put(const message::Report& report, Seconds now, const std::function<void()>& on_readable,
                Sync sync) {
  constexpr Seconds kLongestInJournal = 0.5;
  const Path file = file_of(report.job_id);
  const std::string text = spooled_text(report);
  std::unique_ptr<Journal> journal;
  const bool written = unless_disk_is_full([&] {
    if (text.size() >= Journal::kSize) {
      write_file_durably(file, text);
    } else {
      (journal = take_journal())->fill(text);
    }
  });
  const Journal* filled = written ? journal.get() : nullptr;
  if (!written || journal) {
    const std::scoped_lock lock(mutex_);
    forget_unfiled(report.job_id);
    unfiled_[report.job_id] = {report, std::move(journal), written ? now + kLongestInJournal : now,
                               written && sync == Sync::later};
  }
  on_readable();
  // If it fails, flush() will tell when it comes to the result's file.
  if (filled != nullptr && sync == Sync::now) unless_disk_is_full([&] { filled->sync(); });
}

void Spool::forget_unfiled(const JobId& job) {
  auto held = unfiled_.extract(job);
  if (!held || !held.mapped().journal) return;
  try {
    held.mapped().journal->clear();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): at worst, the result is delivered once more
  }
  empty_journals_.push_back(std::move(held.mapped().journal));
}

std::optional<std::string> Spool::flush(Seconds now, bool is_running) {
  const std::scoped_lock lock(mutex_);
  try {
    for (auto next = unfiled_.begin(); next != unfiled_.end();) {
      const auto& [job, held] = *next++;
      if (now < held.due || (is_running && held.waits_for_quiet)) continue;
      write_file_durably(file_of(job), spooled_text(held.report));
      forget_unfiled(JobId(job));
    }
  } catch (const std::exception& error) {
    return error.what();
  }
  return std::nullopt;
}

std::optional<message::Report> Spool::get(const JobId& job) const {
  if (const std::scoped_lock lock(mutex_); unfiled_.contains(job)) return unfiled_.at(job).report;
  const Path file = file_of(job);
  if (!std::filesystem::exists(file)) return std::nullopt;
  auto report = read_spooled(bytes_if_readable(file), file);
  std::error_code stays;
  if (!report) std::filesystem::rename(file, Path(file).replace_extension("damaged"), stays);
  return report;
}

void Spool::remove(const JobId& job) {
  const std::scoped_lock lock(mutex_);
  forget_unfiled(job);
  std::filesystem::remove(file_of(job));
}

std::vector<JobId> Spool::jobs() const {
  std::vector<JobId> found;
  for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
    if (entry.path().extension() == ".result" && is_hex(entry.path().stem().native(), 16))
      found.push_back({entry.path().stem()});
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace nightbench
