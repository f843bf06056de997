#include "storage/blocks.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "base/json.h"
#include "storage/bounds_sql.h"

namespace nightbench {
namespace {

// Values are listed by groups of this many consecutive blocks.
constexpr int64_t kBlocksInGroup = 32;

// For these columns, a block lists every value.
constexpr auto kListedColumns =
    spellings("sweep_id", "sweep_name", "point_id", "status", "flags", "checkpoint_sha256", "code_commit",
              "code_dirty", "commit_number", "machine_id", "machine_name", "hardware_class", "source",
              "source_format", "source_file", "source_sha256", "reproduces");
// For these columns and for metrics, a block lists only the minimum and maximum, since values rarely repeat.
constexpr auto kSpannedColumns = spellings("started_at", "finished_at");
// These columns have an SQL index, and few results share a value.
constexpr auto kIndexedColumns = spellings("result_id", "job_id", "series_id", "supersedes");

// As JSON.
const char* example_like(const Value& value) {
  if (value.is_bool()) return "false";
  return value.is_number() ? "0" : value.is_text() ? "\"\"" : "[]";
}

// What the results from one position up to another have.
class Listing {
 public:
  using Fields = std::map<std::string, std::vector<Value>, std::less<>>;

  Listing(Sqlite& database, int64_t first, int64_t end) {
    read_rows(database, first, end);
    for (Query row =
             database.query("SELECT metric, coalesce(median, mean) FROM metric_rows WHERE result >= ? "
                            "AND result < ?",
                            first, end);
         row.next();)
      widen(fields_[std::string(kMetricField) + row.text(0)], row.value(1));
  }

  const Fields& fields() const { return fields_; }

  // As in block_fields.
  std::set<std::pair<std::string, std::string>> examples() const {
    std::set<std::pair<std::string, std::string>> found;
    for (const auto& [field, values] : fields_) {
      if (field.starts_with(kMetricField)) found.emplace(field, "0");
      if (!field.starts_with(kParameterField)) continue;
      for (const Value& value : values) found.emplace(field, example_like(value));
    }
    return found;
  }

 private:
  void read_rows(Sqlite& database, int64_t first, int64_t end) {
    static const std::string select =
        fmt::format("SELECT params, hardware, {}, {} FROM result_rows WHERE number >= ? AND number < ?",
                    fmt::join(kSpannedColumns, ", "), fmt::join(kListedColumns, ", "));
    Query row = database.query(select, first, end);
    std::vector<std::unordered_set<std::string>> seen(static_cast<size_t>(row.columns()));
    while (row.next()) {
      for (int column = 0; column < row.columns(); ++column) {
        if (row.is_null(column) || !seen[static_cast<size_t>(column)].insert(row.text(column)).second)
          continue;
        if (column < 2) {
          read_object(column == 0 ? kParameterField : kHardwareField, row.text(column));
        } else if (std::cmp_less(column, 2 + kSpannedColumns.size())) {
          widen(fields_[row.name(column)], row.value(column));
        } else {
          fields_[row.name(column)].push_back(row.value(column).value());
        }
      }
    }
  }

  void read_object(std::string_view prefix, const std::string& text) {
    try {
      const Json object = parse_json(text);
      std::string field(prefix);
      for (const auto& item : object.items()) {
        if (item.value().is_null()) continue;
        std::vector<Value>& values = fields_[field.replace(prefix.size(), field.size(), item.key())];
        if (auto value = decoded<Value>(item.value()); std::ranges::find(values, value) == values.end())
          values.push_back(std::move(value));
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): verify tells of an edited row
    }
  }

  static void widen(std::vector<Value>& span, const std::optional<Value>& value) {
    if (!value) return;
    if (span.empty()) span = {*value, *value};
    if (value_less(*value, span[0])) span[0] = *value;
    if (value_less(span[1], *value)) span[1] = *value;
  }

  Fields fields_;
};

Listing listing_of(Sqlite& database, int64_t block) {
  return {database, block * kBlockSize, (block + 1) * kBlockSize};
}

// Binds the columns of block_values. Returns whether the statement gave a row.
bool run_for_value(Sqlite& database, std::string_view sql, int64_t block, const std::string& field,
                   const Value& value) {
  Query query = database.query(sql, block / kBlocksInGroup, field);
  query.bind_value(value);
  query.bind(block);
  return query.next();
}

using Blocks = std::optional<std::vector<int64_t>>;

Blocks sorted_blocks(std::vector<int64_t> blocks) {
  std::ranges::sort(blocks);
  blocks.erase(std::unique(blocks.begin(), blocks.end()), blocks.end());
  return blocks;
}

class BlockFinder {
 public:
  explicit BlockFinder(Sqlite& database) : database_(database), end_(first_unsealed(database)) {}

