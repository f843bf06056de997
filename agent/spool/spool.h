#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "agent/spool/journal.h"
#include "base/files.h"
#include "protocol/messages.h"

namespace nightbench {

// Keeps results on disk until the coordinator acknowledges them. Most are acknowledged at once, and only pass
// through a Journal; the rest get a file each. See docs/architecture.md for the format. Different jobs may be
// handled from different threads, and only one Spool may be using the folders.
class Spool : Immovable {
 public:
  // Results that an earlier Spool left in journals are moved to files of their own.
  Spool(Path folder, Path journals);
  ~Spool();

  // With `later`, a result survives a crash at once, and a power cut once flush() has written its file.
  enum class Sync { now, later };
  // On return the result survives a crash or a power cut, unless the disk is full: then it is held in memory,
  // and can be delivered from there. `on_readable` is called as soon as get() can return the result, so that
  // it can be sent while the disk is still syncing.
  void put(
      const message::Report& report, Seconds now, const std::function<void()>& on_readable = [] {},
      Sync sync = Sync::now);
  // Writes a file for each result that is only in memory, or has been in a journal for a while. Returns the
  // error message if that fails. While a job `is_running`, it leaves those that were put with Sync::later.
  std::optional<std::string> flush(Seconds now, bool is_running = false);
  // Returns nothing for a damaged file, and renames it JOB.damaged. Throws for a newer format, and keeps it.
  std::optional<message::Report> get(const JobId& job) const;
  void remove(const JobId& job);
  // Lists the jobs whose results have a file of their own.
  std::vector<JobId> jobs() const;

 private:
  struct Unfiled {
    message::Report report;
    std::unique_ptr<Journal> journal;  // may be null, if the disk was full
    Seconds due = 0;                   // when flush() is to write its file
    bool waits_for_quiet = false;
  };

  Path file_of(const JobId& job) const;
  void recover(const Path& journal);
  std::unique_ptr<Journal> take_journal();
  void forget_unfiled(const JobId& job);

  Path folder_;
  Path journals_;
  mutable std::mutex mutex_;
  std::map<JobId, Unfiled> unfiled_;
  std::vector<std::unique_ptr<Journal>> empty_journals_;
};

}  // namespace nightbench
