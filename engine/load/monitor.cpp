#include "engine/load/monitor.h"

#include <algorithm>

#include "base/files.h"
#include "base/folders.h"
#include "base/text.h"
#include "core/serving/presets.h"

namespace nightbench {

std::optional<std::pair<double, size_t>> sum_of_gauge(const std::string& text, const std::string& gauge) {
  std::pair<double, size_t> total;
  // A line is: NAME{LABELS} VALUE TIME, and the labels and the time may be left out.
  for (size_t at = 0; !gauge.empty() && (at = text.find(gauge, at)) != std::string::npos; ++at) {
    std::string_view rest =
        std::string_view(text).substr(at + gauge.size(), text.find('\n', at) - at - gauge.size());
    if ((at > 0 && text[at - 1] != '\n') || !(rest.starts_with('{') || rest.starts_with(' '))) continue;
    rest = trim(rest.substr(rest.rfind('}') + 1));
    if (const auto value = parse_number(rest.substr(0, rest.find(' ')));
        value && std::abs(value->number()) < 1e15)
      total = {total.first + value->number(), total.second + 1};
  }
  return total.second > 0 ? std::optional(total) : std::nullopt;
}

Monitor::Monitor(const Endpoint& endpoint, const LoadOrder& order)
    : endpoint_(endpoint),
      order_(order),
      meter_(order.device, order.gpus),
      thread_(std::async(std::launch::async, [this] { watch(); })) {}

void Monitor::set_stage(const std::string& stage, std::optional<size_t> total) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  total_ = total;
  done_ = 0;
}

std::optional<double> Monitor::joules() { return order_.meters_energy ? meter_.joules() : std::nullopt; }

void Monitor::start_reading() {
  const std::scoped_lock lock(mutex_);
  samples_.clear();
  joules_before_ = joules();
  reading_since_ = steady_now();
}

Monitor::Readings Monitor::stop_reading() {
  const std::scoped_lock lock(mutex_);
  Readings readings{mapped(samples_, [](const auto& entry) { return entry.second; }), joules()};
  const bool is_long_enough =
      steady_now() >= std::exchange(reading_since_, std::nullopt).value() + meter_.energy_window();
  readings.joules = is_long_enough && joules_before_ && readings.joules > joules_before_
                        ? std::optional(*readings.joules - *joules_before_)
                        : std::nullopt;
  return readings;
}

void Monitor::note(const std::string& metric, const char* unit, double value) {
  constexpr size_t kMostReadings = 50'000;
  const std::scoped_lock lock(mutex_);
  if (!reading_since_) return;
  SamplesEvent& samples =
      samples_.try_emplace(metric, SamplesEvent{metric, unit, {}, false, Better::lower}).first->second;
  if (samples.values.size() < kMostReadings) samples.values.push_back(value);
}

// A custom server may be any of the known ones, so all their gauges are looked for.
void Monitor::read_gauges() {
  const HttpAnswer answer = endpoint_.ask("/metrics", 5, stop_);
  has_gauges_ = answer.failure.has_value();
  for (const ServerPreset& preset : server_presets()) {
    const auto waiting = sum_of_gauge(answer.body, preset.queue_gauge);
    const auto used = sum_of_gauge(answer.body, preset.cache_gauge);
    if (waiting) note("serving.queue_length", "requests", waiting->first);
    if (used) note("serving.cache_use", "", used->first / static_cast<double>(used->second));
    // A server may list a gauge before it has a value.
    has_gauges_ = has_gauges_ ||
                  (!preset.queue_gauge.empty() && answer.body.find(preset.queue_gauge) != std::string::npos);
  }
}

void Monitor::watch() {
  while (!stop_.wait(0.5)) {
    std::unique_lock lock(mutex_);
    const std::string line =
        fmt::format("{}: {}{} requests", stage_, done_.load(), total_ ? fmt::format(" of {}", *total_) : "");
    const bool is_reading = reading_since_.has_value();
    const auto vram = is_reading ? meter_.used_gpu_memory() : std::nullopt;
    const auto capped = is_reading ? meter_.share_at_power_limit() : std::nullopt;
    joules();  // so that no wrap of a counter is missed
    lock.unlock();
    write_file(order_.progress_file, line);
    if (vram) note("serving.vram", "B", *vram);
    if (capped) note("gpu.at_power_limit", "", *capped);
    if (is_reading && has_gauges_) read_gauges();
  }
}

}  // namespace nightbench
