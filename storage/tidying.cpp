#include "storage/tidying.h"

#include <algorithm>
#include <cctype>

#include "base/clock.h"
#include "base/digest.h"
#include "base/json.h"
#include "storage/blocks.h"
#include "storage/records.h"

namespace nightbench {
namespace {

void check_remark(const std::string& text, std::string_view what) {
  if (trim(text).empty()) throw input_error("{} is empty", what);
  if (text.size() > kMaxRemarkBytes) throw input_error("{} may have up to {} bytes", what, kMaxRemarkBytes);
}

void check_label(const Label& label) {
  constexpr size_t kLongestTag = 64;
  check_remark(label.text, "the " + name_of(label.kind));
  const auto is_plain = [](unsigned char c) {
    return c > 127 || std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (label.kind == LabelKind::tag &&
      (label.text.size() > kLongestTag || !std::ranges::all_of(label.text, is_plain)))
    throw input_error("a tag is up to {} letters, digits, '-', '_' and '.'; a note takes any text",
                      kLongestTag);
}

// `sql` is given each id, and then the values.
size_t change_each(Sqlite& database, const std::vector<ResultId>& results, std::string_view sql,
                   const auto&... values) {
  Transaction transaction(database);
  size_t changed = 0;
  for (const ResultId& id : results) {
    database.run(sql, id, values...);
    changed += static_cast<size_t>(database.integer("SELECT changes()"));
  }
  transaction.commit();
  return changed;
}

}  // namespace

void shrink_cache(Sqlite& database) { database.execute("PRAGMA cache_size = -4096"); }

size_t add_label(Sqlite& database, const Label& label) {
  check_label(label);
  return change_each(
      database, label.results,
      "INSERT OR IGNORE INTO label_rows SELECT number, ?2, ?3 FROM result_rows WHERE result_id = ?1",
      name_of(label.kind), label.text);
}

size_t remove_label(Sqlite& database, const Label& label) {
  return change_each(
      database, label.results,
      "DELETE FROM label_rows WHERE result = (SELECT number FROM result_rows WHERE result_id = ?) "
      "AND kind = ? AND text = ?",
      name_of(label.kind), label.text);
}

size_t add_withdrawal(Sqlite& database, const Withdrawal& withdrawal) {
  if (withdrawal.kind != WithdrawalKind::purge || !withdrawal.why.empty())
    check_remark(withdrawal.why, "--why");
  const std::string record = to_json_text(withdrawal);
  if (database.integer("SELECT 1 FROM withdrawal_rows WHERE record = ?", record) != 0) return 0;
  Transaction transaction(database);
  const int64_t position = extend_chain(database, sha256(record));
  database.run("INSERT INTO withdrawal_rows VALUES (?, ?)", position, record);
  size_t changed = 0;
  if (withdrawal.kind != WithdrawalKind::purge) {
    // One from another database may be older than what has been decided here.
    std::set<ResultId> decided_later;
    for (Query row = database.query(
             "SELECT value FROM withdrawals, json_each(results) WHERE at > ? AND kind != 'purge'",
             withdrawal.at);
         row.next();)
      decided_later.insert({row.text(0)});
    std::vector<ResultId> results = withdrawal.results;
    std::erase_if(results, [&](const ResultId& id) { return decided_later.contains(id); });
    changed =
        change_each(database, results, "UPDATE result_rows SET retracted_by = ?2 WHERE result_id = ?1",
                    withdrawal.kind == WithdrawalKind::retract ? std::optional(position) : std::nullopt);
  }
  seal_blocks(database);
  transaction.commit();
  return changed;
}

std::string time_for_withdrawal(Sqlite& database) {
  Query latest = database.query("SELECT max(at) FROM withdrawals");
  latest.next();
  return std::max(iso_now(), latest.text(0));
}

std::vector<Withdrawal> all_withdrawals(Sqlite& database) {
  std::vector<Withdrawal> all;
  for (Query row = database.query("SELECT record FROM withdrawal_rows ORDER BY number"); row.next();)
    all.push_back(from_json_text<Withdrawal>(row.text(0)));
  return all;
}

bool was_purged(Sqlite& database, const Result& result) {
  const auto measurement = result.origin ? std::optional(result.origin->measurement) : std::nullopt;
  return database.integer("SELECT 1 FROM purged_rows WHERE result_id = ? OR measurement = ?", result.id,
                          measurement) != 0;
}

bool has_tags(Sqlite& database) {
  return database.integer("SELECT 1 FROM label_rows WHERE kind = 'tag' LIMIT 1") != 0;
}

}  // namespace nightbench
