#include "engine/measure/python_trial.h"

#include <iostream>

#include "base/json.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/trial_rules.h"

namespace nightbench {
namespace {

struct RunnerGone : std::exception {};

Json read_answer() {
  std::string line;
  if (!std::getline(std::cin, line) || std::cin.eof()) throw RunnerGone();
  return parse_json(line);
}

Json call_runner(const char* function, const Json& arguments = Json::array()) {
  std::cout << canonical_json({function, arguments}) << '\n' << std::flush;
  return read_answer();
}

// Empty if the model cannot be fed the fingerprint's tokens.
std::vector<double> runners_fingerprint(size_t vocabulary) {
  const Json answer =
      call_runner("logits_after", {seeded_tokens(0, 0, kFingerprintTokens, vocabulary), kFingerprintPrefill});
  std::vector<double> logits;
  for (const Json& logit : answer) logits.push_back(logit.is_null() ? NAN : decoded<double>(logit));
  return logits.empty() ? logits : fingerprint_of(logits);
}

}  // namespace

void conduct_python_trial(const Emit& emit) try {
  const Json start = read_answer();
  const KnownParams params(decoded<Params>(start.at("params")));
  const auto vocabulary = decoded<size_t>(start.at("vocabulary"));
  bool has_prompt = false;
  const Generate generate = [&](const GenerationRequest& request) {
    if (!std::exchange(has_prompt, true))
      call_runner("set_prompt", {std::vector(request.prompt.begin(), request.prompt.end()), params.batch});
    const Json answer = call_runner("generate", Json::array({request.steps}));
    return TimedGeneration{decoded<std::vector<Seconds>>(answer.at("token_times")),
                           decoded<std::vector<Token>>(answer.at("tokens")),
                           decoded<bool>(answer.at("finite"))};
  };
  const TrialOutput output = run_generations(params, vocabulary, generate, emit);
  if (output.fault.empty()) call_runner("after_timing");
  report_output(output, output.fault.empty() ? runners_fingerprint(vocabulary) : std::vector<double>(), emit);
} catch (const RunnerGone&) {  // NOLINT(bugprone-empty-catch): see the header
}

}  // namespace nightbench
