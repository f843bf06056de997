#include "base/json.h"
#include "sweeps/starter.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {
namespace {

// Each point's canonical parameters, less those that every test sets.
std::vector<std::string> points_of(const std::string& yaml, const std::vector<std::string>& sets = {}) {
  const auto plan = plan_from(yaml, sets);
  std::vector<std::string> points;
  for (size_t point = 0; point < plan->size(); ++point) {
    Params params = canonical_params(plan->params(point));
    for (const char* name : {"model", "engine", "command"}) params.erase(name);
    points.push_back(describe(params));
  }
  return points;
}

std::vector<std::string> native_points(const std::string& yaml, const std::vector<std::string>& sets = {}) {
  return points_of("params: {model: m}\n" + yaml, sets);
}

constexpr const char* kWholeLanguage = R"(
name: whole
params: {model: m, prompt_len: 16, new_tokens: 256}
matrix:
  device: [cuda, metal]
  attn_backend: [math, mem_efficient, flash]
  batch: {from: 1, to: 32, times: 2}
zip:
  - dynamic: [false, true, true]
    dynamic_length_multiplier: [0, 16, 128]
  - [{precision: bf16}, {precision: int4, compile: true}]
exclude: [{device: metal, attn_backend: mem_efficient}]
where: batch * new_tokens <= 4096 or hardware.memory >= 80GiB
overrides: [{when: device = metal, set: {new_tokens: 128}}]
include: [{device: cuda, batch: 64}]
run_on: {each: hardware, tags: [lab], wait: 10m}
trials: 6
pair_on: attn_backend
timeout: 10m
)";

}  // namespace

TEST(Expansion, TheWholeLanguageWorksTogether) {
  const auto plan = plan_from(kWholeLanguage);
  EXPECT_EQ(plan->size(), 5 * 6 * 6 + 1);
  EXPECT_EQ(plan->groups(), 2 * 6 * 6 + 1);
  const auto suited = [&](const Hardware& hardware) {
    size_t count = 0;
    for (size_t point = 0; point < plan->size(); ++point)
      count += static_cast<size_t>(plan->suits(point, hardware));
    return count;
  };
  EXPECT_EQ(suited(fake_hardware(Device::cuda, "big", 80)), 3 * 6 * 6 + 1);
  EXPECT_EQ(suited(fake_hardware(Device::cuda, "small", 24)), 3 * 5 * 6 + 1);
  EXPECT_EQ(suited(fake_hardware(Device::metal)), 2 * 6 * 6);  // `where` sees the overridden new_tokens
  EXPECT_EQ(suited(fake_hardware(Device::cpu)), 0);
}

TEST(Expansion, SpellingsOfOneValueAreOnePoint) {
  EXPECT_THAT(native_points("matrix: {new_tokens: [1e2, 100, 100.0, '100', 0x64]}"),
              ElementsAre("new_tokens=100"));
  EXPECT_THAT(native_points("matrix: {precision: [FP32, fp32], device: [mps, metal]}"),
              ElementsAre("device=metal"));
  EXPECT_THAT(native_points("matrix: {decode_steps: [[8, 4], [4, 8, 4]]}"),
              ElementsAre("decode_steps=[4,8]"));
  EXPECT_EQ(plan_from("params: {batch: 2, model: m, seed: 0}")->id(0),
            plan_from("matrix: {model: [m], batch: 2.0}")->id(0));
}

TEST(Expansion, AMergeOverridesOneKeyAndLeavesItsAnchorAlone) {
  EXPECT_THAT(points_of("x-base: &base {model: m, batch: 2, seed: 5}\nzip:\n- - {<<: *base, batch: 4}\n  - "
                        "*base\n  - {seed: 6, <<: [{batch: 3}, *base]}"),
              ElementsAre("batch=4 seed=5", "batch=2 seed=5", "batch=3 seed=6"));
}

