#include "storage/sqlite.h"

#include <sqlite3.h>

#include <algorithm>
#include <cerrno>

#include <fcntl.h>
#include <unistd.h>
#include "base/digest.h"
#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "base/urls/percent_coding.h"

namespace nightbench {
namespace {

Error sqlite_error(sqlite3* connection) {
  const int code = sqlite3_errcode(connection);
  const char* name = sqlite3_db_filename(connection, "main");
  const char* file = name == nullptr ? "the database" : *name == '\0' ? "a temporary database" : name;
  if (code == SQLITE_ERROR || code == SQLITE_TOOBIG || code == SQLITE_MISMATCH)
    return input_error("SQL: {}", sqlite3_errmsg(connection));
  const bool full =
      code == SQLITE_FULL || (code == SQLITE_IOERR && (sqlite3_system_errno(connection) == ENOSPC ||
                                                       sqlite3_system_errno(connection) == EDQUOT));
  if (full) return {Fault::disk_full, fmt::format("the disk of {} is full", file)};
  return {code == SQLITE_NOTADB ? Fault::input : Fault::environment,
          fmt::format("{}: {}", file, sqlite3_errmsg(connection))};
}

void check_sqlite(int code, sqlite3_stmt* statement) {
  if (code != SQLITE_OK) throw sqlite_error(sqlite3_db_handle(statement));
}

// A read-only connection could still write other files, through ATTACH and VACUUM INTO.
int allow_only_reading(void* /*context*/, int action, const char* name, const char* argument,
                       const char* /*schema*/, const char* /*view*/) {
  constexpr auto kInspecting =
      spellings("table_info", "table_xinfo", "table_list", "index_list", "index_info", "foreign_key_list",
                "foreign_key_check", "integrity_check", "quick_check");
  if (action == SQLITE_PRAGMA)
    return argument == nullptr || std::ranges::count(kInspecting, lowercase(name)) > 0 ? SQLITE_OK
                                                                                       : SQLITE_DENY;
  const bool escapes = action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                       action == SQLITE_SAVEPOINT;
  return escapes ? SQLITE_DENY : SQLITE_OK;
}

void sql_sha256(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  if (sqlite3_value_type(values[0]) == SQLITE_NULL) return;
  const auto* bytes = static_cast<const char*>(sqlite3_value_blob(values[0]));
  const std::string hash = sha256({bytes, static_cast<size_t>(sqlite3_value_bytes(values[0]))});
  sqlite3_result_text(context, hash.c_str(), -1, SQLITE_TRANSIENT);
}

// A short log suits small commits, since writing over a file is quicker to sync than making it longer. Large
// commits change the same pages of the indexes again and again, and a long log copies each just once.
int checkpoint_if_due(void* logged_pages, sqlite3* connection, const char* name, int pages) {
  const int before = std::exchange(*static_cast<int*>(logged_pages), pages);
  const int committed = pages > before ? pages - before : pages;
  if (pages >= std::clamp(16 * std::min(committed, 1 << 20), 1000, 32'000))
    sqlite3_wal_checkpoint_v2(connection, name, SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
  return SQLITE_OK;
}

// Leaving WAL mode needs the file alone, so it fails, harmlessly, while any other connection is open.
void drop_log(const std::string& file) {
  sqlite3* connection = nullptr;
  if (sqlite3_open_v2(file.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK)
    sqlite3_exec(connection, "PRAGMA journal_mode = DELETE", nullptr, nullptr, nullptr);
  sqlite3_close_v2(connection);
}

using OpenBlob = std::unique_ptr<sqlite3_blob, int (*)(sqlite3_blob*)>;

OpenBlob open_blob(sqlite3* connection, const Sqlite::BlobPlace& place, bool for_writing) {
  sqlite3_blob* blob = nullptr;
  if (sqlite3_blob_open(connection, "main", place.table, place.column, place.row, for_writing ? 1 : 0,
                        &blob) != SQLITE_OK)
    throw sqlite_error(connection);
  return {blob, sqlite3_blob_close};
}

// SQLite gives the log and its index the mode of the database.
std::string name_to_open(const Path& path, Sqlite::Access access) {
  if (access == Sqlite::Access::frozen) return "file:" + percent_encoded(path.native()) + "?immutable=1";
  if (access == Sqlite::Access::write && !std::filesystem::exists(path))
    const Descriptor made(::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  return path;
}

}  // namespace

Query::~Query() {
  if (statement_ == nullptr) return;
  sqlite3_reset(statement_);
  sqlite3_clear_bindings(statement_);
}

void Query::bind(std::nullopt_t /*null*/) {
  check_sqlite(sqlite3_bind_null(statement_, ++bound_), statement_);
}
void Query::bind(double number) {
  check_sqlite(sqlite3_bind_double(statement_, ++bound_, number), statement_);
}
void Query::bind_integer(int64_t number) {
  check_sqlite(sqlite3_bind_int64(statement_, ++bound_, number), statement_);
}

// A null pointer would bind NULL in place of the empty text.
void Query::bind(std::string_view text) {
  check_sqlite(sqlite3_bind_text64(statement_, ++bound_, text.empty() ? "" : text.data(), text.size(),
                                   SQLITE_TRANSIENT, SQLITE_UTF8),
               statement_);
}

void Query::bind(Blob blob) {
  check_sqlite(sqlite3_bind_blob64(statement_, ++bound_, blob.bytes.empty() ? "" : blob.bytes.data(),
                                   blob.bytes.size(), SQLITE_TRANSIENT),
               statement_);
}

void Query::bind_value(const std::optional<Value>& value) {
  if (!value) {
    bind(std::nullopt);
  } else if (value->is_integer() || value->is_bool()) {
    bind_integer(value->is_bool() ? static_cast<int64_t>(value->flag()) : value->integer());
  } else if (value->is_number()) {
    bind(value->number());
  } else if (value->is_text()) {
    bind(value->text());
  } else {
    bind(value->spelled());
  }
}

bool Query::next() {
  const int code = sqlite3_step(statement_);
  if (code != SQLITE_ROW && code != SQLITE_DONE) throw sqlite_error(sqlite3_db_handle(statement_));
  return code == SQLITE_ROW;
}

int Query::columns() const { return sqlite3_column_count(statement_); }
std::string Query::name(int column) const { return sqlite3_column_name(statement_, column); }
bool Query::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
bool Query::is_blob(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_BLOB; }
int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_, column); }
double Query::number(int column) const { return sqlite3_column_double(statement_, column); }

std::string Query::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return bytes == nullptr ? ""
                          : std::string(bytes, static_cast<size_t>(sqlite3_column_bytes(statement_, column)));
}

std::optional<std::string> Query::optional_text(int column) const {
  return is_null(column) ? std::nullopt : std::optional(text(column));
}

std::optional<Value> Query::value(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_NULL: return std::nullopt;
    case SQLITE_INTEGER: return integer(column);
    case SQLITE_FLOAT: return number(column);
    default: {
      std::string bytes = text(column);
      return find_invalid_utf8(bytes) ? to_hex(bytes) : std::move(bytes);
    }
  }
}

void Sqlite::Close::operator()(sqlite3* connection) const {
  const std::string file = settles ? sqlite3_db_filename(connection, "main") : "";
  const bool writes = settles && sqlite3_db_readonly(connection, "main") == 0;
  if (writes) {
    // A reader that outlasts this settles the database when it closes.
    sqlite3_busy_timeout(connection, 5'000);
    sqlite3_wal_checkpoint_v2(connection, "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr, nullptr);
  }
  sqlite3_close_v2(connection);
  if (writes || (settles && ::access((file + "-wal").c_str(), W_OK) == 0)) drop_log(file);
}
void Sqlite::Close::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Sqlite::Sqlite(const Path& path, Access access)
    : Sqlite(std::filesystem::absolute(path), name_to_open(std::filesystem::absolute(path), access).c_str(),
             access == Access::write ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY | SQLITE_OPEN_URI) {}

Sqlite::Sqlite(Path path, const char* name, int flags) : path_(std::move(path)) {
  // Counting its memory makes SQLite take a lock at each allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  sqlite3* connection = nullptr;
  const int code = sqlite3_open_v2(name, &connection, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  if (code != SQLITE_OK)
    throw environment_error("cannot open the database {}: {}", path_.native(), sqlite3_errstr(code));
  set_patience(kUsualPatience);
  sqlite3_create_function(connection, "sha256", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, nullptr, sql_sha256,
                          nullptr, nullptr);
}

Sqlite Sqlite::temporary() { return {"a temporary database", "", SQLITE_OPEN_READWRITE}; }

void Sqlite::set_patience(double seconds) {
  sqlite3_busy_timeout(connection_.get(), static_cast<int>(1000 * seconds));
}

// Through SQLite's own descriptor: closing another one would drop the locks of every connection here.
bool Sqlite::expects_log() {
  constexpr int kWriteVersionAt = 18;
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  char version = 0;
  return file->pMethods->xRead(file, &version, 1, kWriteVersionAt) == SQLITE_OK && version == 2;
}

void Sqlite::copy_to(const Path& file) {
  Sqlite copy(file, Access::write);
  copy_into(copy);
  copy.execute("PRAGMA journal_mode = DELETE");
}

Sqlite Sqlite::temporary_copy() {
  Sqlite copy(path_, "", SQLITE_OPEN_READWRITE);
  copy_into(copy);
  return copy;
}

void Sqlite::copy_into(Sqlite& copy) {
  sqlite3_backup* backup = sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) throw sqlite_error(copy.connection_.get());
  // All pages in one step, since a writer's commit between two steps would start it again.
  const int stepped = sqlite3_backup_step(backup, -1);
  if (sqlite3_backup_finish(backup) != SQLITE_OK) throw sqlite_error(copy.connection_.get());
  if (stepped != SQLITE_DONE)
    throw environment_error("cannot copy {}: {}", path_.native(), sqlite3_errstr(stepped));
}

void Sqlite::execute(const std::string& script) {
  if (sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    throw sqlite_error(connection_.get());
}

bool Sqlite::try_execute(const std::string& script) {
  const int code = sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK && code != SQLITE_BUSY) throw sqlite_error(connection_.get());
  return code == SQLITE_OK;
}

sqlite3_stmt* Sqlite::prepared(std::string_view sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) return found->second.get();
  const std::string text(sql);
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), text.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    throw sqlite_error(connection_.get());
  statements_[text].reset(statement);
  return statement;
}

void Sqlite::write_blob(const BlobPlace& place, const LazyList<std::string>& pieces) {
  const OpenBlob blob = open_blob(connection_.get(), place, true);
  for (int at = 0; const std::string& piece : pieces) {
    const auto size = static_cast<int>(piece.size());
    if (sqlite3_blob_write(blob.get(), piece.data(), size, at) != SQLITE_OK)
      throw sqlite_error(connection_.get());
    at += size;
  }
}

void Sqlite::read_blob(const BlobPlace& place, const std::function<void(std::string_view)>& visit) {
  constexpr int kMostAtOnce = 1 << 18;
  const OpenBlob blob = open_blob(connection_.get(), place, false);
  std::string piece;
  for (int at = 0, size = 0; at < sqlite3_blob_bytes(blob.get()); at += size) {
    size = std::min(kMostAtOnce, sqlite3_blob_bytes(blob.get()) - at);
    piece.resize(static_cast<size_t>(size));
    if (sqlite3_blob_read(blob.get(), piece.data(), size, at) != SQLITE_OK)
      throw sqlite_error(connection_.get());
    visit(piece);
  }
}

Query Sqlite::user_query(const std::string& sql) {
  sqlite3* connection = connection_.get();
  const auto prepare = [&](const char*& text) {
    sqlite3_stmt* statement = nullptr;
    sqlite3_set_authorizer(connection, allow_only_reading, nullptr);
    const int code = sqlite3_prepare_v2(connection, text, -1, &statement, &text);
    std::unique_ptr<sqlite3_stmt, Close> owned(statement);
    const std::string reason = sqlite3_errmsg(connection);
    sqlite3_set_authorizer(connection, nullptr, nullptr);
    if (code == SQLITE_AUTH || reason.starts_with("cannot modify") ||
        (owned && sqlite3_stmt_readonly(statement) == 0)) {
      throw input_error("sql is read-only, and this statement would change something");
    }
    if (code != SQLITE_OK) throw sqlite_error(connection);
    return owned;
  };
  const char* rest = sql.c_str();
  auto statement = prepare(rest);
  if (!statement) throw input_error("the query is empty");
  if (prepare(rest)) throw input_error("sql runs one statement at a time");
  return Query((statements_[sql] = std::move(statement)).get());
}

void Sqlite::define(const char* name, Function function) {
  const auto call = [](sqlite3_context* context, int /*count*/, sqlite3_value** values) {
    const auto* bytes = static_cast<const char*>(sqlite3_value_blob(values[0]));
    const auto defined = reinterpret_cast<Function>(sqlite3_user_data(context));
    if (const auto text = defined({bytes, static_cast<size_t>(sqlite3_value_bytes(values[0]))}))
      sqlite3_result_text(context, text->c_str(), -1, SQLITE_TRANSIENT);
  };
  sqlite3_create_function(connection_.get(), name, 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                          reinterpret_cast<void*>(function), call, nullptr, nullptr);
}

bool Sqlite::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

void Sqlite::pace_checkpoints() {
  sqlite3_wal_hook(connection_.get(), checkpoint_if_due, logged_pages_.get());
}

void Sqlite::checkpoint() {
  sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_PASSIVE, nullptr, nullptr);
}

int64_t Sqlite::last_inserted_row() const { return sqlite3_last_insert_rowid(connection_.get()); }

Transaction::Transaction(Sqlite& database) : database_(database), outermost_(!database.in_transaction()) {
  database_.run("SAVEPOINT nightbench");
}

Transaction::~Transaction() {
  try {
    if (open_) database_.execute(outermost_ ? "ROLLBACK" : "ROLLBACK TO nightbench; RELEASE nightbench");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after a full disk, SQLite has rolled
                                     // back already
  }
}

void Transaction::commit() {
  database_.run("RELEASE nightbench");
  open_ = false;
}

}  // namespace nightbench
