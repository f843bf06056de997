#include "base/expressions/expression.h"

#include "core/hardware.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

Truth truth_of(const std::string& text) {
  const Params row = with_defaults({{"batch", 8},
                                    {"model", "hf:a/b-1.5"},
                                    {"commit", "1234e56"},
                                    {"decode_steps", Value::List{4, 16}},
                                    {"mixed", "3"},
                                    {"rate", "inf"},
                                    {"note", "it's here"},
                                    {"when", "2026-03-04T05:06:07Z"}});
  Fields fields = parameter_fields();
  add_hardware_fields(fields);
  for (const char* name : {"note", "when", "absent"}) add_free_field(fields, name, "");
  add_free_field(fields, "rate", 3);
  add_free_field(fields, "rate", "inf");
  add_free_field(fields, "mixed", 3);
  add_free_field(fields, "mixed", "3");
  return Expression::parse(text, fields).test([&](const std::string& name) {
    return row.contains(name) ? Reading{row.at(name)} : Reading{std::nullopt, name.starts_with("hardware.")};
  });
}

// A random sum or product of small numbers, and its value.
std::pair<std::string, double> random_arithmetic(Random& random, int depth) {
  if (depth == 0)
    return random.below(3) == 0 ? std::pair<std::string, double>("batch", 8)
                                : std::pair<std::string, double>("3", 3);
  const auto [a, x] = random_arithmetic(random, depth - 1);
  const auto [b, y] = random_arithmetic(random, static_cast<int>(random.below(static_cast<uint64_t>(depth))));
  switch (random.below(3)) {
    case 0: return {fmt::format("{} + {}", a, b), x + y};
    case 1: return {fmt::format("{}-({})", a, b), x - y};
    default: return {fmt::format("({})*({})", a, b), x * y};
  }
}

}  // namespace

TEST(Expression, HoldsWhereItShould) {
  for (const char* text : {"batch = 8",
                           "batch==8.0",
                           "batch != 1",
                           "batch * new_tokens <= 256",
                           "2 + 3 * 4 = 14",
                           "10 - 3 - 2 = 5",
                           "batch % 3 = 2",
                           "-batch < 0",
                           "1e-3 < 2ms",
                           "1GiB > 1GB",
                           "batch in (1, 8)",
                           "batch in [8]",
                           "batch not in (1,2)",
                           "precision = FP32",
                           "device in (mps, auto)",
                           "model = hf:a/b-1.5",
                           "model ~ b-1",
                           "(model=hf:a/b-1.5)",
                           "commit = 1234e56",
                           "new_tokens = (batch * 4)",
                           "batch in (1, (prompt_len / 16))",
                           "dynamic",
                           "not compile",
                           "compile = false",
                           "decode_steps ~ 16",
                           "note = 'it''s here'",
                           R"(note ~ "s h")",
                           "threads = auto",
                           "rate > 1000 and not rate < 5",
                           "batch = 1 or batch = 8 and dynamic",
                           "NOT batch = 1 AND dynamic",
                           "when >= 2026-03-04",
                           "when < 2026-03-05",
                           "mixed = 3",
                           "mixed = '3'",
                           "absent != x",
                           "when = 2026-03-04",
                           "when <= 2026-03-04",
                           "not threads >= 2",
                           "not threads * 2 > 0"}) {
    EXPECT_EQ(truth_of(text), Truth::yes) << text;
  }
  for (const char* text : {"batch > 8", "(batch = 1 or batch = 8) and compile", "decode_steps ~ 1",
                           "model = batch", "absent = x", "absent < 'x'"}) {
    EXPECT_EQ(truth_of(text), Truth::no) << text;
  }
}

TEST(Expression, WaitsForHardwareOnlyWhereItMatters) {
  EXPECT_EQ(truth_of("batch <= 4 or hardware.memory >= 80GiB"), Truth::pending);
  EXPECT_EQ(truth_of("not hardware.cores * 2 > 4"), Truth::pending);
  EXPECT_EQ(truth_of("hardware.memory >= 80GiB or batch <= 8"), Truth::yes);
  EXPECT_EQ(truth_of("hardware.os = linux and batch = 1"), Truth::no);
}

TEST(Expression, NamesEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"bacth = 8", "did you mean 'batch'"},
      {"batch = prompt_len", "write (prompt_len)"},
      {"batch = '8'", "needs a number"},
      {"model > 3", "needs text"},
      {"model + 1 > 2", "arithmetic needs a number"},
      {"precision = fp23", "did you mean 'fp32'"},
      {"batch", "needs true or false"},
      {"batch ~ 8", "needs text"},
      {"dynamic = yes", "true or false"},
      {"batch = 8 dynamic", "unexpected"},
      {"(batch = 8", "expected ')'"},
      {"note = 'open", "never closed"},
      {"batch >", "expected a name"},
      {"batch > 8xyz", "not a number"},
      {"batch / seed > 1", "division by zero"},
      {"mixed > 2", "cannot order"},
      {"hardware.memory >= 64m", "one side is in 'B'"},
      {"hardware.memory >= 80", "as in 80GiB"},
      {"decode_steps = 4", "is a list"},
      {std::string(300, '(') + "dynamic", "limit of 200"},
      {std::string(9000, ' '), "limit of 8192"}};
  for (const auto& entry : cases)
    EXPECT_THAT(error_of([&] { truth_of(entry.first); }), HasSubstr(entry.second));
}

TEST(Expression, ComputesAsArithmeticDoes) {
  Random random(2);
  for (int i = 0; i < 300; ++i) {
    const auto [text, value] = random_arithmetic(random, 4);
    ASSERT_EQ(truth_of(fmt::format("{} = {}", text, value)), Truth::yes) << text;
    ASSERT_EQ(truth_of(fmt::format("{} < {}", text, value)), Truth::no) << text;
  }
}

TEST(Expression, MangledTextIsAnsweredOrRefused) {
  Random random(3);
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    const std::string text =
        mutated("not (batch * 2e0 >= 4KiB or model in ('a', b)) and decode_steps ~ 4 and mixed != (seed)",
                random, "()[]'\",=<~-+e.0 \xFF");
    refused +=
        static_cast<int>(error_of([&] { truth_of(text); }).find("nothing was thrown") == std::string::npos);
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(100), testing::Lt(2000)));
}

}  // namespace nightbench
