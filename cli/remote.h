#pragma once

// The client's and the coordinator's side of a command that runs where a remote database is.

#include "cli/command.h"

namespace nightbench {

Exit run_remotely(Client& client, const std::string& command, const Arguments& arguments);

// Has the coordinator run the command if the user is logged in, and otherwise calls `here`.
Exit run_beside_database(const std::string& command, const Arguments& arguments,
                         const std::function<Exit(const Arguments&)>& here);

// The entry point of `nightbench --answer`: runs a remote user's command. See kAnswerFlag.
Exit answer_remote(const std::string& database, const Path& output);

}  // namespace nightbench
