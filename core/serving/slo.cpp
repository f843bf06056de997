#include "core/serving/slo.h"

#include <cctype>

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

// A reply that came in one chunk has no gap, and took no time after its first token.
Reading read_request(const RequestRow& request, const std::string& name) {
  if (name == "ttft") return {request.ttft};
  if (name == "e2el") return {request.e2el};
  if (name == "itl") return {request.max_itl.value_or(0)};
  if (name == "tpot") return {request.tpot.value_or(0), request.chunks > 1 && !request.output_tokens};
  const std::optional<int64_t>& count =
      name == "prompt_tokens" ? request.prompt_tokens : request.output_tokens;
  return {count, !count};
}

}  // namespace

Slo::Slo(const std::string& text) : expression_(Expression::parse(text, slo_fields())) {
  // Other tools take these in milliseconds, and every request would meet 500 seconds.
  constexpr Seconds kLongestBare = 10;
  for (const auto& [name, limit] : limits()) {
    const std::string digits = Value(limit).spelled();
    const size_t at = text.find(digits, text.find(name));
    if (limit <= kLongestBare || at == std::string::npos) continue;
    const std::string_view rest = trim(std::string_view(text).substr(at + digits.size()));
    if (rest.empty() || rest.starts_with(')') || lowercase(rest).starts_with("and"))
      throw input_error("{} needs a unit: write {}ms or {}s", name, digits, digits);
  }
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
      limits[part.field] = part.high->number();
  }
  return limits;
}

}  // namespace nightbench
