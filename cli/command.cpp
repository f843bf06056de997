#include "cli/command.h"

namespace nightbench {

std::vector<Command> all_commands() {
  return {init_command(),       plan_command(),        run_command(),          coordinator_command(),
          invite_command(),     keys_command(),        revoke_command(),       agent_command(),
          join_command(),       slurm_command(),       login_command(),        logout_command(),
          submit_command(),     status_command(),      agents_command(),       logs_command(),
          pause_command(),      resume_command(),      cancel_command(),       retry_command(),
          query_command(),      show_command(),        sql_command(),          compare_command(),
          history_command(),    bisect_command(),      audit_command(),        reproduce_command(),
          bundle_command(),     verify_command(),      import_command(),       export_command(),
          report_command(),     serve_command(),       backup_command(),       restore_command(),
          doctor_command(),     engine_list_command(), engine_check_command(), engine_logits_command(),
          completion_command(), man_command()};
}

}  // namespace nightbench
