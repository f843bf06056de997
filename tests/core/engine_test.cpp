#include "core/engine.h"
#include "core/known_params.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(EngineDescriptors, AParameterAppliesOnlyToTheEnginesThatTakeIt) {
  const auto kept = [](const char* engine, Params params) {
    params["engine"] = engine;
    params = canonical_params(params);
    params.erase("engine");
    return describe(params);
  };
  const Params free = {{"python", "p"}, {"poll", 1}, {"env.X", 2}};
  EXPECT_EQ(kept("native", free), "");
  EXPECT_EQ(kept("pytorch", free), "env.X=2 python=p");
  EXPECT_EQ(kept("pytorch", {{"entry", "a:b"}, {"poll", 1}}), "entry=a:b poll=1");
  EXPECT_EQ(kept("llama.cpp", free), "env.X=2 poll=1");
  EXPECT_EQ(kept("command", free), "env.X=2 poll=1 python=p");
}

TEST(EngineDescriptors, AValueMustSuitTheTypeThatItsEngineDeclares) {
  const EngineDescriptor engine{.parameters = {{"slots", ParameterType::count_or_auto, "auto", 1, 8}}};
  EXPECT_FALSE(find_wrong_value(engine, {{"slots", 8}}));
  EXPECT_FALSE(find_wrong_value(engine, {{"slots", "auto"}}));
  EXPECT_THAT(find_wrong_value(engine, {{"slots", 9}}).value().message, HasSubstr("from 1 to 8"));
  EXPECT_EQ(engine.parameters[0].normalized("AUTO"), Value("auto"));
}

TEST(KnownParameters, HaveTheirTypesAndDefaults) {
  const KnownParams known(
      {{"batch", 4}, {"warmup", 0}, {"policy", "forced_pair"}, {"decode_steps", Value::List{2, 3}}});
  EXPECT_EQ(known.engine->name, "native");
  EXPECT_EQ(known.batch, 4);
  EXPECT_EQ(known.max_sequence_len, 160);
  EXPECT_EQ(known.warmup, 0);
  EXPECT_EQ(known.threads, std::nullopt);
  EXPECT_EQ(known.forced_k, 2);
  EXPECT_THAT(known.decode_steps, ElementsAre(2, 3));
}

}  // namespace nightbench
