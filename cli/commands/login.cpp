#include "base/folders.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {

Command login_command() {
  return {"login",
          "Use a coordinator from this machine: submit, watch and query",
          {{"TOKEN", "", "From invite --role submit; - reads standard input (default: NIGHTBENCH_TOKEN)"}},
          [](const Arguments& arguments) {
            const auto token = arguments.token("TOKEN");
            if (!token)
              throw input_error(
                  "login needs a token; get one on the coordinator's machine with nightbench invite --role "
                  "submit");
            tell(fmt::format(
                "Logged in to {}. Commands that submit, watch or query now go there; run stays here.",
                log_in(*token)));
            if (environment_variable("NIGHTBENCH_DB"))
              tell("warning: NIGHTBENCH_DB names one; unset it to use the login");
            return Exit::fine;
          }};
}

Command logout_command() {
  return {"logout", "Forget the login and its key", {}, [](const Arguments& /*arguments*/) {
            tell(log_out() ? "Logged out." : "There is no login.");
            return Exit::fine;
          }};
}

}  // namespace nightbench
