#include "cli/remote.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "cli/output_file.h"
#include "cli/terminal.h"

namespace nightbench {

Exit run_remotely(Client& client, const std::string& command, const Arguments& arguments) {
  auto given = arguments.given();
  std::erase_if(given, [](const auto& entry) {
    return entry.second.empty() || entry.first == "-o" || entry.first == "--force";
  });
  OutputFile output(command, arguments);
  const message::Answer answer =
      client.run_there(command, given, [&](std::string_view piece) { output.write(piece); });
  output.finish();
  tell_block(printable(answer.remarks, Lines::keep));
  return static_cast<Exit>(std::clamp(answer.exit_code.value(), 0, static_cast<int>(Exit::environment)));
}

Exit run_beside_database(const std::string& command, const Arguments& arguments,
                         const std::function<Exit(const Arguments&)>& here) {
  if (Client client = arguments.client(); !client.database()) return run_remotely(client, command, arguments);
  return here(arguments);
}

Exit answer_remote(const std::string& database, const Path& output) {
  const auto ask = std::get<message::Ask>(decode_message(read_file("/dev/stdin", kMaxMessageBytes)));
  const std::vector<Command> commands = all_commands();
  const auto command = std::ranges::find(commands, ask.command, &Command::name);
  if (command == commands.end() || command->reach == Reach::here)
    throw input_error("the coordinator does not run '{}' for a login; if it should, upgrade nightbench there",
                      shorten(ask.command, 60));
  for (const auto& entry : ask.arguments) {
    const auto option = std::ranges::find(command->options, entry.first, &Option::name);
    // No file of this machine is the asker's to name.
    if (option == command->options.end() || option->value == "FILE" || option->value == "PATH" ||
        entry.second.empty())
      throw input_error("the coordinator does not take {} for {}", shorten(entry.first, 60), command->name);
  }
  for (const Option& option : command->options) {
    if (option.is_required() && !ask.arguments.contains(option.name))
      throw input_error("{} is required", option.name);
  }
  if (::dup2(open_file(output, O_WRONLY).get(), STDOUT_FILENO) < 0)
    throw errno_error("write", output.native());
  return command->run(Arguments(ask.arguments).with("--db", database).with(Arguments::kFromLogin, "true"));
}

}  // namespace nightbench
