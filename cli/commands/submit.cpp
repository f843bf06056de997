#include "base/units.h"
#include "cli/commands/watch.h"
#include "cli/sweep_argument.h"
#include "cli/terminal.h"
#include "workflows/forecast.h"

namespace nightbench {
namespace {

Exit submit_to_fleet(const Arguments& arguments) {
  const std::optional<double> until = arguments.until();
  Client client = arguments.client();
  SweepRequest request =
      read_sweep_argument(arguments, [&](const Submission& large) { client.prepare(large); });
  client.require_coordinator();
  pin_models(request, tell, show_download);
  const Forecast forecast = forecast_jobs(client.agents(), request.plan);
  client.submit(request.submission, until, show_upload);
  const SweepId& sweep = request.submission.id;
  print(sweep.text + "\n");
  if (!forecast.for_fleet || forecast.unclaimed_jobs > 0) {
    tell(fmt::format("warning: {}; jobs that nobody takes within {} are skipped",
                     forecast.for_fleet ? forecast.obstacle : "no agent is connected",
                     format_duration(request.plan->definition().run_on.wait)));
  }
  return arguments.has("--wait") ? wait_for_sweep(arguments, client, sweep) : Exit::fine;
}

}  // namespace

Command submit_command() {
  return {"submit",
          "Give a sweep to the running coordinator, and print its id",
          {kSweepWordsOption,
           kSaveOption,
           kSetOption,
           kUntilOption,
           {"--wait", "", "Follow it to its end, and exit as run would"}},
          submit_to_fleet};
}

}  // namespace nightbench
