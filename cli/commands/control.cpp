// pause, resume and cancel.

#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

Command control_command(SweepAction action, const std::string& summary, const Option& sweep) {
  return {name_of(action), summary, {sweep}, [action](const Arguments& arguments) {
            tell(arguments.client()
                     .change(message::Control{arguments.text("SWEEP").value_or("last"), action})
                     .remark);
            return Exit::fine;
          }};
}

}  // namespace

Command pause_command() {
  return control_command(SweepAction::pause, "Start no more of a sweep's jobs until it is resumed",
                         kSweepOption);
}

Command resume_command() {
  return control_command(SweepAction::resume, "Go on with a paused sweep", kSweepOption);
}

Command cancel_command() {
  return control_command(SweepAction::cancel, "End a sweep now, and keep the results that it has",
                         {"SWEEP", "", "An id, a name or last", Option::Count::required});
}

}  // namespace nightbench
