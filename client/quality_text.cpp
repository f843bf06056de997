#include "client/quality_text.h"

#include "agent/adapters/engine_site.h"
#include "base/folders.h"
#include "base/json.h"

namespace nightbench {
namespace {

constexpr size_t kWindowTokens = 256, kMostWindows = 32, kFewestTokens = 16;
constexpr size_t kMostTextBytes = size_t{64} << 20;

Json tokenized(const std::string& text, const Path& tokenizer, const std::string& python) {
  const ScratchFolder scratch;
  const Path input = scratch.path() / "text", output = scratch.path() / "tokens";
  write_file(input, text);
  const Wakeup never;
  const Path script = program_folder() / "nightbench-engine-python/nightbench_tokenize.py";
  const ProcessOutcome outcome = run_process(
      {with_output_to(output, {python, "-B", script, tokenizer}), scratch.path(), input, {}, 300}, never);
  if (!outcome.succeeded())
    throw input_error(
        "{} cannot tokenize it{}. It needs a Python with the tokenizers library; name one with "
        "NIGHTBENCH_PYTHON",
        python, last_line(outcome.log));
  return parse_json(read_file(output, kMostTextBytes));
}

}  // namespace

TextWindows read_text_windows(const Path& text, const Path& tokenizer, const std::string& python) {
  constexpr size_t kMostBytesOfAToken = 64;
  const std::string whole = decode_text(read_file(text, kMostTextBytes), text.native());
  const Json read =
      tokenized(shorten(whole, kMostWindows * kWindowTokens * kMostBytesOfAToken), tokenizer, python);
  const auto tokens = decoded<std::vector<int32_t>>(read.at("tokens"));
  if (tokens.size() < kFewestTokens)
    throw input_error("it has {}, and needs {} at least", counted(tokens.size(), "token"), kFewestTokens);
  const size_t length = std::min(tokens.size(), kWindowTokens);
  TextWindows windows;
  for (size_t start = 0; start + length <= tokens.size() && windows.size() < kMostWindows; start += length) {
    const auto window = std::span(tokens).subspan(start, length);
    windows.emplace_back(window.begin(), window.end());
    if (read.at("has_first_token") == true) windows.back().front() = tokens.front();
  }
  return windows;
}

}  // namespace nightbench
