#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "coordinator/scheduling/actions.h"
#include "storage/prepared_result.h"
#include "storage/sqlite.h"

namespace nightbench {

// Applies writes on a thread of its own, in order, while its owner goes on to the next message. The
// connection is that thread's from push() until drain() returns, and nobody else may use it meanwhile.
class WriteQueue : Immovable {
 public:
  explicit WriteQueue(Sqlite& database) : database_(database) {}
  // Waits for the write in hand, and drops the rest.
  ~WriteQueue();

  // If the thread is behind, the caller does the part of the work that needs no database.
  void push(std::vector<Write> writes);
  // Waits until every write is applied. If one failed, it throws, and the transaction must be rolled back.
  void drain();

 private:
  struct Entry {
    std::vector<Write> writes;
    std::map<size_t, PreparedResult> prepared;  // by the index of a write::Outcome
  };

  void apply(const Entry& entry);
  void apply_all();

  Sqlite& database_;
  std::mutex mutex_;
  std::condition_variable pushed_, drained_;
  std::deque<Entry> waiting_;
  std::atomic<size_t> unfinished_ = 0;  // those that wait, and the one in hand
  bool closing_ = false;
  std::exception_ptr failure_;
  std::thread thread_{[this] { apply_all(); }};  // last, since it uses the other members
};

}  // namespace nightbench
