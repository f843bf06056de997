#include "base/build_info.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {
namespace {

// A line that starts with a full stop or an apostrophe would be a request.
std::string roff_text(std::string_view text) {
  std::string out = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text)
    out += letter == '-' ? "\\-" : letter == '\\' ? "\\e" : letter == '\'' ? "\\(aq" : std::string(1, letter);
  return out;
}

std::string roff_entry(const std::string& name, const std::string& value, const std::string& text) {
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff_text(name),
                     value.empty() ? "" : " \\fI" + roff_text(value) + "\\fR", roff_text(text));
}

std::string roff_command(const Command& command) {
  std::string usage = "nightbench " + command.name;
  std::string entries;
  for (const Option& option : command.options) {
    if (!option.name.starts_with('-'))
      usage += (option.is_required() ? " " + option.name : " [" + option.name + "]") +
               (option.repeats() ? "..." : "");
    entries += roff_entry(option.name, option.value, option.help);
  }
  return fmt::format(".SS \"{}\"\n{}.\n{}.PP\n.EX\n{}\n.EE\n", roff_text(usage), roff_text(command.summary),
                     entries, roff_text(command.example));
}

std::string man_page() {
  std::string page = fmt::format(
      ".TH NIGHTBENCH 1 \"{0}\" \"nightbench {0}\"\n.SH NAME\nnightbench \\- benchmark LLM inference on one "
      "machine or a "
      "fleet\n.SH SYNOPSIS\n\\fBnightbench\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR]...\n.SH "
      "DESCRIPTION\n{1}\nEvery command takes:\n",
      build_info::version, kAbout);
  page += roff_entry(kDatabaseOption.name, kDatabaseOption.value, kDatabaseOption.help) + ".SH COMMANDS\n";
  for (const Command& command : all_commands()) page += roff_command(command);
  return page + ".SH \"EXIT STATUS\"\n" + roff_entry("0", "", "Fine") +
         roff_entry("1", "", "A job or a check failed") + roff_entry("2", "", "Bad usage or input") +
         roff_entry("3", "", "The environment failed") +
         roff_entry("130", "", "Interrupted before the sweep's end") + ".SH FILES\n" +
         roff_entry("~/.config/nightbench/config.yaml", "",
                    "Settings; without it, /etc/nightbench/config.yaml") +
         roff_entry("share/doc/nightbench", "",
                    "The manual, under the prefix that nightbench is installed in");
}

}  // namespace

Command man_command() {
  return {"man", "Print the man page, as roff", {}, [](const Arguments& /*arguments*/) {
            print(man_page());
            return Exit::fine;
          }};
}

}  // namespace nightbench
