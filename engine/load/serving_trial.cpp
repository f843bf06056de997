#include "engine/load/serving_trial.h"

#include <unistd.h>
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/digest.h"
#include "base/folders.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "core/serving/request_metrics.h"
#include "engine/load/doubts.h"
#include "engine/load/handshake.h"
#include "engine/load/monitor.h"
#include "engine/load/rate_search.h"
#include "machine/sensors.h"

namespace nightbench {
namespace {

using EmitEvent = std::function<void(const Event&)>;

uint64_t fresh_salt() { return seed_from(random_hex(16)); }

// In the order they are tried. A server of unknown kind may lack an API, or refuse a field that it does not
// know.
std::vector<Dialect> dialects_for(const ServerPreset& preset, Api wanted, bool is_chat,
                                  const std::string& model) {
  const Api api = wanted != Api::automatic ? wanted : is_chat ? Api::chat : preset.api;
  std::vector<Dialect> dialects;
  for (const Api one : api == Api::automatic ? std::vector{Api::completions, Api::chat} : std::vector{api}) {
    dialects.push_back({one, model, preset.full_length});
    if (preset.program.empty()) dialects.push_back({one, model});
  }
  return dialects;
}

struct MeasuredRun {
  LoadRun run;
  Monitor::Readings readings{};
  std::optional<std::string> client_bound{};
};

class ServingTrial {
 public:
  ServingTrial(const EngineInput& input, const LoadOrder& order)
      : order_(order),
        preset_(*find_server_preset(input.params)),
        load_(input.params),
        // The members of a pair have one trial number, and so get the same load.
        seed_(Random::mix(Random::mix(load_.seed) + static_cast<uint64_t>(input.identity.trial))),
        limits_{0, load_.stall_timeout, load_.keep_replies},
        endpoint_(order.root, environment_variable(kApiKeyVariable)) {}

  void run(const EmitEvent& emit) {
    allow_time(order_.time_limit);
    if (order_.workload)
      file_ = read_workload(*order_.workload,
                            {.seed = seed_, .max_conversation_len = load_.max_conversation_len});
    const Handshake handshake(endpoint_, transfers_, limits_);
    monitor_.set_stage("first requests", std::nullopt);
    dialect_ = handshake.choose(dialects_for(preset_, load_.api, file_ && file_->is_chat, order_.model));
    const bool needs_scale = !file_ || file_->is_trace;
    prompts_.emplace(load_, file_,
                     needs_scale ? handshake.measure_scale(dialect_, preset_.tokenizes,
                                                           file_ ? SIZE_MAX : load_.prompt_len)
                                 : PromptScale(),
                     seed_, fresh_salt());
    const std::optional<Schedule> schedule =
        load_.finds_max_rate ? std::nullopt : std::optional(point_schedule());
    warm_up();
    if (schedule) return report(measure("measuring", *schedule), emit);
    search(emit);
  }

 private:
  Schedule closed_loop(size_t concurrency) const {
    return {load_.requests_for(std::nullopt, concurrency), {}, concurrency, load_.duration};
  }

  // `rate` counts requests, so conversations of several turns start less often.
  Schedule open_loop(double rate) const {
    const size_t requests = load_.requests_for(rate, 0);
    size_t conversations = 0;
    for (size_t turns = 0; turns < requests;) turns += prompts_->turns(conversations++);
    const Seconds span = static_cast<double>(requests) / rate;
    return {requests, arrival_times(conversations, span, load_.arrivals, load_.burstiness, seed_),
            load_.concurrency};
  }

  Schedule replay() const {
    Schedule schedule{.concurrency = load_.concurrency};
    for (const Conversation& conversation : file_->conversations) {
      if (schedule.starts.size() == load_.requests ||
          conversation.traced->time >= load_.duration.value_or(HUGE_VAL))
        break;
      schedule.starts.push_back(conversation.traced->time);
    }
    schedule.requests = schedule.starts.size();
    if (file_->was_cut && !load_.requests && schedule.requests == kMaxRequests)
      throw input_error("a job has up to {} requests, and the trace has more; set requests or duration",
                        kMaxRequests);
    return schedule;
  }