TEST(Expansion, AZipIsOneMoreAxis) {
  EXPECT_THAT(
      native_points("matrix: {seed: [1, 2]}\nzip: [{batch: [2, 3, 4], repeats: {from: 5, to: 7}}]"),
      ElementsAre("batch=2 repeats=5 seed=1", "batch=3 repeats=6 seed=1", "batch=4 repeats=7 seed=1",
                  "batch=2 repeats=5 seed=2", "batch=3 repeats=6 seed=2", "batch=4 repeats=7 seed=2"));
}

TEST(Expansion, RangesIncludeBothEndsAndGoNoFurther) {
  const auto values = [](const std::string& range) {
    return join(points_of("params: {engine: command, command: [a]}\nmatrix: {x: " + range + "}"), " ");
  };
  EXPECT_EQ(values("{from: 1, to: 1000, times: 10}"), "x=1 x=10 x=100 x=1000");
  EXPECT_EQ(values("{from: 1, to: 7, times: 2}"), "x=1 x=2 x=4");
  EXPECT_EQ(values("{from: -0.3, to: 0.1, step: 0.1}"), "x=-0.3 x=-0.2 x=-0.1 x=0 x=0.1");
  EXPECT_EQ(values("{from: 3, to: 1, step: -1}"), "x=3 x=2 x=1");
  EXPECT_EQ(values("{from: 0, to: 9999999999, step: 10000000000}"), "x=0");
}

TEST(Expansion, FreeValuesKeepTheirTypesThroughStorage) {
  const auto plan = plan_from(
      "params: {engine: command, command: [a, 010, no]}\nmatrix: {x: [no, 'true', '3', true, 3, 010]}");
  std::vector<Value> values;
  for (size_t point = 0; point < plan->size(); ++point) {
    const auto stored = from_json_text<Params>(to_json_text(plan->params(point)));
    EXPECT_EQ(point_id(canonical_params(stored)), plan->id(point));
    values.push_back(stored.at("x"));
  }
  EXPECT_THAT(values, ElementsAre(Value("no"), Value("true"), Value("3"), Value(true), Value(3), Value(10)));
  EXPECT_EQ(plan->params(0).at("command"), Value(Value::List{"a", "010", "no"}));
  EXPECT_EQ(plan_from("params: {model: m, repo: r, commit: 1234e56}")->params(0).at("commit"),
            Value("1234e56"));
}

TEST(Expansion, ExclusionsSeeDefaultsAndSpareIncludedPoints) {
  EXPECT_THAT(
      native_points(
          "matrix: {batch: [2, 3, 4]}\nexclude: [{precision: fp32, batch: [2, 4]}]\ninclude: [{batch: 4}]"),
      ElementsAre("batch=3", "batch=4"));
}

TEST(Expansion, SaysWhatItDroppedAndWhy) {
  const auto plan = plan_from(
      "params: {model: m}\nmatrix: {batch: [1, 1, 2, 3, 4]}\nexclude: [{batch: 2}]\nwhere: batch < 4");
  std::vector<std::string> dropped;
  plan->for_each_dropped([&](const Params& params, const std::string& reason) {
    dropped.push_back(params.at("batch").spelled() + " " + reason);
  });
  EXPECT_THAT(dropped, ElementsAre("1 the same as another point", "2 exclude at s.yaml:3:11",
                                   "4 where at s.yaml:4:8"));
}

TEST(Expansion, SetBeatsEverythingInTheFile) {
  const std::string sweep =
      "matrix: {batch: [2, 3]}\nzip: [{seed: [1, 2]}]\noverrides: [{when: batch = 9, set: {batch: 5, "
      "repeats: 7}}]\ninclude: [{batch: 6}]";
  EXPECT_THAT(native_points(sweep, {"batch=9", "seed=0"}), ElementsAre("batch=9 repeats=7", "batch=9"));
  EXPECT_THAT(native_points("", {"batch=[2, 4]", "decode_steps=[1,2]"}),
              ElementsAre("batch=2 decode_steps=[1,2]", "batch=4 decode_steps=[1,2]"));
  const auto plan = plan_from(kWholeLanguage, {"trials=1", "run_on.wait=5s", "name=a: b"});
  EXPECT_EQ(plan->definition().trials, 1);
  EXPECT_EQ(plan->definition().run_on.wait, 5);
  EXPECT_EQ(plan->definition().name, "a: b");
}

