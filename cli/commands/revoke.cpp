#include "cli/command.h"
#include "cli/terminal.h"
#include "core/secrets.h"
#include "storage/access_keys.h"

namespace nightbench {

Command revoke_command() {
  return {
      "revoke",
      "Shut out an agent or a login, or end a token",
      {{"KEY", "", "A name, the first digits of an id that keys lists, or a token", Option::Count::required}},
      [](const Arguments& arguments) {
        std::string key = arguments.required("KEY");
        if (without_secrets(key) != key) key = key_id(Invitation::from_token(key).keys.public_key);
        tell(arguments.client().change(message::Revoke{key}).remark);
        return Exit::fine;
      }};
}

}  // namespace nightbench
