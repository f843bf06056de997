#include "workflows/needs.h"

#include "analysis/filter.h"
#include "base/random.h"
#include "base/statistics/estimates.h"
#include "engine/model/cost.h"

namespace nightbench {
namespace {

constexpr size_t kMostPointsSampled = 2000;

std::optional<Model> described(const ModelSighting& sighting) try {
  return describe_model(sighting.random_config ? parse_config(*sighting.random_config, "config")
                                               : read_config(sighting.path));
} catch (const Error&) {
  return std::nullopt;
}

double weight_bytes(const Model& model, Precision precision) {
  double bytes = 0;
  for (const Weight& weight : model.weights)
    bytes += static_cast<double>(weight.parameters()) *
             (weight.is_matrix ? bytes_a_weight(type_in_memory(weight, precision)) : sizeof(float));
  return bytes;
}

// By point, the median time of its newest jobs on that class.
std::map<PointId, Seconds> earlier_times(Sqlite& database, const Plan& plan,
                                         const std::vector<size_t>& points, const ClassId& hardware) {
  constexpr size_t kMostPointsNamed = 100, kMostResults = 3000;
  std::vector<std::string> conditions = {"sweep_name = " + quoted_for_filter(plan.definition().name)};
  for (const size_t point : std::span(points).first(std::min(points.size(), kMostPointsNamed)))
    conditions.push_back("point_id = " + quoted_for_filter(plan.id(point).text));
  const Transaction snapshot(database);
  const Filter filter(
      database, fmt::format("hardware_class = {} and status != skipped and status != cancelled and ({})",
                            quoted_for_filter(hardware.text), join(conditions, " or ")));
  std::map<PointId, std::vector<Seconds>> times;
  for (const ResultRow& row : filter.newest(database, kMostResults).rows) {
    const auto start = parse_time(row.started_at);
    const auto end = parse_time(row.finished_at);
    if (start && end && !row.is_import()) times[row.point_id].push_back(end->seconds - start->seconds);
  }
  std::map<PointId, Seconds> medians;
  for (const auto& [point, all] : times) medians[point] = median(all);
  return medians;
}

}  // namespace

MemoryNeeds::MemoryNeeds(const SweepRequest& request, const Notice& notice) {
  std::set<std::string> models =
      distinct(request.plan->models(), [](const auto& entry) { return entry.first; });
  for (const Plan::Reference& reference : request.plan->named_references()) models.insert(reference.model);
  for (const std::string& model : models) {
    try {
      const ModelSighting sighting = sight_model(request, model, notice);
      const Size& size = sizes_[model] = {sighting.file_bytes, described(sighting)};
      if (!size.model && size.file_bytes == 0)
        throw unsupported_error("it has no weights to go by, and the native engine cannot describe it");
      if (sighting.download_bytes > 0) downloads_[model] = sighting.download_bytes;
    } catch (const std::runtime_error& error) {
      notice(fmt::format("warning: the size of {} is not known: {}", model, error.what()));
    }
  }
}

std::optional<double> MemoryNeeds::of(const Params& params) const {
  const auto size = sizes_.find(spelled(params, "model"));
  if (size == sizes_.end() || is_of_black_box(params)) return std::nullopt;
  const auto& [file_bytes, model] = size->second;
  // A server sizes its cache by its own flags, and loads the files as they are.
  const bool is_server = engine_of(params).name == "server";
  if (!model || (is_server && file_bytes > 0))
    return file_bytes > 0 ? std::optional(file_bytes) : std::nullopt;
  try {
    const Settings settings = settings_for(KnownParams(params), model->config);
    return (model->config.gguf ? file_bytes : weight_bytes(*model, settings.precision)) +
           (is_server ? 0 : cache_bytes(model->config, settings));
  } catch (const Error&) {
    return std::nullopt;
  }
}

ClassNeeds needs_on(const Plan& plan, const MemoryNeeds& memory, const SweepSlot& slot, size_t jobs,
                    size_t devices, Sqlite* history) {
  const size_t sampled = std::min(plan.size(), kMostPointsSampled);
  ClassNeeds needs{.is_sample = sampled < plan.size() || plan.definition().search};
  std::vector<size_t> points;
  for (size_t index = 0; index < sampled; ++index) {
    const size_t point = shuffled(index, plan.size(), 0);
    if (!plan.allows(plan.combination(point), slot)) continue;
    points.push_back(point);
    const double bytes = memory.of(plan.params(point)).value_or(0);
    const auto has =
        static_cast<double>(slot.slot.hardware.memory) * static_cast<double>(plan.gpu_count(point));
    needs.too_large += bytes > has ? 1 : 0;
    if (bytes > needs.most_memory) std::tie(needs.most_memory, needs.memory) = std::pair(bytes, has);
  }
  needs.points = points.size();
  if (history == nullptr) return needs;
  const std::map<PointId, Seconds> times = earlier_times(*history, plan, points, slot.hardware_class);
  Seconds sum = 0;
  // A search will choose other points than these.
  const bool is_search = plan.definition().search.has_value();
  const std::set<PointId> own = distinct(points, [&](size_t point) { return plan.id(point); });
  for (const auto& [point, time] : times) {
    if (!is_search && !own.contains(point)) continue;
    sum += time;
    ++needs.timed_points;
  }
  if (needs.timed_points > 0) {
    needs.time = sum / static_cast<double>(is_search ? needs.timed_points : points.size()) *
                 static_cast<double>(jobs) / static_cast<double>(devices);
  }
  return needs;
}

}  // namespace nightbench
