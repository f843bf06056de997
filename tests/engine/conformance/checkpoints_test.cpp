// Checkpoints that transformers has made, against its logits. tests/external/compare_transformers.py runs
// this.

#include "base/folders.h"
#include "base/json.h"
#include "core/fingerprint.h"
#include "engine/reference/reference.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {
namespace {

struct Expectation {
  std::string name;
  std::vector<std::string> models;                       // the same weights in several formats
  std::vector<std::vector<Token>> tokens;                // [sequence]
  std::vector<std::vector<std::vector<double>>> logits;  // [sequence][position]
  NIGHTBENCH_FIELDS(name, models, tokens, logits)
};

double worst_error(Backend& backend, const Expectation& expected, const std::string& model, size_t batch,
                   size_t prompt) {
  const size_t length = expected.tokens.front().size();
  const Workload job(model, with_defaults({{"batch", static_cast<int>(batch)},
                                           {"prompt_len", static_cast<int>(prompt)},
                                           {"new_tokens", static_cast<int>(length - prompt + 1)}}));
  const auto loaded = load_within_memory(backend, job);
  const auto session = loaded->start(job.settings);
  double worst = 0;
  for (size_t end = prompt; end <= length; ++end) {
    std::vector<Token> step;
    for (size_t sequence = 0; sequence < batch; ++sequence) {
      for (size_t at = end == prompt ? 0 : end - 1; at < end; ++at)
        step.push_back(expected.tokens[sequence][at]);
    }
    session->feed(step);
    for (size_t sequence = 0; sequence < batch; ++sequence) {
      const std::vector<float> logits = session->logits(sequence);
      worst = std::max(worst, relative_error(std::vector<double>(logits.begin(), logits.end()),
                                             expected.logits[sequence][end - 1]));
    }
  }
  return worst;
}

}  // namespace

using Checkpoints = OnBackend;

TEST_F(Checkpoints, DISABLED_GiveTheLogitsOfTransformers) {
  constexpr double kTolerance = 1e-4;
  const Path listing = environment_variable("NIGHTBENCH_CHECKPOINTS").value();
  double worst = 0;
  size_t count = 0;
  for (const auto& expected : from_json_text<std::vector<Expectation>>(read_file(listing, 1 << 28))) {
    for (const std::string& model : expected.models) {
      SCOPED_TRACE(expected.name + ": " + model);
      const Workload job(model, with_defaults({{"prompt_len", 9}, {"new_tokens", 3}}));
      const std::vector<Token>& tokens = expected.tokens.front();
      const auto exact =
          reference_logits(job.model, WeightFiles(model, job.model), {}, tokens, tokens.size() - 1);
      EXPECT_LT(relative_error(exact.front().logits, expected.logits.front().back()), kTolerance);
      // With quantized inputs a back end can only be held to the reference, which imitates them.
      if (!stored_block_types(job.model).empty()) {
        EXPECT_TRUE(check_against_reference(*backend, job).holds());
        continue;
      }
      for (const auto& [batch, prompt] : {std::pair(1U, 1U), {1U, 68U}, {3U, 5U}, {3U, 66U}}) {
        const double error = worst_error(*backend, expected, model, batch, prompt);
        EXPECT_LT(error, kTolerance) << "batch " << batch << ", prompt " << prompt;
        worst = std::max(worst, error);
      }
      ++count;
    }
  }
  EXPECT_GT(count, 0);
  fmt::print("{} checkpoints, with a worst error of {:.1e}\n", count, worst);
}

}  // namespace nightbench
