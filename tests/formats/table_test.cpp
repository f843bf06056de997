#include "formats/table.h"

#include "tests/support/expect.h"

namespace nightbench {

TEST(Tables, KeepTypesInJson) {
  const Table table{{"a", "a", "c"}, {{"3", 3, Cell()}, {true, 0.1, Cell::nested(R"({"k":[1]})")}}};
  EXPECT_EQ(render(table, TableFormat::json),
            "[\n{\"a\":\"3\",\"a_2\":3,\"c\":null},\n{\"a\":true,\"a_2\":0.1,\"c\":{\"k\":[1]}}\n]\n");
  EXPECT_EQ(render({{"a"}, {}}, TableFormat::json), "[]\n");
}

TEST(Tables, LineUpTextAndNumbers) {
  EXPECT_EQ(render({{"name", "n\n(s)"}, {{"é", 1000}, {"日本語", 5}}}, TableFormat::table),
            "name       n\n         (s)\né       1000\n日本語     5\n");
}

TEST(Tables, TooWideForTheScreenAreSplitAndLoseNoCell) {
  const Table table{{"key", "first", "second"}, {{"a", "one", "two"}, {"b", "three", "four"}}};
  EXPECT_EQ(render_within(table, 1, 18), render(table, TableFormat::table));
  EXPECT_EQ(render_within(table, 1, 17),
            "key  first\na    one\nb    three\n\nkey  second\na    two\nb    four\n");
  EXPECT_EQ(render_within({{"key", "first"}, {{"a long value", "one"}}}, 1, 16),
            "key=a long value\n  first: one\n");
}

TEST(Tables, LeaveUsersTextAsText) {
  const Table table{{"v"}, {{"=1+1"}, {-2}, {"a,\"b\"\nc"}, {"<b>|x_y *z*\x1b"}}};
  EXPECT_EQ(render(table, TableFormat::csv), "v\n'=1+1\n-2\n\"a,\"\"b\"\"\nc\"\n<b>|x_y *z*\\x1b\n");
  EXPECT_THAT(render(table, TableFormat::markdown), HasSubstr(R"(| \<b\>\|x_y \*z\*\\x1b |)"));
  EXPECT_THAT(render(table, TableFormat::table), Not(HasSubstr("\x1b")));
  EXPECT_EQ(render({{"v"}, {{"\xC2\x9B"}}}, TableFormat::json), "[\n{\"v\":\"\\u009b\"}\n]\n");
}

}  // namespace nightbench
