#pragma once

// What an engine reports, one JSON object a line. See docs/own-engine.md.

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/result.h"

namespace nightbench {

struct GenerationEvent {
  static constexpr std::string_view kName = "generation";
  std::vector<double> token_times;  // seconds from the generation's start to each new token
  bool warmup = false;
  std::optional<int64_t> decode_steps{};  // set for a generation that `decode_steps` asked for
  std::optional<int64_t> batch{};         // this and prompt_len: for a command whose sweep omits them
  std::optional<int64_t> prompt_len{};
  NIGHTBENCH_FIELDS(token_times, warmup, decode_steps, batch, prompt_len)
};

struct SamplesEvent {
  static constexpr std::string_view kName = "samples";
  std::string metric;
  std::optional<std::string> unit;
  std::vector<double> values;
  bool warmup = false;
  std::optional<Better> better{};
  NIGHTBENCH_FIELDS(metric, unit, values, better, warmup)
};

// What the load generator of `engine: server` saw.
struct RequestsEvent {
  static constexpr std::string_view kName = "requests";
  std::vector<RequestRow> requests;
  std::vector<double> gaps;                      // between the chunks of measured requests that completed
  std::optional<double> joules{};                // over the measured requests
  std::map<std::string, std::string> dialect{};  // see JobSetup::server
  NIGHTBENCH_FIELDS(requests, gaps, joules, dialect)
};

struct StatusEvent {
  static constexpr std::string_view kName = "status";
  Status status = Status::failed;
  std::string reason;
  NIGHTBENCH_FIELDS(status, reason)
};

struct FlagsEvent {
  static constexpr std::string_view kName = "flags";
  std::set<Flag> flags;
  std::optional<std::string> reason{};
  NIGHTBENCH_FIELDS(flags, reason)
};

struct ModelEvent : ModelShape {
  static constexpr std::string_view kName = "model";
};

struct CodeEvent : Code {
  static constexpr std::string_view kName = "code";
};

struct TypesEvent : NumberTypes {
  static constexpr std::string_view kName = "types";
};

// See JobSetup::implementation.
struct ImplementationEvent {
  static constexpr std::string_view kName = "implementation";
  std::optional<std::string> cache;
  std::optional<std::string> attention;

  NIGHTBENCH_FIELDS(cache, attention)
};

struct OutputEvent : Output {
  static constexpr std::string_view kName = "output";
};

using Event = std::variant<GenerationEvent, SamplesEvent, StatusEvent, FlagsEvent, ModelEvent, CodeEvent,
                           TypesEvent, OutputEvent, RequestsEvent, ImplementationEvent>;

inline constexpr size_t kMaxEventsBytes = size_t{32} << 20;

// Encodes an event as one line of JSON, without the line break.
std::string event_line(const Event& event);
// Adds what the events say to `result`, whose params give the batch and the prompt's length. A status
// event sets its status and error. Throws an input error that names the line; earlier lines stay applied.
// `lifetime` is how long the process ran, which no generation can have outlasted.
void apply_events(std::string_view lines, Result& result, std::optional<Seconds> lifetime = {});

}  // namespace nightbench