  Blocks find(const Bounds& bounds) {
    if (bounds.kind == Bounds::Kind::all_of) return in_all(bounds.parts);
    if (bounds.kind == Bounds::Kind::one_of) return in_any(bounds.parts);
    const std::string& field = bounds.field;
    const auto is_among = [&](const auto& columns) { return std::ranges::count(columns, field) > 0; };
    // A missing value is not listed, but every result has a status.
    if (bounds.kind == Bounds::Kind::differs) return field == "status" ? listed(bounds) : std::nullopt;
    if (is_among(kListedColumns)) return listed(bounds);
    if (bounds.kind != Bounds::Kind::between) return std::nullopt;
    if (is_among(kIndexedColumns)) return indexed(bounds);
    if (field.starts_with(kParameterField) || field.starts_with(kHardwareField)) return listed(bounds);
    if (!field.starts_with(kMetricField) && !is_among(kSpannedColumns)) return std::nullopt;
    // A span meets the bounds if one of its ends is high enough, and one low enough.
    if (!bounds.low || !bounds.high) return listed(bounds);
    return in_all(
        {{bounds.kind, {}, field, bounds.low}, {bounds.kind, {}, field, std::nullopt, bounds.high}});
  }

 private:
  Blocks in_all(const std::vector<Bounds>& parts) {
    Blocks common;
    for (const Bounds& part : parts) {
      if (common && common->empty()) break;
      Blocks own = find(part);
      if (own && common)
        std::erase_if(*own, [&](int64_t block) { return !std::ranges::binary_search(*common, block); });
      if (own) common = std::move(own);
    }
    return common;
  }

  Blocks in_any(const std::vector<Bounds>& parts) {
    std::vector<int64_t> all;
    for (const Bounds& part : parts) {
      const Blocks own = find(part);
      if (!own) return std::nullopt;
      all.insert(all.end(), own->begin(), own->end());
    }
    return sorted_blocks(std::move(all));
  }

  Blocks listed(const Bounds& bounds) {
    const SqlCondition condition = value_condition(bounds, "value");
    const std::string select =
        "SELECT block FROM block_values WHERE shelf = ? AND field = ? AND " + condition.text;
    std::vector<int64_t> blocks;
    for (int64_t group = 0; group * kBlocksInGroup * kBlockSize < end_; ++group) {
      Query row = database_.query(select, group, bounds.field);
      for (condition.bind_to(row); row.next();) blocks.push_back(row.integer(0));
    }
    return sorted_blocks(std::move(blocks));
  }

  Blocks indexed(const Bounds& bounds) {
    const SqlCondition condition = value_condition(bounds, bounds.field);
    Query row = database_.query("SELECT number FROM result_rows WHERE " + condition.text);
    std::vector<int64_t> blocks;
    for (condition.bind_to(row); row.next();) {
      if (row.integer(0) < end_) blocks.push_back(row.integer(0) / kBlockSize);
    }
    return sorted_blocks(std::move(blocks));
  }

  Sqlite& database_;
  int64_t end_;
};

}  // namespace

int64_t first_unsealed(Sqlite& database) {
  return kBlockSize * database.integer("SELECT coalesce(max(block) + 1, 0) FROM sealed_blocks");
}

void seal_blocks(Sqlite& database) {
  const int64_t full = (database.integer("SELECT max(result) FROM chain_rows") + 1) / kBlockSize;
  for (int64_t block = first_unsealed(database) / kBlockSize; block < full; ++block) {
    const Listing listing = listing_of(database, block);
    for (const auto& [field, values] : listing.fields()) {
      for (const Value& value : values)
        run_for_value(database, "INSERT OR IGNORE INTO block_values VALUES (?, ?, ?, ?)", block, field,
                      value);
    }
    for (const auto& [field, example] : listing.examples())
      database.run("INSERT OR IGNORE INTO block_fields VALUES (?, ?)", field, example);
    database.run("INSERT INTO sealed_blocks VALUES (?)", block);
  }
}

std::optional<std::vector<int64_t>> blocks_within(Sqlite& database, const Bounds& bounds) {
  return BlockFinder(database).find(bounds);
}

StoredFields stored_fields(Sqlite& database) {
  // The unsealed results come first, so that none is missed if their block is sealed meanwhile.
  auto examples = Listing(database, first_unsealed(database), INT64_MAX).examples();
  for (Query row = database.query("SELECT field, example FROM block_fields"); row.next();)
    examples.emplace(row.text(0), row.text(1));
  StoredFields fields;
  for (const auto& [field, example] : examples) fields.emplace(field, from_json_text<Value>(example));
  return fields;
}

std::optional<int64_t> find_mislisted_block(Sqlite& database) {
  const int64_t sealed = first_unsealed(database) / kBlockSize;
  // A result to come would fall into it.
  if (sealed * kBlockSize > database.integer("SELECT max(result) FROM chain_rows") + 1) return sealed - 1;
  for (int64_t block = 0; block < sealed; ++block) {
    const Listing listing = listing_of(database, block);
    for (const auto& [field, values] : listing.fields()) {
      for (const Value& value : values) {
        if (!run_for_value(
                database,
                "SELECT 1 FROM block_values WHERE shelf = ? AND field = ? AND value = ? AND block = ?", block,
                field, value))
          return block;
      }
    }
    for (const auto& [field, example] : listing.examples()) {
      if (!database.query("SELECT 1 FROM block_fields WHERE field = ? AND example = ?", field, example)
               .next())
        return block;
    }
  }
  return std::nullopt;
}

}  // namespace nightbench
