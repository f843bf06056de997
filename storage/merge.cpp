#include "storage/merge.h"

#include <fcntl.h>

#include "base/digest.h"
#include "storage/imports.h"
#include "storage/packed_records.h"
#include "storage/purge.h"
#include "storage/tidying.h"
#include "storage/verify.h"

namespace nightbench {
namespace {

// A coordinator stores a part between two of its rounds.
constexpr size_t kMostResultsInPart = 200, kMostBytesInPart = size_t{8} << 20;

void merge_source(Sqlite& database, const ImportEntry& entry, const std::string& bytes) {
  const std::string hash = sha256(bytes);
  if (database.integer("SELECT 1 FROM source_rows WHERE source_sha256 = ?", hash) != 0) return;
  std::set<ResultId> purged;
  for (Query row = database.query("SELECT result_id FROM purged_rows"); row.next();)
    purged.insert({row.text(0)});
  for (const Withdrawal& withdrawal : all_withdrawals(database)) {
    if (std::ranges::count(withdrawal.sources, hash) > 0) return;
  }
  if (!purged.empty() && names_any_result(bytes, purged)) return;
  database.run("INSERT INTO source_rows VALUES (?, ?)", hash, Blob{bytes});
  database.run("INSERT INTO import_rows VALUES (NULL, ?, ?, ?, ?, ?, ?)", hash, entry.file, entry.format,
               entry.sweep, entry.results, entry.imported_at);
}

void visit_results(Sqlite& other, const std::function<void(MergePart&&)>& visit) {
  MergePart part;
  size_t bytes = 0;
  for (Query row = other.query(
           "SELECT number, record_sha256, log FROM result_rows JOIN result_records ON result = number "
           "ORDER BY number");
       row.next();) {
    const StoredResult& stored = part.results.emplace_back(
        StoredResult{stored_record(other, row.integer(0)), row.text(1), row.text(2)});
    bytes += stored.record.size() + stored.log.size();
    if (part.results.size() < kMostResultsInPart && bytes < kMostBytesInPart) continue;
    visit(std::exchange(part, {}));
    bytes = 0;
  }
  visit(std::move(part));
}

}  // namespace

bool is_database_file(const Path& file) {
  constexpr std::string_view kStart = "SQLite format 3";
  if (!std::filesystem::is_regular_file(file)) return false;
  std::string start(kStart.size(), '\0');
  read_some(open_file(file, O_RDONLY), start.data(), start.size(), file);
  return start == kStart;
}

void for_each_part(Sqlite& other, const std::function<void(MergePart&&)>& visit) {
  const Transaction snapshot(other);
  if (const ChainCheck chain = check_chain(other, ""); !chain.faults.empty())
    throw input_error("it does not verify: {}", chain.faults.front());
  for (Query row = other.query("SELECT file, format, sweep_id, results, imported_at, content FROM imports");
       row.next();) {
    visit({.source = ImportEntry{row.text(0), row.text(1), {row.text(2)}, row.integer(3), row.text(4)},
           .bytes = row.text(5)});
  }
  visit_results(other, visit);
  for (Withdrawal& withdrawal : all_withdrawals(other)) visit({.withdrawals = {std::move(withdrawal)}});
  for (Query row = other.query("SELECT kind, text, group_concat(result_id) FROM labels GROUP BY 1, 2");
       row.next();) {
    const auto ids = mapped(split(row.text(2), ','), [](const std::string& id) { return ResultId{id}; });
    visit({.labels = {{parse_name<LabelKind>(row.text(0)), row.text(1), ids}}});
  }
}

void merge_part(Sqlite& database, const MergePart& part, ImportCounts& counts) {
  Transaction transaction(database);
  if (part.source) merge_source(database, *part.source, part.bytes);
  SweepId newest;
  for (const StoredResult& stored : part.results) {
    const size_t before = counts.added;
    merge_record(database, stored, counts);
    if (counts.added > before) newest = counts.sweep;
  }
  note_arrival(database, newest);
  for (const Withdrawal& withdrawal : part.withdrawals)
    counts.remarks += add_withdrawal(database, withdrawal);
  for (const Label& label : part.labels) counts.remarks += add_label(database, label);
  transaction.commit();
}

}  // namespace nightbench
