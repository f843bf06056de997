// A database of nightly sweeps, stored as a coordinator stores them. Whatever its size, ten sweeps that are
// spread evenly through it are of one watched checkpoint, so that questions about those have equal answers.

#include "base/digest.h"
#include "base/random.h"
#include "ops/benchmarks/scale/loads.h"
#include "storage/database.h"
#include "storage/records.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

constexpr size_t kPoints = 50;
constexpr size_t kTrials = 10;
constexpr size_t kSweepSize = kPoints * kTrials;
constexpr size_t kWatchedSweeps = 10;

struct Night {
  size_t number = 0;
  bool watched = false;
  SweepId sweep;
  std::string name;
  size_t points = kPoints;
};

Result result_of(Result result, const Night& night, size_t index) {
  const size_t point = index % night.points;
  const size_t machine = Random::mix(night.number * kSweepSize + index) % 20;
  const double noise = 1 + static_cast<double>(Random::mix(index + night.number) % 1000) / 1e5;
  const bool rare = night.watched && point == 0;
  result.params["batch"] = static_cast<int>(point % 10 + 1);
  result.params["prompt_len"] = night.watched && point < 10 ? 777 : static_cast<int>(16 * (1 + point / 10));
  // Each of the two values is in every sweep, but only the watched ones have them together.
  result.params["compile"] = rare || point == 1;
  result.params["dynamic"] = !rare && point != 2;
  result.status = rare && index == 0 ? Status::failed : Status::ok;
  result.metrics = {{"decode.throughput", {"tokens/s", {(rare ? 900 : 100) * noise}, {}}},
                    {"prefill.throughput", {"tokens/s", {1000 * noise}, {}}},
                    {"generate.latency", {"s", {noise}, {}}}};
  result.checkpoint.value().sha256 = sha256(night.watched ? "watched" : std::to_string(night.number % 5));
  result.checkpoint->files.front().sha256 = result.checkpoint->sha256;
  result.code.commit = sha256(night.name).substr(0, 40);
  result.code.dirty = false;
  result.machine_name = fmt::format("box-{}", machine);
  result.machine_id = {short_hash(*result.machine_name)};
  result.started_at = result.finished_at =
      iso_time(1.5e9 + static_cast<double>(86400 * night.number + index));
  if (!night.watched) result.output.fingerprint.reset();
  identify(result, {{short_hash(fmt::format("{} {}", night.number, index))},
                    night.sweep,
                    night.name,
                    point_id(canonical_params(result.params)),
                    hardware_class(result.hardware.value()),
                    static_cast<int>(index / night.points) + 1,
                    1,
                    {}});
  return result;
}

void store_night(Sqlite& database, const Result& example, const Night& night) {
  const size_t size = night.points * kTrials;
  Transaction transaction(database);
  insert_sweep(database, {.id = night.sweep, .text = std::string(1000, '#')}, night.name, size);
  for (size_t index = 0; index < size; ++index) {
    const Result result = result_of(example, night, index);
    insert_result(database, result, "");
    count_result(database, result);
  }
  finish_sweep(database, night.sweep, 0);
  transaction.commit();
}

SweepId sweep_of_night(size_t number) { return {short_hash(std::to_string(number)).substr(0, 12)}; }

}  // namespace

void store_commits(const std::string& database, const Result& example, size_t commits, size_t points) {
  Writer writer = try_open_writer(DatabasePath(database)).value();
  Transaction transaction(writer.database);
  for (size_t number = 0; number < commits; ++number) {
    store_night(writer.database, example,
                {number, true, sweep_of_night(number),
                 fmt::format("{}-{}", number % 2 == 0 ? "even" : "odd", number), points});
  }
  transaction.commit();
}

bool store_history(const std::string& database, const Result& example, size_t results, Seconds patience) {
  const Seconds deadline = steady_now() + patience;
  Writer writer = try_open_writer(DatabasePath(database)).value();
  const size_t nights = results / kSweepSize;
  const size_t apart = nights / kWatchedSweeps;
  if (apart == 0) throw input_error("it takes at least {} results", kSweepSize * kWatchedSweeps);
  auto number = static_cast<size_t>(writer.database.integer("SELECT count(*) FROM sweeps"));
  for (; number < nights && steady_now() < deadline; ++number) {
    const bool watched = number % apart == apart / 2;
    const Night night{number, watched, sweep_of_night(number),
                      watched ? fmt::format("watched-{}", number / apart) : fmt::format("night-{}", number)};
    store_night(writer.database, example, night);
  }
  return number == nights;
}

}  // namespace nightbench
