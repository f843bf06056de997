#include "coordinator/write_queue.h"

#include "coordinator/persistence.h"

namespace nightbench {

WriteQueue::~WriteQueue() {
  {
    const std::scoped_lock lock(mutex_);
    closing_ = true;
  }
  pushed_.notify_one();
  thread_.join();
}

void WriteQueue::push(std::vector<Write> writes) {
  if (writes.empty()) return;
  constexpr size_t kBehind = 4;
  Entry entry{std::move(writes), {}};
  try {
    for (size_t index = 0; index < entry.writes.size() && unfinished_ >= kBehind; ++index) {
      if (const auto* outcome = std::get_if<write::Outcome>(&entry.writes[index]))
        entry.prepared.emplace(index, prepare_result(outcome->result));
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the thread meets the same error, and keeps it
  }
  {
    const std::scoped_lock lock(mutex_);
    waiting_.push_back(std::move(entry));
    ++unfinished_;
  }
  pushed_.notify_one();
}

void WriteQueue::drain() {
  std::unique_lock lock(mutex_);
  drained_.wait(lock, [&] { return unfinished_ == 0; });
  if (!failure_) return;
  try {
    std::rethrow_exception(failure_);
  } catch (const Error& error) {
    // It is no fault of the message that is being handled now, and must end the round.
    throw Error(error.fault() == Fault::disk_full ? Fault::disk_full : Fault::environment, error.what());
  }
}

void WriteQueue::apply(const Entry& entry) {
  for (size_t index = 0; index < entry.writes.size(); ++index) {
    if (const auto prepared = entry.prepared.find(index); prepared != entry.prepared.end()) {
      store_outcome(database_, std::get<write::Outcome>(entry.writes[index]), prepared->second);
    } else {
      apply_write(database_, entry.writes[index]);
    }
  }
}

void WriteQueue::apply_all() {
  for (std::unique_lock lock(mutex_);;) {
    pushed_.wait(lock, [&] { return closing_ || !waiting_.empty(); });
    if (closing_) return;
    Entry entry = std::move(waiting_.front());
    waiting_.pop_front();
    std::exception_ptr failure = failure_;
    lock.unlock();
    try {
      // After a failure SQLite may have rolled back, and a later write would then be committed by itself.
      if (!failure) apply(entry);
    } catch (...) {
      failure = std::current_exception();
    }
    entry = {};
    lock.lock();
    failure_ = failure;
    if (--unfinished_ == 0) drained_.notify_one();
  }
}

}  // namespace nightbench
