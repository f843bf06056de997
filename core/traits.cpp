#include "core/traits.h"

#include "base/digest.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/statistics/estimates.h"

namespace nightbench {

namespace {

// How many pairs of the GPUs have each kind of link: "2 nvlink, 4 system".
std::string links_text(const std::map<std::string, GpuLinks>& gpus) {
  std::map<std::string, size_t> pairs;
  for (auto one = gpus.begin(); one != gpus.end(); ++one) {
    for (auto other = std::next(one); other != gpus.end(); ++other) {
      const auto link = lookup(one->second, other->first);
      ++pairs[link ? name_of(*link) : "unknown"];
    }
  }
  return join(mapped(pairs, [](const auto& kind) { return fmt::format("{} {}", kind.second, kind.first); }),
              ", ");
}

}  // namespace

Traits traits_of(const Result& result) {
  const JobSetup setup = result.setup.value_or(JobSetup{});
  Traits traits{result.setup.has_value(), setup.folder, setup.repository, {},
                setup.reported,           {},           result.better};
  traits.quantization = quantization_of(result);
  traits.quality = result.quality;
  traits.confirms = result.confirms;
  if (!result.models_by_engine.empty())
    traits.model_mapping = short_hash(to_json_text(result.models_by_engine));
  const auto add = [&](const std::string& name, const std::optional<std::string>& value) {
    if (value) traits.environment[name] = *value;
  };
  add("compiler", result.code.compiler);
  add("compiler flags", result.code.compiler_flags);
  add("instruction set", result.code.instruction_set);
  for (const auto& [name, version] : result.code.libraries) add("library " + name, version);
  if (result.hardware) {
    add("driver", result.hardware->driver);
    add("runtime", result.hardware->runtime);
  }
  for (const char* name : {"driver", "runtime"}) {
    if (result.origin && result.origin->hardware.contains(name))
      add(name, result.origin->hardware.at(name).spelled());
  }
  for (const auto& [name, hash] : setup.files) add("file " + name, hash);
  for (const auto& [name, value] : setup.server) add("server " + name, value);
  for (const auto& [name, value] : setup.implementation) add(name, value);
  if (!setup.gpus.empty()) add("GPU links", links_text(setup.gpus));
  for (const auto& [name, value] : setup.variables) add("variable " + name, value);
  for (const std::string& name : setup.reported) {
    if (result.params.contains(name)) add("reported " + name, result.params.at(name).spelled());
  }

  for (const DiscardedRun& run : result.discarded) {
    std::map<std::string, double>& medians = traits.discarded.emplace_back();
    for (const auto& [name, samples] : run.metrics) {
      if (const std::vector<double> values = samples.measured(); run.status == Status::ok && !values.empty())
        medians[name] = median(values);
    }
  }
  return traits;
}

}  // namespace nightbench