  Schedule point_schedule() const {
    if (load_.request_rate) return open_loop(*load_.request_rate);
    return file_ && file_->is_trace ? replay() : closed_loop(load_.concurrency.value_or(1));
  }

  // Only this program knows how long its load lasts, so it is its own watchdog too.
  void allow_time(Seconds time) {
    constexpr Seconds kTimeToReport = 60;
    limits_.deadline = steady_now() + time;
    ::alarm(static_cast<unsigned>(std::min(time + kTimeToReport, 1e8)));
  }

  LoadRun send(const std::string& stage, const Schedule& schedule,
               const std::function<bool(const RequestRow&)>& goes_on) {
    monitor_.set_stage(stage, schedule.duration ? std::nullopt : std::optional(schedule.requests));
    // What the sweep has asked to last long is no overrun. A search's own choice of a low rate would be.
    const Seconds span = schedule.is_open() ? schedule.starts.back() : schedule.duration.value_or(0);
    allow_time(order_.time_limit + (load_.finds_max_rate ? load_.duration.value_or(0) : span));
    const uint64_t salt = fresh_salt();
    const LoadSource source{dialect_, [&](size_t index) { return prompts_->conversation(index, salt); },
                            [&](const RequestRow& row) {
                              monitor_.count_request();
                              return !goes_on || goes_on(row);
                            }};
    LoadRun run = generate_load(transfers_, schedule, source, limits_);
    const RequestTotals totals(run.requests, load_.slo);
    if (run.left_only_stragglers && totals.error_rate() <= load_.max_error_rate) run.given_up.reset();
    fmt::print(stderr, "{}: {} of {} requests completed in {}, {} a second{}\n", stage, totals.completed,
               totals.sent, format_quantity(run.elapsed, "s"), format_number(totals.request_throughput()),
               totals.within_slo ? fmt::format("; {} met the SLO", *totals.within_slo) : "");
    return run;
  }

  // With as many clients as the load will have, so that their connections are open and the server has seen
  // batches of that size.
  void warm_up() {
    const size_t clients = load_.concurrency.value_or(load_.request_rate ? 2 : 1);
    const size_t requests = load_.warmup.value_or(std::max<size_t>(clients, 2));
    if (requests == 0) return;
    LoadRun run =
        send("warming up", {.requests = requests, .concurrency = std::min(clients, requests)}, nullptr);
    if (run.given_up) throw GivenUp(*run.given_up);
    warmups_ = std::move(run.requests);
    for (RequestRow& request : warmups_) {
      request.warmup = true;
      request.reply.reset();
    }
  }

  MeasuredRun measure(const std::string& stage, const Schedule& schedule,
                      const std::function<bool(const RequestRow&)>& goes_on = {}) {
    const SensorReading before = sensors_->read({});
    monitor_.start_reading();
    MeasuredRun measured{send(stage, schedule, goes_on)};
    measured.readings = monitor_.stop_reading();
    const SensorReading after = sensors_->read({});
    std::optional<double> busy_share;
    if (order_.shares_machine && before.cpu_busy && after.cpu_busy)
      busy_share = (*after.cpu_busy - *before.cpu_busy) / (after.awake - before.awake) / after.cpus;
    measured.client_bound = why_client_bound(measured.run, busy_share, after.cpus);
    return measured;
  }

  void report(MeasuredRun measured, const EmitEvent& emit) {
    RequestsEvent event{std::move(warmups_),
                        std::move(measured.run.gaps),
                        measured.readings.joules,
                        {{"api", name_of(dialect_.api)}, {"request fields", dialect_.full_length}}};
    event.requests.insert(event.requests.end(), measured.run.requests.begin(), measured.run.requests.end());
    emit(std::move(event));
    for (const SamplesEvent& samples : measured.readings.samples) emit(samples);
    if (measured.run.given_up) throw GivenUp(*measured.run.given_up);
    auto flags = check_work_done(measured.run, *prompts_);
    if (measured.client_bound) flags[Flag::client_bound] = *measured.client_bound;
    for (const auto& [flag, seen] : flags) emit(FlagsEvent{{flag}, seen});
  }

