#include "base/spill.h"
#include "formats/bundle.h"
#include "formats/jsonl.h"
#include "formats/large_imports.h"
#include "formats/long_table.h"
#include "tests/analysis/stored_results.h"
#include "workflows/bundles.h"
#include "workflows/export.h"

namespace nightbench {

TEST(LongTables, AreWrittenAsIfAllTheirRowsHadComeAtOnce) {
  const auto table_of = [](const LazyList<size_t>& numbers) {
    Table table{{"params", "two\nlines", "late"}, {}};
    for (const size_t number : numbers) {
      table.rows.push_back({Cell::nested(fmt::format(R"({{"p{}":{}}})", number / 100, number)),
                            Cell::figure(std::string(number / 50, '7')),
                            number == 199 ? Cell("a|\"b") : Cell(number)});
    }
    return table;
  };
  for (const size_t count : {0U, 64U, 200U}) {
    const auto numbers = LazyList<size_t>::made_by(count, std::identity());
    LongTable table;
    table.add_in_parts(numbers, table_of);
    for (const TableFormat format :
         {TableFormat::table, TableFormat::json, TableFormat::csv, TableFormat::markdown}) {
      std::string text;
      table.write(format, [&](std::string_view piece) { text += piece; });
      EXPECT_EQ(text, render(table_of(numbers), format));
    }
  }
}

TEST(LongTables, WriteALongListAsTheyWouldACell) {
  using Items = std::vector<std::string>;
  for (const Items& items : {Items(), Items{"{\"a\":\"[]\u009B\"}", R"({"b":"\",x"})"}}) {
    const Table table{{"first", "list"}, {{Cell::nested("[]"), Cell::nested("[" + join(items, ",") + "]")}}};
    for (const TableFormat format : {TableFormat::json, TableFormat::csv}) {
      std::string text;
      write_with_long_list(table, items, format, [&](std::string_view piece) { text += piece; });
      EXPECT_EQ(text, render(table, format));
    }
  }
}

class LargeImports : public StoredResults {
 protected:
  LargeImports() {
    add_trials({}, 100);
    bundle = whole_text(freeze_query(database, "", {}).lines);
    export_results(
        database, "", ExportFormat::jsonl, [&](std::string_view piece) { jsonl += piece; },
        [](const std::string&) {});
  }

  static std::string outcome_of(const auto& read) try {
    const auto file = read();
    return file.format + join(file.notes, "; ") + join(mapped(file.results, jsonl_line), "");
  } catch (const Error& error) {
    return error.what();
  }

  std::string bundle, jsonl;
};

TEST_F(LargeImports, ReadALineAtATimeWhatAWholeReadingGivesOrRefuses) {
  EXPECT_EQ(read_bundle_as_written(in_pieces(bundle), "f").value().results.size(), 6);
  const auto with = [](std::string text, std::string_view from, std::string_view to) {
    replace_all(text, from, to);
    return text;
  };
  for (const std::string& text : {bundle, jsonl}) {
    const std::string last_line = text.substr(text.rfind('\n', text.size() - 2) + 1);
    for (const std::string& bytes :
         {text, with(text, "\n", "\r\n"), text + "Regards\n", text + last_line, text + "{\"msg\":\"done\"}\n",
          text.substr(0, text.size() - 1), text.substr(0, text.size() - 9), with(text, last_line, ""),
          with(text, "\"box\"", "\"fox\""), with(text, "\"log\":", "\"log\":\"\",\"log\":")}) {
      EXPECT_EQ(outcome_of([&] { return parse_import(in_pieces(bytes), "f", {}); }),
                outcome_of([&] { return read_import(bytes, "f", {}); }));
    }
  }
}

}  // namespace nightbench
