#include "storage/verify.h"

#include <cmath>

#include "base/digest.h"
#include "base/json.h"
#include "core/tidying.h"
#include "storage/blocks.h"
#include "storage/database.h"
#include "storage/packed_records.h"
#include "storage/records.h"

namespace nightbench {
namespace {

std::string shown(const std::optional<Value>& value) {
  return value ? shorten(value->spelled(), 80) : "NULL";
}

// A mean or a deviation may have been summed by a machine that rounds otherwise.
bool is_same_stored(const std::optional<Value>& a, const std::optional<Value>& b, const std::string& column) {
  if (a == b) return true;
  return (column == "mean" || column == "stdev" || column == "p95") && a && b && a->is_number() &&
         b->is_number() && std::abs(a->number() - b->number()) <= 1e-12 * std::abs(b->number());
}

std::optional<std::string> first_difference(Sqlite& database, int64_t position, const DerivedRows& derived) {
  Query stored = database.query(derived.select, position);
  for (const DerivedRows::Row& row : derived.rows) {
    const std::string place = derived.view == "results" ? ""
                              : derived.view == "samples"
                                  ? fmt::format(" for {} at {}", shown(row[0]), shown(row[1]))
                                  : " for " + shown(row[0]);
    if (!stored.next()) return fmt::format("{} lacks its row{}", derived.view, place);
    for (int column = 0; column < stored.columns(); ++column) {
      const std::optional<Value>& wanted = row[static_cast<size_t>(column)];
      // It would read as the same text, but no query would match it.
      if (stored.is_blob(column))
        return fmt::format("{}.{}{} has become a blob", derived.view, stored.name(column), place);
      if (!is_same_stored(stored.value(column), wanted, stored.name(column))) {
        return fmt::format("{}.{}{} is {}, but its record says {}", derived.view, stored.name(column), place,
                           shown(stored.value(column)), shown(wanted));
      }
    }
  }
  return stored.next() ? std::optional(derived.view + " has a row that its record lacks") : std::nullopt;
}

class ChainChecker {
 public:
  explicit ChainChecker(Sqlite& database) : database_(database) {}

  ChainCheck run(const std::string& expected) && {
    check_.head = chain_start();
    std::string stored_link = chain_start();
    Query row = database_.query(
        "SELECT p.position, c.chain_sha256, coalesce(r.result_id, g.result_id), "
        "coalesce(r.record_sha256, g.record_sha256, sha256(w.record)), b.result, w.record, r.number, "
        "r.retracted_by "
        "FROM (SELECT result AS position FROM chain_rows UNION SELECT number FROM result_rows "
        "UNION SELECT result FROM result_records UNION SELECT result FROM metric_rows "
        "UNION SELECT number FROM withdrawal_rows UNION SELECT number FROM purged_rows) p "
        "LEFT JOIN chain_rows c ON c.result = p.position LEFT JOIN result_rows r ON r.number = p.position "
        "LEFT JOIN result_records b ON b.result = p.position LEFT JOIN purged_rows g ON g.number = "
        "p.position "
        "LEFT JOIN withdrawal_rows w ON w.number = p.position ORDER BY p.position");
    while (row.next()) {
      const std::string before = std::exchange(stored_link, row.is_null(1) ? stored_link : row.text(1));
      const bool is_withdrawal = row.is_null(2);
      if (is_withdrawal && row.is_null(5)) {
        fault(fmt::format("the result at position {} has been removed", row.integer(0)));
        continue;
      }
      const std::string title = is_withdrawal
                                    ? fmt::format("the withdrawal at position {}", row.integer(0))
                                    : fmt::format("result {} (position {})", row.text(2), row.integer(0));
      if (row.is_null(1)) {
        fault(title + " is not in the chain");
      } else if (chain_link(before, row.text(3)) != stored_link) {
        fault(title +
              " does not follow from the link before it: results were removed, reordered or replaced");
      }
      if (!row.is_null(6)) {
        check_record(title, row.integer(0), stored_record(database_, row.integer(0)), row.text(3));
        if (!row.is_null(7)) marked_retracted_[row.text(2)] = row.integer(7);
      } else {
        check_.head = chain_link(check_.head, row.text(3));
        is_withdrawal ? replay(title, row.integer(0), row.text(5)) : note_purged(row.text(2));
      }
      if (check_.head == expected) check_.expected_after = check_.results;
    }
    check_withdrawn();
    check_views();
    check_sources();
    check_shards();
    check_blocks();
    return std::move(check_);
  }

 private:
  void fault(const std::string& text) {
    if (++check_.fault_count <= ChainCheck::kMostFaultsKept) check_.faults.push_back(text);
  }

