#include "base/text.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/units.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(Text, EveryWayOfSavingGivesTheSameText) {
  using namespace std::string_literals;
  for (const std::string& bytes :
       {"a\né😀"s,
        "\xEF\xBB\xBF"
        "a\r\né😀"s,
        "a\ré😀"s,
        "\xFF\xFE"
        "a\0\r\0\n\0\xE9\0\x3D\xD8\x00\xDE"s,
        "\xFE\xFF\0a\0\n\0\xE9\xD8\x3D\xDE\x00"s, "a\0\n\0\xE9\0\x3D\xD8\x00\xDE"s}) {
    EXPECT_EQ(decode_text(bytes, "f"), "a\né😀");
  }
}

TEST(Text, AnotherEncodingIsRefusedWithItsLine) {
  EXPECT_THAT(error_of([] { decode_text("ok\ncaf\xE9\n", "f"); }),
              AllOf(HasSubstr("f:2"), HasSubstr("0xe9")));
  for (const char* bytes : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"})
    EXPECT_EQ(find_invalid_utf8(bytes), 0);
}

TEST(Text, CannotSteerATerminal) {
  EXPECT_EQ(printable("a\x1b[2J\xC2\x9B\n\xFFé"), "a\\x1b[2J\\u009b\\n\\xffé");
  EXPECT_EQ(printable("a\n\tb\r", Lines::keep), "a\n\tb\\x0d");
}

TEST(Text, SuggestsOnlyWhatIsNear) {
  const std::vector<std::string> names = {"batch", "new_tokens", "seed"};
  EXPECT_EQ(nearest("bacth", names), "batch");
  EXPECT_EQ(nearest("max_new_tokens", names), "new_tokens");
  EXPECT_EQ(nearest("colour", names), std::nullopt);
}

TEST(Scalars, FollowYaml12) {
  EXPECT_EQ(infer_scalar("010"), Value(10));
  EXPECT_EQ(infer_scalar("0x1F"), Value(31));
  EXPECT_EQ(infer_scalar("0o17"), Value(15));
  EXPECT_EQ(infer_scalar("1e3"), Value(1000));
  EXPECT_EQ(infer_scalar("-.5"), Value(-0.5));
  EXPECT_EQ(infer_scalar("9007199254740993"), Value(int64_t{9007199254740993}));
  EXPECT_EQ(infer_scalar("TRUE"), Value(true));
  for (const char* text : {"no", "on", "1_000", "1e", "+", "inf", "nan", "1e999", "1:30", "0x"})
    EXPECT_EQ(infer_scalar(text), Value(text));
}

TEST(Units, AreReadAndShown) {
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("500ms"), 0.5);
  EXPECT_EQ(parse_duration("90"), 90);
  for (const char* text : {"", "soon", "5GiB", "-1", "1h30"})
    EXPECT_THAT(error_of([&] { parse_duration(text); }), HasSubstr("duration")) << text;
  EXPECT_EQ(parse_bytes("80GiB"), 80 * 0x1p30);
  EXPECT_EQ(parse_bytes("2 MB"), 2e6);
  EXPECT_EQ(format_quantity(0.012345, "s"), "12.35 ms");
  EXPECT_EQ(format_quantity(1536, "B"), "1.500 KiB");
  EXPECT_EQ(format_quantity(28452436267, "B/s"), "28.45 GB/s");
  EXPECT_EQ(format_duration(3725), "1h 02m");
}

TEST(CanonicalJson, HasOneSpelling) {
  EXPECT_EQ(
      canonical_json(parse_json(R"({"b": [1.0, 0.1, 1e21, 1e-7, -0.0], "a": "é\"\n\u0001", "B": null})")),
      R"({"B":null,"a":"é\"\n\u0001","b":[1,0.1,1e+21,1e-07,0]})");
}

TEST(CanonicalJson, GivesEveryNumberBack) {
  Random random(1);
  for (int i = 0; i < 5000; ++i) {
    const auto number = std::bit_cast<double>(random.next());
    if (std::isfinite(number)) {
      ASSERT_EQ(from_json_text<double>(to_json_text(number)), number);
    }
  }
}

TEST(Text, WrappingKeepsEveryLetterWithinTheWidth) {
  EXPECT_EQ(wrapped("  one two three four", 12), "  one two\n    three\n    four\n");
  const auto letters = [](std::string text) {
    std::erase_if(text, [](char letter) { return letter == ' ' || letter == '\n'; });
    return text;
  };
  Random random(4);
  for (int round = 0; round < 500; ++round) {
    const std::string line =
        repair_utf8(mutated("  a 日本語のとても長い言葉 and_a_long_word é b", random, "  x"));
    const size_t width = 8 + random.below(30);
    const std::string lines = wrapped(line, width);
    ASSERT_EQ(letters(lines), letters(line));
    ASSERT_EQ(repair_utf8(lines), lines);
    for (const std::string& one : split(lines, '\n')) ASSERT_LE(display_width(one), width) << lines;
  }
}

TEST(Json, DeepNestingAndWrongTypesAreRefused) {
  EXPECT_THAT(error_of([] { parse_json(std::string(100000, '[')); }), HasSubstr("limit of 64"));
  EXPECT_EQ(parse_json('"' + std::string(100, '[') + '"').get<std::string>().size(), 100);
  EXPECT_THAT(error_of([] { from_json_text<int>("4294967296"); }), HasSubstr("in range"));
  EXPECT_THAT(error_of([] { from_json_text<size_t>("-1"); }), HasSubstr("in range"));
}

TEST(Text, HalfASurrogateIsRefusedWithItsLine) {
  using namespace std::string_literals;
  for (const std::string& bytes : {"a\0\n\0\x3D\xD8"s, "a\0\n\0b"s})
    EXPECT_THAT(error_of([&] { decode_text(bytes, "f"); }), HasSubstr("f:2"));
}

TEST(Text, TakesTheColumnsThatATerminalGivesIt) { EXPECT_EQ(display_width("ae\u0301漢😀"), 6); }

TEST(Times, AreReadAsToolsWriteThem) {
  for (const auto& [text, utc] :
       std::map<std::string, std::string>{{"2026-01-31", "2026-01-31T00:00:00.000Z"},
                                          {"2026-01-31 23:59", "2026-01-31T23:59:00.000Z"},
                                          {"20260131-235959", "2026-01-31T23:59:59.000Z"},
                                          {"2026-01-31T23:59:59.1234567Z", "2026-01-31T23:59:59.123Z"},
                                          {"2026-01-31T12:00:00.5+02:30", "2026-01-31T09:30:00.500Z"},
                                          {"2026-01-31T23:00:00-0100", "2026-02-01T00:00:00.000Z"},
                                          {"2026-01-31T12:00+02", "2026-01-31T10:00:00.000Z"}})
    EXPECT_EQ(iso_time(parse_time(text).value().seconds), utc);
  EXPECT_FALSE(parse_time("2026-01-31 23:59").value().has_zone);
  for (const char* text : {"", "2026211", "2026-02-30", "2026-1-5", " 2026-01-31", "2026-01-31T",
                           "2026-01-31 24:00", "2026-01-31 10:75", "2026-01-31 10:30.5",
                           "2026-01-31 10:30:61", "2026-01-31 10:00+15", "2026-01-31 10:00Z!"})
    EXPECT_FALSE(parse_time(text)) << text;
}

}  // namespace nightbench
