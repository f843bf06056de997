#include "engine/reference/reference.h"
#include "base/json.h"
#include "core/fingerprint.h"
#include "engine/measure/check.h"
#include "engine/model/presets.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"
#include "tests/support/random_model.h"

namespace nightbench {
// The fixture holds what transformers gives for these seeded checkpoints. tests/external renews and checks
// it.
TEST(Reference, AgreesWithTransformers) {
  const Json cases = parse_json(read_file("tests/engine/transformers_logits.json", 1 << 20));
  ASSERT_EQ(cases.size(), all_names<Architecture>().size());
  for (const Json& entry : cases) {
    const ScratchFolder folder;
    write_model(folder.path(), entry.at("config").dump());
    const Model model = describe_model(read_config(folder.path()));
    const auto tokens = entry.at("tokens").get<std::vector<Token>>();
    const auto logits =
        reference_logits(model, WeightFiles(folder.path(), model), {}, tokens, tokens.size() - 1);
    ASSERT_EQ(entry.at("logits").size(), 16);
    EXPECT_LT(relative_error(logits.at(0).logits, entry.at("logits").get<std::vector<double>>()), 1e-5)
        << entry.at("config");
  }
}

}  // namespace nightbench
