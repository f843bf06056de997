#pragma once

// Writing results. A record, which is a Result as canonical JSON, is the source of truth. The rows behind the
// SQL views are derived from it, and can be checked against it. Its samples are stored once, for both:
// see storage/packed_records.h.

#include <optional>
#include <string>
#include <vector>

#include "core/result.h"
#include "core/traits.h"
#include "storage/sqlite.h"

namespace nightbench {

// Stores the record, its samples, their summaries and its link in the hash chain. Call it in a transaction.
// It throws if the job has a result already.
void insert_result(Sqlite& database, const Result& result, std::string_view log);
// Like insert_result(), for a result that is already a record. Its bytes are stored unchanged.
void insert_record(Sqlite& database, const StoredResult& stored);

// Traits as JSON, without the members that are empty or false, which reading fills in again.
std::string traits_column(const Traits& traits);

// The hash that comes before the first link of the hash chain (docs/audits.md#the-hash-chain).
std::string chain_start();
std::string chain_link(const std::string& before, const std::string& record_sha256);

// Adds a link, and returns its position. It follows the chain's own head, so that a result which was removed
// stays missed.
int64_t extend_chain(Sqlite& database, const std::string& record_sha256);

// The hash of a weights file or of a checkpoint's tensors, and the checkpoint's own.
using ShardRow = std::pair<std::string, std::string>;
std::vector<ShardRow> shard_rows(const Result& result);

// The rows that one result has in one table, in the order of that table's key.
struct DerivedRows {
  using Row = std::vector<std::optional<Value>>;

  std::string view;    // the name by which users know the table
  std::string select;  // SQL that selects the stored rows, given the result's position
  std::vector<Row> rows;
};
std::vector<DerivedRows> derived_rows(std::string_view record);

}  // namespace nightbench
