#include "core/serving/slo.h"

#include <regex>

#include "base/error.h"
#include "base/expressions/bounds.h"
#include "base/text.h"

namespace nightbench {
namespace {

bool is_request_time(std::string_view name) { return is_any_of(name, "ttft", "tpot", "itl", "e2el"); }

Fields slo_fields() {
  Fields fields;
  for (const char* name : {"ttft", "tpot", "itl", "e2el", "prompt_tokens", "output_tokens"})
    fields[name] = {.type = FieldType::number, .unit = is_request_time(name) ? "s" : ""};
  return fields;
}

// A reply of a token or two has no gap worth the name. One of many tokens in a single chunk hides its gaps.
Reading read_request(const RequestRow& request, const std::string& name) {
  if (name == "ttft") return {request.ttft};
  if (name == "e2el") return {request.e2el};
  const bool hides_gaps = request.chunks == 1 && request.output_tokens > 4;
  if (name == "itl") return {request.max_itl.value_or(0), hides_gaps};
  if (name == "tpot")
    return {request.tpot.value_or(0), hides_gaps || (request.chunks > 1 && !request.output_tokens)};
  const std::optional<int64_t>& count =
      name == "prompt_tokens" ? request.prompt_tokens : request.output_tokens;
  return {count, !count};
}

}  // namespace

Slo::Slo(const std::string& text) : expression_(Expression::parse(text, slo_fields())) {
  // Other tools take these in milliseconds, and every request would meet 500 seconds.
  static const std::regex bare_limit(R"((ttft|tpot|itl|e2el) *<=? *([0-9.]+)( |\)|$))");
  if (std::smatch found; std::regex_search(text, found, bare_limit))
    throw input_error("{0} needs a unit: write {1}ms or {1}s", found.str(1), found.str(2));
}

std::optional<bool> Slo::is_met_by(const RequestRow& request) const {
  if (request.error || request.chunks == 0) return false;
  const Truth truth = expression_.test([&](const std::string& name) {
    const Reading reading = read_request(request, name);
    return reading.pending ? Reading{std::nullopt, true} : reading;
  });
  return truth == Truth::pending ? std::nullopt : std::optional(truth == Truth::yes);
}

std::map<std::string, Seconds> Slo::limits() const {
  const Bounds bounds = expression_.bounds();
  std::map<std::string, Seconds> limits;
  for (const Bounds& part : bounds.kind == Bounds::Kind::all_of ? bounds.parts : std::vector{bounds}) {
    if (part.kind == Bounds::Kind::between && is_request_time(part.field) && part.high &&
        part.high->is_number())
      limits[part.field] = std::stod(fmt::format("{:.7g}", part.high->number()));  // bounds have some slack
  }
  return limits;
}

}  // namespace nightbench