  // One run of the search. An open loop stops sending once the SLO can no longer be met.
  std::pair<MeasuredRun, RateProbes::Closed> probe(const std::string& stage, const Schedule& schedule) {
    double misses = 0;
    MeasuredRun measured = measure(stage, schedule, [&](const RequestRow& row) {
      misses += load_.slo->is_met_by(row) == true ? 0 : 1;
      return !schedule.is_open() ||
             misses <= (1 - load_.slo_share) * static_cast<double>(schedule.requests) + 1e-9;
    });
    if (const auto& given_up = measured.run.given_up)
      throw GivenUp({given_up->status, fmt::format("{}, while {}", given_up->reason, stage)});
    const RequestTotals totals(measured.run.requests, load_.slo);
    if (!totals.within_slo)
      throw input_error(
          "the server gives no token counts, or whole replies at once, so this slo cannot be judged");
    const bool has_too_many_errors = totals.error_rate() > load_.max_error_rate;
    // A closed loop may have too few requests to judge a tail by.
    const double share = schedule.is_open() ? load_.slo_share : std::min(load_.slo_share, 0.5);
    const bool is_met = !has_too_many_errors && *totals.within_slo + 1e-9 >= share * totals.sent;
    return {std::move(measured),
            RateProbes::Closed{totals.request_throughput(), is_met, has_too_many_errors}};
  }

  // The requests that are reported are those of the highest rate that met the SLO, or else of a single
  // client.
  void search(const EmitEvent& emit) {
    constexpr size_t kMostClients = 4096;
    constexpr Seconds kLongestClosedLoop = 30;
    MeasuredRun best;
    std::optional<std::string> bound_by_client;  // in the run that set the bracket's upper end
    const auto closed = [&](size_t concurrency) {
      Schedule schedule = closed_loop(concurrency);
      schedule.requests = std::max(schedule.requests, 4 * concurrency);
      schedule.duration =
          std::min({load_.duration.value_or(HUGE_VAL), kLongestClosedLoop, order_.time_limit / 4});
      auto [measured, outcome] =
          probe("finding the capacity with " + counted(concurrency, "client"), schedule);
      bound_by_client = measured.client_bound;
      if (concurrency == 1) best = std::move(measured);
      return outcome;
    };
    const auto open = [&](double rate) {
      auto [measured, outcome] =
          probe(fmt::format("trying {} requests a second", format_number(rate)), open_loop(rate));
      if (!outcome.meets_slo) bound_by_client = measured.client_bound;
      if (outcome.meets_slo) best = std::move(measured);
      return outcome.meets_slo;
    };
    const RateBracket bracket = find_max_rate({closed, open}, load_.concurrency.value_or(kMostClients));
    if (bound_by_client) best.client_bound = bound_by_client;
    report(std::move(best), emit);
    emit(SamplesEvent{"max_request_rate", "requests/s", {bracket.low}});
    emit(SamplesEvent{"max_request_rate.upper_bound", "requests/s", {bracket.high}});
  }

  const LoadOrder& order_;
  const ServerPreset& preset_;
  LoadParams load_;
  uint64_t seed_;
  LoadLimits limits_;
  Endpoint endpoint_;
  Transfers transfers_{endpoint_};
  Monitor monitor_{endpoint_, order_};
  std::shared_ptr<const Sensors> sensors_ = system_sensors();
  std::optional<WorkloadFile> file_;
  Dialect dialect_;
  std::optional<Prompts> prompts_;
  std::vector<RequestRow> warmups_;
};

}  // namespace

void run_serving_trial(const EngineInput& input, const LoadOrder& order, const EmitEvent& emit) {
  if (find_server_preset(input.params) == nullptr) throw input_error("the job names no server");
  try {
    ServingTrial(input, order).run(emit);
  } catch (const GivenUp& given_up) {
    emit(given_up.status);
  }
}

}  // namespace nightbench
