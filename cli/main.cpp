#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <span>

#include "base/build_info.h"
#include "cli/command.h"
#include "cli/remote.h"
#include "cli/settings.h"
#include "cli/terminal.h"
#include "core/secrets.h"
#include "sweeps/masking.h"
#include "workflows/answers.h"

namespace nightbench {
namespace {

void declare_option(CLI::App& parser, const Option& option) {
  const bool is_switch = option.name.starts_with('-') && option.value.empty();
  CLI::Option* declared =
      is_switch ? parser.add_flag(option.name) : parser.add_option(option.name)->type_name(option.value);
  declared->description(option.help)->required(option.is_required());
  if (option.count == Option::Count::one_or_more) declared->expected(1, -1)->allow_extra_args();
  if (option.count == Option::Count::two_values) declared->expected(2);
  if (option.repeats()) declared->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

std::string version_text() {
  const std::string commit = build_info::commit;
  return fmt::format(
      "nightbench {}{}", build_info::version,
      commit.empty() ? "" : fmt::format(" ({}{})", commit, build_info::dirty ? ", dirty" : ""));
}

// The parser's own word for a misspelt command is only that one is required.
void refuse_unknown_command(const std::vector<Command>& commands, int argc, char** argv) {
  if (argc < 2 || *argv[1] == '-') return;
  auto names = mapped(commands, [&](const Command& command) { return split(command.name, ' ').front(); });
  if (std::ranges::count(names, argv[1]) == 0) {
    const std::string near = suggestion(argv[1], names);
    throw input_error("there is no command '{}'{}", argv[1],
                      near.empty() ? "; nightbench --help lists them" : near);
  }
}

// From the list of processes, which every user and every job can read.
void hide_secrets(std::span<char*> words) {
  bool is_webhook = false;
  for (char* word : words) {
    std::string text = word;
    for (const SecretSpan& span : find_secrets(word)) text.replace(span.start, span.size, span.size, '*');
    // Of a list for --set, only the whole shows what is secret.
    const bool sets_secret = setting_has_secret(text.starts_with("--set=") ? word + 6 : word);
    if (std::exchange(is_webhook, text == "--webhook") || text.starts_with("--webhook=") || sets_secret)
      text.assign(text.size(), '*');
    text.copy(word, text.size());
  }
}

Exit run_settled(const Command& command, const Settled& settled) try {
  return command.reach == Reach::reads ? run_beside_database(command.name, settled.arguments, command.run)
                                       : command.run(settled.arguments);
} catch (const Error& error) {
  for (const auto& [flag, origin] : settled.origins) {
    if (std::string_view(error.what()).starts_with(flag))
      throw Error(error.fault(), origin + ": " + error.what());
  }
  throw;
}

Exit dispatch(int argc, char** argv) {
  if (argc == 4 && argv[1] == kAnswerFlag) return answer_remote(argv[2], argv[3]);
  const std::vector<Command> commands = all_commands();
  refuse_unknown_command(commands, argc, argv);
  CLI::App program(kAbout, "nightbench");
  program.set_version_flag("--version", version_text());
  program.require_subcommand(0, 1);
  declare_option(program, kDatabaseOption);
  CLI::App* engine = nullptr;
  std::vector<CLI::App*> parsers;
  for (const Command& command : commands) {
    const std::vector<std::string> words = split(command.name, ' ');
    if (words.size() > 1 && engine == nullptr)
      engine = program.add_subcommand(words[0], "Check this machine's native engine")
                   ->require_subcommand(1)
                   ->group(command.task);
    CLI::App* parser = parsers.emplace_back(
        (words.size() > 1 ? engine : &program)->add_subcommand(words.back(), command.summary));
    parser->group(words.size() > 1 ? "Commands" : command.task);
    parser->footer("Example:\n  " + join(split(command.example, '\n'), "\n  "));
    for (Option option : command.options) {
      if (command.takes_settings && option.count == Option::Count::required)
        option.count = Option::Count::optional;
      declare_option(*parser, option);
    }
    declare_option(*parser, kDatabaseOption);
  }
  program.footer("To start: nightbench run random:dim256 batch=1,2\nEach command's --help has an example.");
  try {
    program.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw input_error("{}; see --help", error.what());
    program.exit(error);
    return Exit::fine;
  }
  for (size_t i = 0; i < commands.size(); ++i) {
    if (!parsers[i]->parsed()) continue;
    std::map<std::string, std::vector<std::string>> given = {{"--db", program.get_option("--db")->results()}};
    for (const Option& option : commands[i].options)
      given[option.name] = parsers[i]->get_option(option.name)->results();
    if (parsers[i]->count("--db") > 0) given["--db"] = parsers[i]->get_option("--db")->results();
    hide_secrets(std::span(argv, static_cast<size_t>(argc)));
    return run_settled(commands[i], with_settings(commands[i], Arguments(std::move(given))));
  }
  std::fputs(program.help().c_str(), stderr);
  return Exit::bad_input;
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) {
  using namespace nightbench;
  try {
    return static_cast<int>(dispatch(argc, argv));
  } catch (const Error& error) {
    tell(std::string("error: ") + error.what());
    return static_cast<int>(error.is_refusal() ? Exit::bad_input : Exit::environment);
  } catch (const std::exception& error) {
    tell(std::string("error: ") + error.what());
    return static_cast<int>(Exit::environment);
  }
}