TEST(Expansion, ADigestIgnoresLayoutButNotWork) {
  const std::string digest = plan_from("params: {model: m}\nmatrix: {batch: [1, 2]}")->digest();
  EXPECT_EQ(plan_from("---\n# note\nmatrix:\n  batch: [2, 1]\nparams:\n  model: m\n...\n")->digest(), digest);
  EXPECT_NE(plan_from("params: {model: m}\nmatrix: {batch: [1, 2]}\ntrials: 7")->digest(), digest);
}

TEST(Expansion, TheStarterIsValidWithEveryCommentedKeyTurnedOn) {
  EXPECT_EQ(plan_from(std::string(kStarterSweep))->size(), 6);
  std::string all;
  for (const std::string& line : split(kStarterSweep, '\n')) {
    const bool commented_key =
        line.starts_with("# ") && line.find(':') != std::string::npos && std::isupper(line[2]) == 0;
    all += (commented_key ? line.substr(2) : line) + "\n";
  }
  EXPECT_EQ(plan_from(all)->size(), 11);
}

TEST(Expansion, RandomSweepsMatchNestedLoops) {
  Random random(4);
  for (int round = 0; round < 100; ++round) {
    std::array<std::vector<int>, 3> axes;
    for (auto& axis : axes)
      std::generate_n(std::back_inserter(axis), 1 + random.below(4),
                      [&] { return 4 + static_cast<int>(random.below(4)); });
    const int limit = 50 + static_cast<int>(random.below(200));
    std::set<std::string> expected = {"batch=9"};
    for (const int batch : axes[0]) {
      for (const int repeats : axes[1]) {
        for (const int seed : axes[2]) {
          if (batch * repeats * seed < limit && (batch != 5 || seed != 6))
            expected.insert(fmt::format("batch={} repeats={} seed={}", batch, repeats, seed));
        }
      }
    }
    const std::string sweep = fmt::format(
        "matrix: {{batch: {}, repeats: {}}}\nzip: [{{seed: {}}}]\nwhere: batch * repeats * seed < {}\n"
        "exclude: [{{batch: 5, seed: 6}}]\ninclude: [{{batch: 9}}]",
        to_json_text(axes[0]), to_json_text(axes[1]), to_json_text(axes[2]), limit);
    ASSERT_THAT(native_points(sweep), testing::UnorderedElementsAreArray(expected)) << sweep;
  }
}

TEST(Expansion, AMangledFileIsPlannedOrRefusedByName) {
  Random random(5);
  for (int i = 0; i < 600; ++i) {
    std::string text = mutated(kWholeLanguage, random, "{}[]:,&*'\"-#|>!?%@\t\n <.0");
    try {
      parse_sweep(text, "s.yaml");
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::StartsWith("s.yaml:")) << text;
    }
  }
}

TEST(Expansion, WhereSeesWhatAutoComesToOnEachMachine) {
  const auto plan = plan_from(
      "params: {model: m}\nmatrix: {threads: [auto, 8]}\nwhere: threads <= hardware.cores and device != "
      "cuda");
  EXPECT_TRUE(plan->suits(0, fake_hardware()));
  EXPECT_FALSE(plan->suits(1, fake_hardware()));
  EXPECT_FALSE(plan->suits(0, fake_hardware(Device::cuda)));
}

TEST(Expansion, AnOverrideDoesNotSplitAPair) {
  EXPECT_EQ(plan_from("params: {model: m}\nmatrix: {batch: [1, 2]}\npair_on: batch\noverrides: [{when: batch "
                      "= 2, set: {repeats: 1}}]")
                ->groups(),
            1);
}

}  // namespace nightbench
