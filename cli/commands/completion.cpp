
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

NIGHTBENCH_ENUM(Shell, bash, zsh, fish)

std::vector<Option> flags_of(const Command& command) {
  std::vector<Option> flags = command.options;
  std::erase_if(flags, [](const Option& option) { return !option.name.starts_with('-'); });
  flags.push_back(kDatabaseOption);
  flags.push_back({"--help", "", "List its options"});
  return flags;
}

// By the word before them, which is empty for the first.
std::map<std::string, std::set<std::string>> command_words() {
  std::map<std::string, std::set<std::string>> words;
  for (const Command& command : all_commands()) {
    const std::vector<std::string> parts = split(command.name, ' ');
    words[""].insert(parts.front());
    if (parts.size() > 1) words[parts.front()].insert(parts.back());
  }
  return words;
}

// Sets `choices` from `line`, the words so far. With none, the shell offers files.
std::string choosing_lines() {
  std::string cases =
      fmt::format("    *' --format ') choices='{}' ;;\n", join(all_names<TableFormat>(), " "));
  for (const auto& [before, words] : command_words())
    cases += fmt::format("    '{}') choices='{}' ;;\n", before.empty() ? "" : before + " ",
                         join({words.begin(), words.end()}, " "));
  for (const Command& command : all_commands()) {
    auto names = mapped(flags_of(command), &Option::name);
    cases +=
        fmt::format("    '{} '*) [[ $word != -* ]] || choices='{}' ;;\n", command.name, join(names, " "));
  }
  return "  case $line in\n" + cases + "  esac\n";
}

std::string bash_completion() {
  return R"sh(_nightbench() {
  local line= choices= word=${COMP_WORDS[COMP_CWORD]} at
  for ((at = 1; at < COMP_CWORD; at++)); do line+="${COMP_WORDS[at]} "; done
)sh" + choosing_lines() +
         R"sh(  COMPREPLY=($(compgen -W "$choices" -- "$word"))
}
complete -o default -F _nightbench nightbench
)sh";
}

std::string zsh_completion() {
  return R"sh(#compdef nightbench
_nightbench() {
  local line= choices= word=$words[CURRENT] at
  for ((at = 2; at < CURRENT; at++)); do line+="$words[at] "; done
)sh" + choosing_lines() +
         R"sh(  if [[ -n $choices ]]; then compadd -- ${=choices}; else _files; fi
}
if [[ $funcstack[1] == _nightbench ]]; then _nightbench; else compdef _nightbench nightbench; fi
)sh";
}

std::string fish_completion() {
  std::string script;
  for (const Command& command : all_commands()) {
    const std::vector<std::string> parts = split(command.name, ' ');
    const std::string after = "__fish_seen_subcommand_from ";
    if (parts.size() > 1)
      script += fmt::format("complete -c nightbench -f -n __fish_use_subcommand -a {}\n", parts[0]);
    script += fmt::format("complete -c nightbench -f -n '{}' -a {} -d {}\n",
                          parts.size() > 1 ? after + parts[0] : "__fish_use_subcommand", parts.back(),
                          shell_quoted(command.summary));
    for (const Option& flag : flags_of(command)) {
      const bool is_long = flag.name.starts_with("--");
      script += fmt::format("complete -c nightbench -n '{}' {} {}{} -d {}\n", after + parts.back(),
                            is_long ? "-l" : "-s", flag.name.substr(is_long ? 2 : 1),
                            flag.value.empty() ? "" : " -r", shell_quoted(flag.help));
    }
  }
  return script;
}

}  // namespace

Command completion_command() {
  return {"completion",
          "Print the script that completes commands and flags in a shell",
          {{"SHELL", "", "bash, zsh or fish", Option::Count::required}},
          [](const Arguments& arguments) {
            const Shell shell = arguments.parsed("SHELL", parse_name<Shell>).value();
            print(shell == Shell::bash  ? bash_completion()
                  : shell == Shell::zsh ? zsh_completion()
                                        : fish_completion());
            return Exit::fine;
          }};
}

}  // namespace nightbench
