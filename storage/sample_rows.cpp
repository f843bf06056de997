#include "storage/sample_rows.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.h"

namespace nightbench {
namespace {

// Bit n of `warmups` marks the value n.
void insert_sample_row(Sqlite& database, int64_t position, int64_t part, std::span<const double> values,
                       int64_t warmups) {
  static const std::string insert = fmt::format("INSERT INTO sample_rows VALUES (?, ?, ?, {})",
                                                join(std::vector<std::string>(kSamplesInRow, "?"), ", "));
  Query query = database.query(insert, position, part, warmups);
  for (const double value : values) query.bind(value);
  query.next();
}

}  // namespace

void insert_samples(Sqlite& database, int64_t position, const Metrics& metrics) {
  std::vector<double> values;
  values.reserve(kSamplesInRow);
  int64_t warmups = 0;
  int64_t part = 0;
  for (const auto& [name, samples] : metrics) {
    for (size_t index = 0; index < samples.values.size(); ++index) {
      if (std::isnan(samples.values[index])) throw input_error("a sample of {} is not a number", name);
      if (samples.warmups.contains(index)) warmups |= int64_t{1} << values.size();
      values.push_back(samples.values[index]);
      if (values.size() < kSamplesInRow) continue;
      insert_sample_row(database, position, part++, values, std::exchange(warmups, 0));
      values.clear();
    }
  }
  if (!values.empty()) insert_sample_row(database, position, part, values, warmups);
}

Samples read_samples(Sqlite& database, int64_t position, int64_t first, int64_t count) {
  constexpr int kWarmupsColumn = 2;
  constexpr int kFirstValueColumn = 3;
  Samples samples;
  if (first < 0) return samples;
  Query row = database.query("SELECT * FROM sample_rows WHERE result = ? AND part >= ? ORDER BY part",
                             position, first / kSamplesInRow);
  for (int64_t part = first / kSamplesInRow;
       std::ssize(samples.values) < count && row.next() && row.integer(1) == part; ++part) {
    const auto warmups = static_cast<uint64_t>(row.integer(kWarmupsColumn));
    for (int lane = samples.values.empty() ? static_cast<int>(first % kSamplesInRow) : 0;
         lane < kSamplesInRow && std::ssize(samples.values) < count; ++lane) {
      if (row.is_null(kFirstValueColumn + lane)) return samples;
      if (((warmups >> lane) & 1U) != 0) samples.warmups.insert(samples.warmups.end(), samples.values.size());
      samples.values.push_back(row.number(kFirstValueColumn + lane));
    }
  }
  return samples;
}

}  // namespace nightbench
