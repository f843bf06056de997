#include "storage/imports.h"

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/digest.h"
#include "storage/packed_records.h"
#include "storage/records.h"
#include "storage/results.h"
#include "storage/tidying.h"

namespace nightbench {
namespace {

using Supplied = std::map<std::string, std::string>;

// The unit is never lacking, only assumed; so another one corrects it.
bool says_all_of(const Supplied& more, Supplied less) {
  less.erase("--unit");
  return std::ranges::includes(more, less);
}

// Those that are not superseded, newest first.
std::vector<Result> current_imports(Sqlite& database, const char* column, const std::string& value) {
  std::vector<Result> earlier;
  Query row = database.query(
      fmt::format("SELECT number FROM result_rows r WHERE {} = ? AND NOT "
                  "EXISTS (SELECT 1 FROM result_rows WHERE supersedes = r.result_id) ORDER BY number DESC",
                  column),
      value);
  while (row.next()) earlier.push_back(from_record(stored_record(database, row.integer(0))));
  return earlier;
}

// What an earlier release made of these very bytes, and this one does not. The last is the file's first row.
std::vector<Result> outdated_readings(Sqlite& database, const std::string& hash,
                                      const LazyList<StoredResult>& results) {
  std::vector<Result> earlier = current_imports(database, "source_sha256", hash);
  if (earlier.empty()) return earlier;
  const std::set<std::string> measurements = distinct(results, [](const StoredResult& stored) {
    return from_record(stored.record).origin.value_or(Origin{}).measurement;
  });
  std::erase_if(earlier,
                [&](const Result& result) { return measurements.contains(result.origin->measurement); });
  return earlier;
}

void add_measurement(Sqlite& database, Result result, const std::string& log, bool replace,
                     std::vector<Result>& outdated, ImportCounts& counts) {
  if (was_purged(database, result)) {
    ++counts.purged;
    return;
  }
  const Supplied& supplied = result.origin->supplied;
  std::vector<Result> earlier = current_imports(database, "measurement", result.origin->measurement);
  if (earlier.empty() && !outdated.empty()) {
    earlier.push_back(std::move(outdated.back()));
    outdated.pop_back();
  }
  const auto knows_as_much = [&](const Result& other) {
    const Supplied& its = other.origin->supplied;
    const bool reads_otherwise =
        other.series_id != result.series_id || other.origin->measurement != result.origin->measurement;
    // A file that has grown may have namesakes of its earlier rows, from which those are now set apart.
    const bool is_newly_apart = std::ranges::any_of(
        std::array{"section", "occurrence"},
        [&](const char* name) { return result.params.contains(name) && !other.params.contains(name); });
    if (its == supplied && reads_otherwise &&
        (replace || is_newly_apart || other.origin->sha256 == result.origin->sha256))
      return false;
    return replace ? its == supplied : std::ranges::includes(its, supplied);
  };
  if (const auto same = std::ranges::find_if(earlier, knows_as_much); same != earlier.end()) {
    ++counts.present;
    counts.sweep = same->job.sweep_id;
    return;
  }
  const auto corrected = std::ranges::find_if(
      earlier, [&](const Result& other) { return replace || says_all_of(supplied, other.origin->supplied); });
  if (corrected != earlier.end()) {
    result.supersedes = corrected->id;
    ++counts.corrected;
  } else if (!earlier.empty()) {
    ++counts.doubled;
  }
  // It may go back to what a superseded import said, whose id is taken.
  while (find_result(database, result.id.text)) result.id = {short_hash(result.id.text)};
  insert_result(database, result, log);
  ++counts.added;
}

// Whether the database has the record. Throws an input error if it cannot take it.
bool has_record(Sqlite& database, const Result& result, const std::string& record_sha256) {
  if (Query known = database.query(
          "SELECT record_sha256, measurement FROM result_rows WHERE result_id = ? OR job_id = ?", result.id,
          result.job.id);
      known.next()) {
    // Two people may have imported one file, each under a name of their own.
    if (known.text(0) != record_sha256 && !(result.origin && known.text(1) == result.origin->measurement))
      throw input_error("result {} differs from the one that the database has under that id", result.id.text);
    return true;
  }
  // The coordinator could yet make a job of that id, and would then have two results for it.
  if (database.integer("SELECT 1 FROM sweeps WHERE sweep_id = ?", result.job.sweep_id) != 0) {
    throw input_error(
        "result {} is of sweep {}, which this database ran itself; import it into another, with --db",
        result.id.text, result.job.sweep_id.text);
  }
  if (database.integer("SELECT 1 FROM result_rows JOIN sweeps USING (sweep_id) WHERE result_id = ?",
                       result.supersedes) != 0)
    throw input_error("result {} claims to supersede one that was measured here", result.id.text);
  return false;
}

void add_record(Sqlite& database, const Result& result, const StoredResult& stored, ImportCounts& counts) {
  counts.sweep = result.job.sweep_id;
  if (was_purged(database, result)) {
    ++counts.purged;
  } else if (has_record(database, result, stored.record_sha256)) {
    ++counts.present;
  } else {
    insert_record(database, stored);
    ++counts.added;
  }
}

}  // namespace

void merge_record(Sqlite& database, const StoredResult& stored, ImportCounts& counts) {
  Result result = from_record(stored.record);
  const auto has = [&](const ResultId& id) {
    return database.integer("SELECT 1 FROM result_rows WHERE result_id = ?", id) != 0;
  };
  if (!result.origin || has(result.id) || has(result.supersedes) ||
      current_imports(database, "measurement", result.origin->measurement).empty())
    return add_record(database, result, stored, counts);
  std::vector<Result> none;
  counts.sweep = result.job.sweep_id;
  add_measurement(database, std::move(result), stored.log, false, none, counts);
}

void note_arrival(Sqlite& database, const SweepId& sweep) {
  if (!sweep.empty()) database.run("INSERT INTO arrival_rows VALUES (?, ?)", sweep, iso_now());
}

FileImport::FileImport(Sqlite& database, SourceFile source, LazyList<StoredResult> results, bool replace)
    : source_(std::move(source)), results_(std::move(results)), replace_(replace) {
  Digest digest;
  for (const std::string& piece : source_.pieces) {
    digest.add(piece);
    size_ += piece.size();
  }
  hash_ = digest.finish();
  if (database.integer("SELECT 1 FROM import_rows WHERE source_sha256 = ?", hash_) != 0)
    outdated_ = outdated_readings(database, hash_, results_);
  has_purged_ = database.integer("SELECT 1 FROM purged_rows LIMIT 1") != 0 &&
                std::ranges::any_of(results_, [&](const StoredResult& stored) {
                  return was_purged(database, from_record(stored.record));
                });
}

int64_t FileImport::check(Sqlite& database) const {
  // What the file's earlier results will have added, in the columns that has_record() reads.
  Sqlite added = Sqlite::temporary();
  const Transaction scratch(added);
  added.execute(
      "CREATE TABLE result_rows (result_id TEXT UNIQUE, job_id TEXT UNIQUE, record_sha256, measurement, "
      "sweep_id);"
      "CREATE TABLE sweeps (sweep_id)");
  for (const StoredResult& stored : results_) {
    const Result result = from_record(stored.record);
    if (is_measurement(result) || was_purged(database, result) ||
        has_record(database, result, stored.record_sha256) || has_record(added, result, stored.record_sha256))
      continue;
    added.run("INSERT INTO result_rows VALUES (?, ?, ?, ?, NULL)", result.id, result.job.id,
              stored.record_sha256, result.origin ? std::optional(result.origin->measurement) : std::nullopt);
  }
  return database.integer("SELECT max(number) FROM import_rows");
}

void FileImport::resume(Sqlite& database, int64_t imports_before) {
  Query row = database.query("SELECT number, results FROM import_rows WHERE source_sha256 = ? AND number > ?",
                             hash_, imports_before);
  if (!row.next()) return;
  import_row_ = row.integer(0);
  added_before_ = static_cast<size_t>(row.integer(1));
}

void FileImport::store_source(Sqlite& database) {
  if (database.integer("SELECT 1 FROM source_rows WHERE source_sha256 = ?", hash_) == 0) {
    database.run("INSERT INTO source_rows VALUES (?, zeroblob(?))", hash_, size_);
    database.write_blob({"source_rows", "content", database.last_inserted_row()}, source_.pieces);
  }
  database.run("INSERT INTO import_rows VALUES (NULL, ?, ?, ?, NULL, 0, ?)", hash_,
               Path(source_.name).filename().native(), source_.format, iso_now());
  import_row_ = database.last_inserted_row();
}

bool FileImport::store(Sqlite& database, std::optional<Seconds> duration) {
  const Seconds start = steady_now();
  Transaction transaction(database);
  while (next_ < results_.size()) {
    const auto stored = results_.at(next_++);
    Result result = from_record(stored->record);
    counts_.sweep = result.job.sweep_id;
    if (is_measurement(result)) {
      add_measurement(database, std::move(result), stored->log, replace_, outdated_, counts_);
    } else {
      add_record(database, result, *stored, counts_);
    }
    if (counts_.added > 0 && import_row_ == 0 && !has_purged_) store_source(database);
    if (duration && steady_now() >= start + *duration) break;
  }
  const bool is_done = next_ == results_.size();
  database.run("UPDATE import_rows SET sweep_id = ?, results = ? WHERE number = ?", counts_.sweep,
               added_before_ + counts_.added, import_row_);
  if (is_done && counts_.added > 0 && has_purged_) note_arrival(database, counts_.sweep);
  transaction.commit();
  if (is_done) {
    counts_.added += added_before_;
    counts_.present -= std::min(counts_.present, added_before_);
  }
  return is_done;
}

ImportCounts store_import(Sqlite& database, const SourceFile& source, const LazyList<StoredResult>& results,
                          bool replace) {
  FileImport whole(database, source, results, replace);
  whole.store(database, std::nullopt);
  return whole.counts();
}

std::optional<SweepId> find_sweep_of_results(Sqlite& database, const std::string& reference) {
  if (reference.empty()) return std::nullopt;
  Query row =
      reference == "last"
          ? database.query(
                "SELECT sweep_id FROM (SELECT * FROM (SELECT sweep_id, submitted_at AS at FROM sweeps "
                "ORDER BY number DESC LIMIT 1) "
                "UNION ALL SELECT * FROM (SELECT sweep_id, imported_at FROM import_rows "
                "ORDER BY number DESC LIMIT 1) "
                "UNION ALL SELECT * FROM (SELECT * FROM arrival_rows ORDER BY at DESC, rowid DESC LIMIT 1)) "
                "ORDER BY at DESC LIMIT 1")
          : database.query(
                "SELECT DISTINCT sweep_id FROM result_rows WHERE sweep_id >= ?1 AND sweep_id < ?1 || 'g' AND "
                "NOT EXISTS (SELECT 1 FROM result_rows WHERE sweep_name = ?1) LIMIT 2",
                reference);
  if (!row.next()) return std::nullopt;
  SweepId found{row.text(0)};
  if (row.next())
    throw input_error("more than one sweep has an id that starts with '{}'; give more digits", reference);
  return found;
}

}  // namespace nightbench
