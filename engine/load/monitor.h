#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/immovable.h"
#include "core/events.h"
#include "engine/serving/endpoint.h"
#include "engine/serving/load_order.h"
#include "machine/device_meter.h"

namespace nightbench {

// The sum of a gauge's series in Prometheus's text format, with their number. Nothing if it has none.
std::optional<std::pair<double, size_t>> sum_of_gauge(const std::string& text, const std::string& gauge);

// A thread beside the load. Twice a second it writes the progress file, and during a measured run it reads
// the server's /metrics and the device's sensors.
class Monitor : Immovable {
 public:
  Monitor(const Endpoint& endpoint, const LoadOrder& order);
  ~Monitor() { stop_.raise(); }

  // The progress file says "STAGE: 3 of 20 requests", or with no `total`, "STAGE: 3 requests".
  void set_stage(const std::string& stage, std::optional<size_t> total);
  void count_request() { ++done_; }

  struct Readings {
    std::vector<SamplesEvent> samples;
    std::optional<double> joules;
  };
  void start_reading();
  Readings stop_reading();

 private:
  void watch();
  void read_gauges();
  void note(const std::string& metric, const char* unit, double value);
  std::optional<double> joules();  // needs the mutex

  const Endpoint& endpoint_;
  const LoadOrder& order_;
  std::atomic<size_t> done_ = 0;
  bool has_gauges_ = true;  // only the thread uses it

  std::mutex mutex_;  // for what follows
  std::string stage_;
  std::optional<size_t> total_;
  std::optional<Seconds> reading_since_;
  std::optional<double> joules_before_;
  std::map<std::string, SamplesEvent> samples_;
  DeviceMeter meter_;

  Wakeup stop_;
  std::future<void> thread_;  // last, so that it is waited for while the rest still exists
};

}  // namespace nightbench
