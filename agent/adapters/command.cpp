#include "agent/adapters/adapter.h"
#include "agent/adapters/tools.h"
#include "agent/adapters/written_results.h"
#include "agent/job/job_folder.h"
#include "base/ranges.h"
#include "checkpoints/hashing.h"
#include "core/events.h"

namespace nightbench {
namespace {

Params placeholder_values(const EngineInput& input) {
  Params values = input.params;
  if (input.model_path) values["model"] = *input.model_path;
  values.try_emplace("job_id", input.identity.id.text);
  return values;
}

// Empty if there is no such file.
std::string stamp_if_there(const Path& file) {
  std::error_code denied;
  return std::filesystem::is_regular_file(file, denied) ? file_stamp(file) : "";
}

class CommandAdapter : public Adapter {
 public:
  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    const Path file = site.results ? site.folder / results_file(site, input).value() : Path();
    const std::string before = site.results ? stamp_if_there(file) : "";
    site.run_program(arguments(input), input, attempt);
    Result& result = attempt.result;
    if (result.status != Status::ok) return;
    if (site.results) {
      if (const std::string after = stamp_if_there(file); after.empty() || after == before)
        throw input_error("it did not write {}", file.native());
      apply_written_results(read_import(read_file(file, kMaxEventsBytes), *site.results), *site.results,
                            result);
    } else if (!attempt.log.empty() && trim(try_read_file(site.scratch / kEventsFile).value_or("")).empty()) {
      read_output(attempt);
    }
  }

  std::vector<std::string> recipe(const Params& params, const std::string& model_path) const override {
    const auto model = model_path.empty() ? std::nullopt : std::optional(model_path);
    EngineInput input{.params = params, .model_path = model};
    input.identity.id = {"by-hand"};
    return {command_line(environment_for(params), arguments(input))};
  }

  void name_programs(const EngineSite& /*site*/, const EngineInput& input, Launch& launch) const override {
    launch.arguments = arguments(input);
  }

  std::optional<Path> results_file(const EngineSite& site, const EngineInput& input) const override {
    if (!site.results) return std::nullopt;
    return fill_placeholders(*site.results, placeholder_values(input));
  }

 private:
  static std::vector<std::string> arguments(const EngineInput& input) {
    const Params values = placeholder_values(input);
    if (!values.contains("command")) return {};
    return mapped(param(values, "command").list(),
                  [&](const Value& argument) { return fill_placeholders(argument.text(), values); });
  }

  static void read_output(Attempt& attempt) {
    if (!attempt.log_was_cut) {
      try_written_results(attempt.output, "its output", attempt.result);
    } else if (looks_like_results(attempt.log)) {
      throw input_error(
          "its output has results, but was too long to keep whole; have it write them to a file, and name "
          "that under results");
    }
  }
};

}  // namespace

std::unique_ptr<Adapter> command_adapter() { return std::make_unique<CommandAdapter>(); }

}  // namespace nightbench
