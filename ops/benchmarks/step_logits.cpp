// The CPU engine's logits at every position of some texts, for measuring a quantized model's error.
//
//   nightbench-step-logits MODEL PROMPT_LEN <TEXTS >LOGITS
//
// Each line of the input is a JSON list of tokens. The output is fp32 numbers, from the prompt's last token
// on.

#include <cstdio>
#include <iostream>

#include "base/json.h"
#include "engine/measure/workload.h"

namespace nightbench {
namespace {

void write_logits(const std::string& model, int prompt_len) {
  const Workload job(model, with_defaults({{"prompt_len", prompt_len}, {"max_sequence_len", 1024}}));
  const auto backend = make_backend();
  const auto loaded = load_within_memory(*backend, job);
  const auto session = loaded->start(job.settings);
  for (std::string line; std::getline(std::cin, line);) {
    const auto tokens = from_json_text<std::vector<Token>>(line);
    session->reset();
    for (size_t first = 0, end = job.settings.prompt_len; end <= tokens.size(); first = end++) {
      session->feed(std::span(tokens).subspan(first, end - first));
      const std::vector<float> logits = session->logits(0);
      std::fwrite(logits.data(), sizeof(float), logits.size(), stdout);
    }
  }
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: nightbench-step-logits MODEL PROMPT_LEN");
  nightbench::write_logits(argv[1], std::stoi(argv[2]));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
