#pragma once

// Tables that may have too many rows for memory.

#include "base/lazy_list.h"
#include "formats/table.h"

namespace nightbench {

template <class T>
class SpilledList;

// Collects rows in a temporary file, since the first line of a table may depend on its last row.
class LongTable {
 public:
  static constexpr size_t kItemsInPart = 64;

  LongTable();
  // Adds the rows of a table whose columns are those of every other part.
  void add(const Table& part);
  // Adds what `table_of` makes of a few items at a time. It is called at least once, for the columns.
  template <class T>
  void add_in_parts(const LazyList<T>& items, const auto& table_of) {
    for (size_t first = 0; first == 0 || first < items.size(); first += kItemsInPart)
      add(table_of(items.part(first, kItemsInPart)));
  }
  // Writes what render() would return.
  void write(TableFormat format, const TextSink& sink) const;

 private:
  std::vector<std::string> columns_;
  std::shared_ptr<SpilledList<std::vector<Cell>>> rows_;
};

// Writes a table of one row as JSON or CSV. Its last cell is replaced by a list of `items`, each a JSON
// object.
void write_with_long_list(Table table, const LazyList<std::string>& items, TableFormat format,
                          const TextSink& sink);

}  // namespace nightbench
