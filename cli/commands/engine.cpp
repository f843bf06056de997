#include <algorithm>

#include "base/json.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "core/engine.h"
#include "views/summary_table.h"
#include "workflows/engine_probe.h"

namespace nightbench {
namespace {

Exit check_native_engine(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  const std::vector<CheckOutcome> outcomes =
      check_engine(arguments.text("--model"), arguments.all("--set"), tell, show_download);
  std::set<std::string> shown = {"precision"};
  for (const CheckOutcome& outcome : outcomes) {
    for (const auto& [name, value] : canonical_params(outcome.params)) {
      if (std::ranges::any_of(outcomes, [&, key = name, own = value](const CheckOutcome& other) {
            return lookup(other.params, key) != own;
          }))
        shown.insert(name);
    }
  }
  const bool for_people = is_for_people(format);
  const std::vector<std::string> names =
      for_people ? in_table_order(shown) : std::vector<std::string>{"params"};
  Table table{{"model", "error", "tolerance", "status", "reason"}, {}};
  table.columns.insert(table.columns.begin() + 1, names.begin(), names.end());
  const auto number = [&](const std::optional<double>& value) {
    return value && for_people ? Cell::figure(fmt::format("{:.1e}", *value)) : Cell(value);
  };
  for (const CheckOutcome& outcome : outcomes) {
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{outcome.model});
    for (const std::string& name : names)
      row.push_back(for_people ? parameter_cell(outcome.params, name)
                               : Cell::nested(to_json_text(outcome.params)));
    row.insert(row.end(),
               {number(outcome.error), number(outcome.tolerance), name_of(outcome.status), outcome.reason});
  }
  print(render(table, format));
  const auto passed = static_cast<size_t>(std::ranges::count(outcomes, Status::ok, &CheckOutcome::status));
  tell(fmt::format("{} of {} agree with the reference.", passed, counted(outcomes.size(), "check")));
  return passed == outcomes.size() ? Exit::fine : Exit::failed;
}

Exit print_logits(const Arguments& arguments) {
  const Parameter token{"each of --tokens", ParameterType::count, std::nullopt, 0,
                        std::numeric_limits<int32_t>::max()};
  std::vector<int64_t> tokens;
  for (const std::string& text : split(arguments.required("--tokens"), ','))
    tokens.push_back(token.read(trim(text)).integer());
  const auto count = static_cast<int>(tokens.size());
  const auto prefill = static_cast<size_t>(arguments.count("--prefill", count, count));
  print(to_json_text(engine_logits(arguments.required("--model"), tokens, prefill, arguments.all("--set"),
                                   tell, show_download)) +
        "\n");
  return Exit::fine;
}

Exit list_engines(const Arguments& arguments) {
  Table table{{"engine", "runs", "model", "own parameters", "free parameters", "cannot set"}, {}};
  for (const EngineDescriptor& engine : engines()) {
    const auto own = mapped(engine.parameters, &Parameter::name);
    table.rows.push_back({engine.name, engine.summary, name_of(engine.model), join(own, ", "),
                          name_of(engine.free_parameters), join(engine.cannot_set, ", ")});
  }
  print(render(table, arguments.format()));
  return Exit::fine;
}

}  // namespace

Command engine_list_command() {
  return {"engine list", "List the engines, and what each takes", {kFormatOption}, list_engines};
}

Command engine_check_command() {
  return {"engine check",
          "Compare the tuned engine's logits with the reference implementation's",
          {{"--model", "MODEL", "As in a sweep (default: a small model of each architecture)"},
           kSetOption,
           kFormatOption},
          check_native_engine};
}

Command engine_logits_command() {
  return {"engine logits",
          "Print the logits after the last token, as a JSON array",
          {{"--model", "MODEL", "As in a sweep", Option::Count::required},
           {"--tokens", "1,2,3", "Token ids", Option::Count::required},
           {"--prefill", "N", "Feed the first N at once, and the rest one by one (default: all at once)"},
           kSetOption},
          print_logits};
}

}  // namespace nightbench
