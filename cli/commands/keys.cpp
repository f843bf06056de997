#include "cli/command.h"
#include "cli/terminal.h"
#include "storage/access_keys.h"

namespace nightbench {

Command keys_command() {
  return {"keys",
          "List the tokens, agents and logins that the coordinator has let in",
          {kFormatOption},
          [](const Arguments& arguments) {
            const TableFormat format = arguments.format();
            Sqlite database = open_reader(arguments.database());
            Table table{{"key_id", "kind", "role", "name", "state", "uses_left", "expires_at", "created_at"},
                        {}};
            for (const AccessKey& key : load_keys(database)) {
              table.rows.push_back({key_id(key.public_key), key.is_invitation() ? "token" : "key",
                                    name_of(key.role), Cell::text(key.name), name_of(key.state(iso_now())),
                                    key.uses_left, key.expires_at, key.created_at});
            }
            print(render(table, format));
            return Exit::fine;
          },
          Reach::reads};
}

}  // namespace nightbench
