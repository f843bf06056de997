#include "engine/load/doubts.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/statistics/estimates.h"
#include "base/units.h"

namespace nightbench {

std::optional<std::string> why_client_bound(const LoadRun& run, std::optional<double> busy_share, int cpus) {
  constexpr Seconds kHarmlessLag = 0.002;
  std::vector<double> first_tokens;
  for (const RequestRow& request : run.requests) {
    if (request.ttft) first_tokens.push_back(*request.ttft);
  }
  if (first_tokens.empty()) return std::nullopt;
  const double cores = run.cpu_time / run.elapsed;
  if (cores > 0.8)
    return fmt::format("the load generator kept its core {:.0f}% busy", 100 * std::min(cores, 1.0));
  if (const Seconds lag = quantile(mapped(run.requests, &RequestRow::lag), 0.95);
      lag > std::max(kHarmlessLag, 0.05 * median(first_tokens)))
    return fmt::format("5% of the requests left {} or more after they could have", format_quantity(lag, "s"));
  if (busy_share > 0.9 && cores > 0.05 * cpus)
    return fmt::format("the load generator took {:.1f} of the {} CPUs that the server needed", cores, cpus);
  return std::nullopt;
}

std::map<Flag, std::string> check_work_done(const LoadRun& run, const Prompts& prompts) {
  double counted = 0, meant = 0, prompt = 0, unasked_hits = 0, asked = 0, output = 0;
  std::set<std::pair<size_t, int64_t>> blocks;
  for (const RequestRow& request : run.requests) {
    const Prompts::Expected expected = prompts.expected(static_cast<size_t>(request.conversation), blocks);
    if (request.error) continue;
    if (request.prompt_tokens && request.turn == 0) {
      const auto tokens = static_cast<double>(*request.prompt_tokens);
      ++counted;
      prompt += tokens;
      meant += expected.prompt_tokens.value_or(std::max(tokens, expected.fewest_tokens));
      unasked_hits += std::max(0.0, static_cast<double>(request.cached_tokens.value_or(0)) -
                                        expected.most_cached.value_or(HUGE_VAL));
    }
    if (request.output_tokens || request.chunks == 0) {
      asked += static_cast<double>(request.max_tokens);
      output += static_cast<double>(request.output_tokens.value_or(0));
    }
  }
  if (std::abs(prompt - meant) > std::max(0.05 * meant, counted))
    throw input_error("the server counted {:.0f} tokens a prompt, and not {:.0f}; is its context too short?",
                      prompt / counted, meant / counted);
  std::map<Flag, std::string> flags;
  if (unasked_hits > 0.05 * prompt)
    flags[Flag::cached] = fmt::format("the server had {:.0f}% of the prompts cached, though they were new",
                                      100 * unasked_hits / prompt);
  if (output < 0.95 * asked)
    flags[Flag::stopped_early] =
        fmt::format("the replies had {:.0f}% of the tokens that were asked for", 100 * output / asked);
  return flags;
}

}  // namespace nightbench
