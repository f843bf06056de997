#include "formats/exports.h"

#include "base/digest.h"
#include "base/json.h"
#include "core/traits.h"

namespace nightbench {

Params circumstances(const Result& result) {
  Params all = result.params;
  all["hardware_class"] = result.job.hardware_class.text;
  if (result.checkpoint) all["checkpoint"] = result.checkpoint->sha256;
  // Only a clean commit says that two sweeps measured the same code.
  const bool clean = result.code.commit && result.code.dirty == false;
  all["code"] = clean ? *result.code.commit : "sweep-" + result.job.sweep_id.text;
  const Traits traits = traits_of(result);
  if (traits.folder) all["folder"] = *traits.folder;
  if (result.setup) all["environment"] = short_hash(to_json_text(traits.environment));
  return all;
}

std::vector<std::string> differing_circumstances(const LazyList<Result>& results) {
  std::map<std::string, std::pair<std::set<std::string>, size_t>>
      seen;  // the values, and how many results have one
  std::set<std::string> chosen = {"hardware_class", "checkpoint", "code"};
  for (const Result& result : results) {
    for (const auto& [name, value] : circumstances(result)) {
      seen[name].first.insert(to_json_text(value));
      ++seen[name].second;
    }
    for (const auto& entry : chosen_params(result.params, result.source)) chosen.insert(entry.first);
  }
  chosen.insert("folder");
  std::erase_if(chosen, [&](const std::string& name) {
    return !seen.contains(name) || (seen[name].first.size() == 1 && seen[name].second == results.size());
  });
  // It goes with an engine or a commit, and is a circumstance of its own only where nothing else differs.
  std::map<std::string, Value> environments;
  for (const Result& result : results) {
    Params rest = circumstances(result);
    const auto own = rest.extract("environment");
    if (own && environments.try_emplace(to_json_text(rest), own.mapped()).first->second != own.mapped())
      chosen.insert("environment");
  }
  return in_table_order(chosen);
}

const Samples& needed_samples(const Result& result, const std::string& metric, const char* layout) {
  if (!result.metrics.contains(metric) || result.metrics.at(metric).measured().empty())
    throw input_error("{} needs the samples of {}, which result {} does not have", layout, metric,
                      result.id.text);
  return result.metrics.at(metric);
}

}  // namespace nightbench
