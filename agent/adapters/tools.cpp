#include "agent/adapters/tools.h"

#include "base/folders.h"
#include "base/text.h"
#include "core/parameters.h"

namespace nightbench {

std::string fill_placeholders(std::string_view argument, const Params& params) {
  std::string filled;
  for (size_t at = 0; at < argument.size(); ++at) {
    const size_t close = argument[at] == '{' ? argument.find_first_of("{}", at + 1) : std::string_view::npos;
    const auto found = close != std::string_view::npos && argument[close] == '}'
                           ? params.find(argument.substr(at + 1, close - at - 1))
                           : params.end();
    if (found == params.end() || found->first == "command") {
      filled += argument[at];
    } else {
      filled += found->second.spelled();
      at = close;
    }
  }
  return filled;
}

std::map<std::string, std::string> environment_for(const Params& params) {
  std::map<std::string, std::string> variables;
  for (const auto& [name, value] : params) {
    if (name.starts_with(kEnvironmentPrefix) && name != kEnvironmentPrefix)
      variables[name.substr(kEnvironmentPrefix.size())] = value.spelled();
  }
  return variables;
}

std::string Tools::program(const std::string& name) {
  return name.find('/') == std::string::npos ? name : std::filesystem::absolute(name).native();
}

Tools Tools::from_environment() {
  const Tools usual;
  return {program(environment_variable("NIGHTBENCH_PYTHON").value_or(program_of_environment(usual.python))),
          program(environment_variable("NIGHTBENCH_LLAMA_BENCH")
                      .value_or(program_of_environment(usual.llama_bench)))};
}

std::string command_line(const std::map<std::string, std::string>& variables,
                         const std::vector<std::string>& words) {
  const auto quoted = [](const std::string& word) {
    const auto is_plain = [](unsigned char c) {
      return std::isalnum(c) != 0 ||
             std::string_view("_-+=.,/:@").find(static_cast<char>(c)) != std::string_view::npos;
    };
    return !word.empty() && std::ranges::all_of(word, is_plain) ? word : shell_quoted(word);
  };
  auto all = mapped(variables, [&](const auto& entry) { return entry.first + "=" + quoted(entry.second); });
  for (const std::string& word : words) all.push_back(quoted(word));
  return join(all, " ");
}

}  // namespace nightbench
