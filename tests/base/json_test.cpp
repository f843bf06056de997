#include "base/json.h"

#include <cmath>

#include "base/quick_json.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

TEST(CanonicalJson, HasOnlyTheEscapesThatJsonDemandsAndTheShortestDigits) {
  EXPECT_EQ(to_json_text(std::string("a\"\\\n\t\x1b/é\xFF")), "\"a\\\"\\\\\\n\\u0009\\u001b/é\uFFFD\"");
  EXPECT_EQ(to_json_text(std::vector{-0.0, 0.1, 3.0, 1e16, -2.2250738585072014e-308, HUGE_VAL}),
            "[0,0.1,3,1e+16,-2.2250738585072014e-308,null]");
}

TEST(CanonicalJson, IsTheSameFromAStructAsFromItsTree) {
  Random random(3);
  for (int round = 0; round < 200; ++round) {
    const auto text = [&] { return mutated("some \"text\"", random, "\\\"\n\x01é{}aZ"); };
    const auto number = [&] { return std::bit_cast<double>(random.next()); };
    Result result =
        fake_result(text(), {{"x", text()}, {"Y", number()}, {"é", Value::List{true, -3, text()}}},
                    {{text(), {text(), {number(), 1, number()}, {0, random.next()}}}});
    result.discarded.push_back(
        {{Flag::slept, Flag::busy}, text(), Status::oom, std::nullopt, result.metrics});
    result.code.commit_number = static_cast<int64_t>(random.next());
    if (round % 2 == 0) result.origin = {.file = text(), .supplied = {{text(), text()}}};
    ASSERT_EQ(to_record(result), canonical_json(encode(result)));
  }
}

TEST(QuickJson, IsReadAsNlohmannReadsItOrLeftToThat) {
  const std::string text =
      R"({"a":[0,-0,-12,18446744073709551615,0.1,-2.5e-07,1e+308,true,false,null],"d":1,"d":{"b":[],"c":{}},"é":"x\"\\\n"})";
  ASSERT_TRUE(parse_json_quickly(text));
  Random random(4);
  int read = 0;
  for (int round = 0; round < 20'000; ++round) {
    const std::string other = round == 0 ? text : mutated(text, random, "{}[]\":,-+eE.09nu\\ \n\xFF");
    const auto quick = parse_json_quickly(other);
    if (!quick) continue;
    ++read;
    const Json expected = Json::parse(other, nullptr, false);
    ASSERT_EQ(quick->dump(), expected.dump()) << other;
  }
  EXPECT_GT(read, 1000);
  EXPECT_FALSE(parse_json_quickly(std::string(65, '[') + std::string(65, ']')));
}

}  // namespace nightbench
