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

// Results that the coordinator has not acknowledged. Most are within a moment, and spend that in a journal;
// the rest get a file each. See docs/architecture.md for the format. Different jobs may be handled from
// different threads, and only one Spool may be using the folders.
class Spool {
 public:
  // What an earlier one left in journals gets its file now.
  Spool(Path folder, Path journals);
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  // Once it returns, the result survives a crash or a power cut; unless the disk is full, when it is held in
  // memory, and can be delivered from there. `on_readable` is called as soon as get() has it, so that it
  // can travel while the disk is busy with it.
  void put(const message::Report& report, Seconds now, const std::function<void()>& on_readable = [] {});
  // Gives a file to what is held in memory, and to what has been in a journal for a while. Returns why it
  // cannot, if so.
  std::optional<std::string> flush(Seconds now);
  // Nothing if the file is damaged; it is then renamed to JOB.damaged. Throws for a newer format, untouched.
  std::optional<message::Report> get(const JobId& job) const;
  void remove(const JobId& job);
  // Those that have a file.
  std::vector<JobId> jobs() const;

 private:
  struct Unfiled {
    message::Report report;
    std::unique_ptr<Journal> journal;  // perhaps none, if the disk was full
    Seconds due = 0;                   // for a file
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
