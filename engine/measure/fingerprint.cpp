#include "engine/measure/fingerprint.h"

#include "engine/reference/reference.h"

namespace nightbench {
namespace {

std::vector<Token> fingerprint_tokens(const ModelConfig& config) {
  return seeded_tokens(0, 0,
                       config.learned_positions > 0
                           ? std::min<size_t>(kFingerprintTokens, config.learned_positions)
                           : kFingerprintTokens,
                       config.vocabulary);
}

}  // namespace

std::vector<double> fingerprint_of(const std::vector<double>& logits) {
  std::vector<double> chosen(64);
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = logits[i * logits.size() / chosen.size()];
  return chosen;
}

std::vector<double> take_fingerprint(LoadedModel& loaded, const Workload& workload) {
  const std::vector<Token> tokens = fingerprint_tokens(workload.model.config);
  Settings settings = workload.settings.without_refinement();
  settings.batch = 1;
  settings.prompt_len = std::min(kFingerprintPrefill, tokens.size());
  settings.capacity = 16;
  return fingerprint_of(logits_after(*loaded.start(settings), settings, tokens));
}

std::vector<double> exact_fingerprint(const Workload& workload) {
  const std::vector<Token> tokens = fingerprint_tokens(workload.model.config);
  Settings settings = workload.settings.without_refinement();
  settings.precision = Precision::fp32;
  return fingerprint_of(reference_logits(workload.model, WeightFiles(workload.path, workload.model), settings,
                                         tokens, tokens.size() - 1)
                            .front()
                            .logits);
}

}  // namespace nightbench
