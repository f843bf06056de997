#include "cli/commands/watch.h"
#include "cli/sweep_argument.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

SweepRequest pinned_request(const Arguments& arguments, const LocalRun::Options& options) try {
  SweepRequest request = read_sweep_argument(
      arguments, [&](const Submission& large) { Client(arguments.database()).prepare(large); });
  for (const std::string& metric : request.plan->definition().named_metrics()) {
    if (is_any_of(metric, "cost.hourly", "cost.per_million_tokens") && !arguments.price())
      throw input_error("{} needs --price, what this machine costs for an hour", metric);
  }
  pin_models(request, tell, show_download, options.tools);
  return request;
} catch (const Error& error) {
  arguments.hooks().fire_refusal(error.what(), arguments.database().file(), tell);
  throw;
}

Exit run_here(const Arguments& arguments) {
  // A misspelt option must not wait until the morning.
  arguments.format();
  arguments.hooks();
  arguments.database();
  const LocalRun::Options options{arguments.count("--slots", 1, kMostSlotsADevice),
                                  arguments.has("--fresh"),
                                  arguments.until(),
                                  arguments.cache_limit(),
                                  arguments.tools(),
                                  arguments.price()};
  return run_to_the_end(arguments, pinned_request(arguments, options), options);
}

}  // namespace

Command run_command() {
  return {"run",
          "Run a sweep on this machine, or resume it",
          {kSweepWordsOption,
           kSaveOption,
           kSetOption,
           kSlotsOption,
           kUntilOption,
           {"--fresh", "", "Start a new sweep even if this one is unfinished"},
           kCacheLimitOption,
           kPythonOption,
           kLlamaBenchOption,
           kPriceOption,
           kOnFinishOption,
           kWebhookOption,
           kFormatOption},
          run_here};
}

}  // namespace nightbench
