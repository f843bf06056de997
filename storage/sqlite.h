#pragma once

// A thin layer over SQLite. Values only ever reach it bound to a statement. A connection is for one thread.

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/lazy_list.h"
#include "base/value.h"
#include "core/ids.h"

struct sqlite3;
struct sqlite3_stmt;

namespace nightbench {

// Bytes that must not be taken for text.
struct Blob {
  std::string_view bytes;
};

// One use of a prepared statement, which the destructor resets.
class Query {
 public:
  explicit Query(sqlite3_stmt* statement) : statement_(statement) {}
  Query(Query&& other) noexcept
      : statement_(std::exchange(other.statement_, nullptr)), bound_(other.bound_) {}
  Query& operator=(Query&&) = delete;
  ~Query();

  // Each binds the next `?`. An empty id or optional is NULL.
  void bind(std::nullopt_t null);
  void bind(double number);
  void bind(std::string_view text);
  void bind(Blob blob);
  // A list is bound as JSON.
  void bind_value(const std::optional<Value>& value);
  void bind(std::integral auto number) { bind_integer(static_cast<int64_t>(number)); }
  template <class Kind>
  void bind(const Id<Kind>& id) {
    id.empty() ? bind(std::nullopt) : bind(std::string_view(id.text));
  }
  template <class T>
  void bind(const std::optional<T>& value) {
    value ? bind(*value) : bind(std::nullopt);
  }

  // Moves to the next row; false after the last.
  bool next();

  int columns() const;
  std::string name(int column) const;
  bool is_null(int column) const;
  bool is_blob(int column) const;
  int64_t integer(int column) const;
  double number(int column) const;
  std::string text(int column) const;  // empty for NULL
  std::optional<std::string> optional_text(int column) const;
  // Returns the value in the column's own type. A blob is text if it is UTF-8, and else its hex digits.
  std::optional<Value> value(int column) const;

 private:
  void bind_integer(int64_t number);

  sqlite3_stmt* statement_;
  int bound_ = 0;
};

class Sqlite {
 public:
  // `frozen` reads a file that nothing can write, and needs no file beside it.
  enum class Access { read, write, frozen };

  // For writing, a missing file is made, for this user alone. SQL has the function sha256(X), which gives hex
  // digits.
  Sqlite(const Path& path, Access access);

  // An empty database. What outgrows its cache goes to a file that has no name, and ends with it.
  static Sqlite temporary();

  const Path& path() const { return path_; }
  // Copies a consistent snapshot of the database into a single file.
  void copy_to(const Path& file);
  Sqlite temporary_copy();

  // Whether the file's header says that it is in WAL mode, even if there is no log file. It takes no lock.
  bool expects_log();
  static constexpr double kUsualPatience = 30;
  // How long a statement waits for another connection's lock.
  void set_patience(double seconds);
  // Has the connection, when it closes, copy the write-ahead log into the database. If no other connection
  // is left, the database becomes one file with no log, which opens even where nothing can be written.
  void settle_on_close() { connection_.get_deleter().settles = true; }
  bool in_transaction() const;
  int64_t last_inserted_row() const;
  // Turns on automatic WAL checkpoints, at an interval in pages that adapts to the size of commits.
  void pace_checkpoints();
  // Copies what it can of the log into the database now, without waiting for any reader.
  void checkpoint();
  // Gives SQL a function of one text or blob. It must not throw.
  using Function = std::optional<std::string> (*)(std::string_view);
  void define(const char* name, Function function);

  // Runs any number of statements, with nothing to bind.
  void execute(const std::string& script);
  // Like execute(), but returns false if another connection's lock was in the way.
  bool try_execute(const std::string& script);

  // `sql` is prepared once and kept, so only one Query of it may be alive at a time.
  template <class... Values>
  Query query(std::string_view sql, const Values&... values) {
    Query query(prepared(sql));
    (query.bind(values), ...);
    return query;
  }
  template <class... Values>
  void run(std::string_view sql, const Values&... values) {
    query(sql, values...).next();
  }
  // The first column of the first row; 0 if there is none.
  template <class... Values>
  int64_t integer(std::string_view sql, const Values&... values) {
    Query row = query(sql, values...);
    return row.next() ? row.integer(0) : 0;
  }

  // One value of a table, for reading and writing one that may be too large for memory.
  struct BlobPlace {
    const char* table;
    const char* column;
    int64_t row;
  };
  // Writes over a blob of the pieces' size, such as zeroblob() makes.
  void write_blob(const BlobPlace& place, const LazyList<std::string>& pieces);
  void read_blob(const BlobPlace& place, const std::function<void(std::string_view)>& visit);

  // Prepares a user's SQL. Throws an input error unless it is one statement that only reads this database.
  Query user_query(const std::string& sql);

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
    bool settles;
  };
  Sqlite(Path path, const char* name, int flags);
  void copy_into(Sqlite& copy);
  sqlite3_stmt* prepared(std::string_view sql);

  Path path_;
  std::unique_ptr<int> logged_pages_ = std::make_unique<int>();  // SQLite has its address
  std::unique_ptr<sqlite3, Close> connection_;
  std::map<std::string, std::unique_ptr<sqlite3_stmt, Close>, std::less<>> statements_;
};

// Rolls back unless it is committed. On a read-only connection it holds one snapshot. Transactions may nest;
// an inner one takes effect when the outermost commits.
class Transaction : Immovable {
 public:
  explicit Transaction(Sqlite& database);
  ~Transaction();

  void commit();

 private:
  Sqlite& database_;
  bool outermost_;
  bool open_ = true;
};

}  // namespace nightbench
