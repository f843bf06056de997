// The CPU engine's logits at every position of some texts, for measuring a quantized model's error.
//
//   nightbench-step-logits MODEL PROMPT_LEN decode|prefill [PRECISION] <TEXTS >LOGITS
//
// Each line of the input is a JSON list of tokens. The output is fp32 numbers, from the prompt's last token
// on. With `prefill`, each position is the end of a prompt of its own.

#include <cstdio>
#include <iostream>

#include "base/json.h"
#include "engine/measure/workload.h"

namespace nightbench {
namespace {

void write_logits(const std::string& model, size_t prompt_len, bool prefills, const std::string& precision) {
  const Workload job(
      model, with_defaults({{"precision", precision}, {"prompt_len", 128}, {"max_sequence_len", 1024}}));
  const auto backend = make_backend();
  const auto loaded = load_within_memory(*backend, job);
  const auto session = loaded->start(job.settings);
  for (std::string line; std::getline(std::cin, line);) {
    const auto tokens = from_json_text<std::vector<Token>>(line);
    for (size_t end = prompt_len; end <= tokens.size(); ++end) {
      const size_t first = prefills || end == prompt_len ? 0 : end - 1;
      if (first == 0) session->reset();
      session->feed(std::span(tokens).subspan(first, end - first));
      const std::vector<float> logits = session->logits(0);
      std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
    }
  }
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) try {
  if (argc != 4 && argc != 5)
    throw std::invalid_argument("usage: nightbench-step-logits MODEL PROMPT_LEN decode|prefill [PRECISION]");
  nightbench::write_logits(argv[1], std::stoul(argv[2]), std::string_view(argv[3]) == "prefill",
                           argc == 5 ? argv[4] : "fp32");
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
