#include "storage/purge.h"

#include <algorithm>

#include "base/clock.h"
#include "storage/blocks.h"
#include "storage/packed_records.h"
#include "storage/records.h"
#include "storage/tidying.h"

namespace nightbench {
namespace {

// In the order in which they are stored, so that work on them visits each page once.
std::vector<int64_t> positions_of(Sqlite& database, const std::vector<ResultId>& results) {
  std::vector<int64_t> positions = mapped(results, [&](const ResultId& id) {
    return database.integer("SELECT number FROM result_rows WHERE result_id = ?", id);
  });
  std::ranges::sort(positions);
  return positions;
}

void delete_result(Sqlite& database, int64_t position) {
  database.run(
      "INSERT INTO purged_rows SELECT number, result_id, record_sha256, measurement FROM result_rows WHERE "
      "number = ?",
      position);
  for (const char* sql :
       {"DELETE FROM sample_rows WHERE result = ?", "DELETE FROM metric_rows WHERE result = ?",
        "DELETE FROM request_rows WHERE result = ?", "DELETE FROM discarded_rows WHERE result = ?",
        "DELETE FROM label_rows WHERE result = ?", "DELETE FROM result_records WHERE result = ?",
        "DELETE FROM result_rows WHERE number = ?"})
    database.run(sql, position);
}

void index_shards_anew(Sqlite& database) {
  database.execute("DELETE FROM checkpoint_files");
  for (Query row = database.query("SELECT number FROM result_rows WHERE checkpoint_sha256 IS NOT NULL");
       row.next();) {
    const std::string record = stored_record(database, row.integer(0));
    if (record.empty()) continue;  // verify tells of it
    for (const auto& [file, checkpoint] : shard_rows(from_record(record)))
      database.run("INSERT OR IGNORE INTO checkpoint_files VALUES (?, ?)", file, checkpoint);
  }
}

void delete_content(Sqlite& database, const std::vector<ResultId>& results, const std::string& why) {
  Transaction transaction(database);
  const PurgeExtent extent = extent_of_purge(database, results);
  for (const int64_t position : positions_of(database, results)) delete_result(database, position);
  // `last` must go on meaning what it did, or the same purge again would take the night before.
  for (const SweepId& sweep : extent.sweeps) {
    database.run("INSERT INTO arrival_rows SELECT sweep_id, submitted_at FROM sweeps WHERE sweep_id = ?",
                 sweep);
    for (const char* table : {"scoring_rows", "jobs", "sweep_seats", "sweep_counts", "sweeps"})
      database.run(fmt::format("DELETE FROM {} WHERE sweep_id = ?", table), sweep);
  }
  for (const std::string& source : extent.sources) {
    database.run(
        "INSERT INTO arrival_rows SELECT sweep_id, imported_at FROM import_rows WHERE source_sha256 = ? AND "
        "sweep_id IS NOT NULL",
        source);
    for (const char* table : {"import_rows", "source_rows"})
      database.run(fmt::format("DELETE FROM {} WHERE source_sha256 = ?", table), source);
  }
  // Adding the withdrawal lists the blocks anew.
  database.execute("DELETE FROM block_values; DELETE FROM block_fields; DELETE FROM sealed_blocks");
  index_shards_anew(database);
  add_withdrawal(
      database,
      {WithdrawalKind::purge, iso_now(), why, results, {extent.sources.begin(), extent.sources.end()}});
  transaction.commit();
}

}  // namespace

bool names_any_result(std::string_view file, const std::set<ResultId>& results) {
  constexpr size_t kDigits = 16;
  // A file may be UTF-16.
  std::string text(file);
  std::erase(text, '\0');
  for (size_t at = 0; (at = text.find('"', at)) != std::string::npos; ++at) {
    if (at + kDigits + 1 < text.size() && text[at + kDigits + 1] == '"' &&
        results.contains({text.substr(at + 1, kDigits)}))
      return true;
  }
  return false;
}

std::vector<ResultId> with_those_superseded(Sqlite& database, std::set<ResultId> results) {
  std::vector<ResultId> all(results.begin(), results.end());
  for (size_t index = 0; index < all.size(); ++index) {
    Query row = database.query(
        "SELECT result_id FROM result_rows WHERE result_id = (SELECT supersedes FROM result_rows WHERE "
        "result_id = ?)",
        all[index]);
    if (row.next() && results.insert({row.text(0)}).second) all.push_back({row.text(0)});
  }
  return all;
}

PurgeExtent extent_of_purge(Sqlite& database, const std::vector<ResultId>& results) {
  PurgeExtent extent;
  std::set<std::string> hashes;
  for (const ResultId& id : results) {
    Query row = database.query(
        "SELECT s.sweep_id, s.finished_at, r.source_sha256 FROM result_rows r "
        "LEFT JOIN sweeps s USING (sweep_id) WHERE result_id = ?",
        id);
    if (!row.next()) continue;
    if (!row.is_null(0) && row.is_null(1))
      throw input_error("sweep {0} is unfinished; let it end, or run: nightbench cancel {0}", row.text(0));
    if (!row.is_null(0)) extent.sweeps.insert({row.text(0)});
    if (!row.is_null(2)) hashes.insert(row.text(2));
  }
  const std::set<ResultId> ids(results.begin(), results.end());
  for (Query row = database.query("SELECT source_sha256, content FROM source_rows"); row.next();) {
    if (hashes.contains(row.text(0)) || names_any_result(row.text(1), ids))
      extent.sources.insert(row.text(0));
  }
  return extent;
}

void purge_results(Sqlite& database, const std::vector<ResultId>& results, const std::string& why) {
  database.execute("PRAGMA secure_delete = ON");
  if (!results.empty()) delete_content(database, results, why);
  database.execute("VACUUM");
  if (database.integer("PRAGMA wal_checkpoint(TRUNCATE)") != 0)
    throw environment_error(
        "the results are deleted, but another program is reading {}, so their bytes may still be "
        "in it; stop that program, and run this again",
        database.path().native());
}

}  // namespace nightbench
