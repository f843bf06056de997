#include "cli/command.h"
#include "cli/terminal.h"
#include "formats/long_table.h"

namespace nightbench {

Command sql_command() {
  return {
      "sql",
      "Run one read-only SQL statement over the views results, metrics and samples",
      {{"QUERY", "", "Such as 'SELECT status, count(*) FROM results GROUP BY 1'", Option::Count::required},
       kFormatOption},
      [](const Arguments& arguments) {
        const TableFormat format = arguments.format();
        Sqlite database = open_reader(arguments.database());
        Query query = database.user_query(arguments.required("QUERY"));
        Table table;
        for (int column = 0; column < query.columns(); ++column) table.columns.push_back(query.name(column));
        LongTable all;
        for (all.add(table); query.next(); all.add(table)) {
          table.rows.clear();
          std::vector<Cell>& row = table.rows.emplace_back();
          for (int column = 0; column < query.columns(); ++column) row.emplace_back(query.value(column));
        }
        all.write(format, print);
        return Exit::fine;
      },
      Reach::reads};
}

}  // namespace nightbench
