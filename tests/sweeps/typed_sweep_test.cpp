#include "sweeps/typed_sweep.h"

#include "base/json.h"
#include "base/random.h"
#include "sweeps/plan.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

Plan typed_plan(const std::vector<std::string>& words) {
  return Plan(parse_sweep(typed_sweep_text(words, "."), kTypedSweep));
}

}  // namespace

TEST(TypedSweep, IsTheFileThatAUserWouldHaveWritten) {
  EXPECT_EQ(typed_sweep_text({"hf:org/small", "batch=1,2, 4", "precision=bf16", "decode_steps=8,16",
                              "trials=3", "where=batch in (1,2)", "run_on.tags=a,b", "seed={from: 1, to: 2}"},
                             "."),
            "name: small\nparams:\n  model: hf:org/small\n  precision: bf16\n  decode_steps: [8, 16]\n"
            "matrix:\n  batch: [1, 2, 4]\n  seed: {from: 1, to: 2}\nrun_on:\n  tags: [a, b]\n"
            "trials: 3\nwhere: \"batch in (1,2)\"\n");
  EXPECT_EQ(typed_plan({"a.gguf", "b.gguf,c.gguf"}).size(), 3);
  EXPECT_EQ(typed_plan({"random:tiny", "precision=fp32,int8",
                        "goal={maximize: decode.throughput, such_that: quality.kl <= 0.02}"})
                .definition()
                .goal.value()
                .limits.size(),
            1);
}

TEST(TypedSweep, AMistakeIsNamedWithNoLineNumber) {
  const auto mistake = [](const std::vector<std::string>& words) {
    return error_of([&] { typed_plan(words); });
  };
  EXPECT_THAT(mistake({"random:tiny", "bacth=1,2"}),
              AllOf(HasSubstr("the command line: "), HasSubstr("batch")));
  EXPECT_THAT(mistake({"random:tiny", "batch=1", "batch=2"}), HasSubstr("given twice"));
  EXPECT_THAT(mistake({"random:tiny", "batch=1", "2"}), HasSubstr("neither a model nor KEY=VALUE"));
}

TEST(TypedSweep, TellsAModelFromASweepFile) {
  for (const char* word : {"hf:a/b", "random:tiny", "m.GGUF", "org/name", "engine=server"})
    EXPECT_TRUE(starts_typed_sweep(word)) << word;
  for (const char* word : {"s.yaml", "no/such.yml", "sweep", "LICENSE", "docs", "/dev/null"})
    EXPECT_FALSE(starts_typed_sweep(word)) << word;
}

TEST(TypedSweep, AnyTextArrivesAsItWasTyped) {
  constexpr std::string_view kLetters = "ab:#-&*!|>%@`?\\'\" []{}=~\t";
  Random random(1);
  for (int run = 0; run < 2000; ++run) {
    std::string text = "a";
    while (random.below(8) != 0) text += kLetters[random.below(kLetters.size())];
    if (random.below(2) == 0) text.insert(0, 1, kLetters[random.below(14)]);
    text = trim(text);
    const Plan plan = typed_plan({"engine=command", "command=[x]", "word=" + text, "other=1," + text});
    ASSERT_EQ(spelled(plan.params(1), "word"), text);
    ASSERT_EQ(spelled(plan.params(1), "other"), text);
  }
}

}  // namespace nightbench