  void check_record(const std::string& title, int64_t position, const std::string& record,
                    const std::string& hash) {
    ++check_.results;
    const std::string actual = sha256(record);
    check_.head = chain_link(check_.head, actual);
    if (actual != hash) {
      fault(title +
            (record.empty() ? " has lost its record" : " has been edited: its record has another hash"));
      return;
    }
    try {
      for (auto& shard : shard_rows(from_record(record))) shards_.insert(std::move(shard));
      for (const DerivedRows& derived : derived_rows(record)) {
        if (const auto difference = first_difference(database_, position, derived))
          fault(fmt::format("{} has been edited: {}", title, *difference));
      }
    } catch (const Error& error) {
      if (error.fault() != Fault::input) throw;
      fault(fmt::format("{} cannot be read: {}", title, error.what()));
    }
  }

  void note_purged(const std::string& id) {
    ++check_.purged;
    unexplained_.insert(id);
  }

  void replay(const std::string& title, int64_t position, const std::string& record) try {
    const auto withdrawal = from_json_text<Withdrawal>(record);
    has_purge_ = has_purge_ || withdrawal.kind == WithdrawalKind::purge;
    for (const ResultId& id : withdrawal.results) {
      if (withdrawal.kind == WithdrawalKind::purge) {
        unexplained_.erase(id.text);
        continue;
      }
      const bool is_latest = withdrawal.at >= decided_at_[id.text];
      if (is_latest) decided_at_[id.text] = withdrawal.at;
      if (!is_latest || database_.integer("SELECT 1 FROM result_rows WHERE result_id = ? AND number < ?", id,
                                          position) == 0)
        continue;
      retracted_[id.text] = position;
      if (withdrawal.kind == WithdrawalKind::reinstate) retracted_.erase(id.text);
    }
  } catch (const Error& error) {
    if (error.fault() != Fault::input) throw;
    fault(fmt::format("{} cannot be read: {}", title, error.what()));
  }

  void check_withdrawn() {
    check_.retracted = retracted_.size();
    for (const std::string& id : unexplained_)
      fault(fmt::format("result {} has been removed, and not by a purge", id));
    for (const auto& [id, position] : marked_retracted_) {
      if (lookup(retracted_, id) != position)
        fault(fmt::format("result {} is hidden, but no retraction names it", id));
    }
    for (const auto& entry : retracted_) {
      if (!marked_retracted_.contains(entry.first))
        fault(fmt::format("result {} was retracted, but counts again", entry.first));
    }
  }

  void check_views() {
    Sqlite fresh = scratch_database();
    for (Query view = fresh.query("SELECT name, sql FROM sqlite_master WHERE type = 'view'"); view.next();) {
      if (database_.integer("SELECT 1 FROM sqlite_master WHERE name = ? AND sql = ?", view.text(0),
                            view.text(1)) == 0)
        fault(fmt::format("the view {} has been changed", view.text(0)));
    }
  }

  void check_sources() {
    for (Query source = database_.query(
             "SELECT source_sha256, rowid, typeof(content) IN ('blob', 'text') FROM source_rows");
         source.next();) {
      Digest digest;
      if (source.integer(2) != 0)
        database_.read_blob({"source_rows", "content", source.integer(1)},
                            [&](std::string_view piece) { digest.add(piece); });
      if (digest.finish() != source.text(0))
        fault(fmt::format("the imported file {} has been edited", source.text(0)));
    }
    // A record that came in one of our own files names a source that was never here. A purge erases sources.
    for (Query source = database_.query(
             "SELECT source_sha256 FROM import_rows UNION SELECT source_sha256 FROM result_rows WHERE "
             "source_sha256 IS NOT NULL AND NOT ? AND NOT EXISTS (SELECT 1 FROM import_rows WHERE format IN "
             "('jsonl', "
             "'bundle')) EXCEPT SELECT source_sha256 FROM source_rows",
             has_purge_);
         source.next();)
      fault(fmt::format("the imported file {} has been removed", source.text(0)));
  }

  void check_shards() {
    std::set<ShardRow> stored;
    for (Query row = database_.query("SELECT * FROM checkpoint_files"); row.next();)
      stored.emplace(row.text(0), row.text(1));
    if (check_.fault_count == 0 && stored != shards_)
      fault("the index from shards to checkpoints is not what the records say");
  }

  void check_blocks() {
    if (const auto block = check_.fault_count == 0 ? find_mislisted_block(database_) : std::nullopt) {
      fault(fmt::format("the index that filters use is not what the records from position {} on say",
                        *block * kBlockSize));
    }
  }

  std::set<ShardRow> shards_;
  // By result id, the position of its retraction: as the chain says, and as its row does.
  std::map<std::string, int64_t> retracted_, marked_retracted_;
  std::set<std::string> unexplained_;              // results that are gone, and that no purge has named yet
  std::map<std::string, std::string> decided_at_;  // by result id
  bool has_purge_ = false;
  Sqlite& database_;
  ChainCheck check_;
};

}  // namespace

ChainCheck check_chain(Sqlite& database, const std::string& expected) {
  const Transaction snapshot(database);
  return ChainChecker(database).run(expected);
}

}  // namespace nightbench
