#pragma once

#include <deque>
#include <future>
#include <map>

#include "base/immovable.h"
#include "protocol/messages.h"
#include "storage/database.h"
#include "storage/imports.h"

namespace nightbench {

// Takes large imports without keeping the coordinator from its agents. A file arrives in parts. Another
// thread reads it and checks all of it against the database, so that a bad one is refused before anything is
// stored. Then it is accepted: kept in the state folder, and stored a slice in each round, by the next
// coordinator if this one is stopped. Files are stored one after another.
class ImportQueue : Immovable {
 public:
  static constexpr Seconds kUsualSlice = 0.1;

  // `slice` is about how long each takes. With none, a file is stored at once and is never left to a
  // successor, which suits a coordinator that serves no fleet.
  ImportQueue(DatabasePath path, std::optional<Seconds> slice, Notice notice)
      : path_(std::move(path)), slice_(slice), notice_(std::move(notice)) {}
  ~ImportQueue();

  // Returns Stored while more is to be sent or waited for, and then Imported or a Refusal.
  Message receive(const message::ImportPart& part, Seconds now);
  // Call it in each round's transaction, or in some. `now` tells the rounds apart. If that transaction fails,
  // this object is stale.
  void advance(Sqlite& database, Seconds now);

 private:
  struct Entry {
    message::ImportPart request;  // without bytes
    int64_t received = 0;
    Seconds heard_at = 0;
    std::optional<Message> outcome{};
  };

  Path folder() const;
  Entry& entry_for(const message::ImportPart& part);
  void take_over_accepted(Seconds now);
  void forget_abandoned(Seconds now);
  // Both work on the first of waiting_, and return its outcome once it has one.
  std::optional<Message> await_checking();
  std::optional<Message> store_slice(Sqlite& database);

  DatabasePath path_;
  std::optional<Seconds> slice_;
  Notice notice_;
  bool has_taken_over_ = false;
  bool lacks_room_ = false;
  std::map<std::string, Entry> entries_;  // by id
  std::deque<std::string> waiting_;       // those that have arrived whole
  std::future<FileImport> checking_;
  std::optional<FileImport> storing_;
  std::optional<std::string> ended_;  // its files go in a later round, when its last slice is committed
  std::optional<Seconds> advanced_at_;
};

// Whether a file has been accepted, and the coordinator has not finished with it.
bool has_unfinished_import(const DatabasePath& path);

}  // namespace nightbench
