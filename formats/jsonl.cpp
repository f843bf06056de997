#include "formats/jsonl.h"

#include "base/digest.h"
#include "core/metrics.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

constexpr int kJsonlVersion = 1;

void check_parameter(const Parameter& known, const Value& value) {
  if (known.type == ParameterType::counts) {
    for (const Value& item : value.list()) known.read(std::to_string(item.integer()));
  } else if (known.holds_list()) {
    value.list();
  } else if (known.read(value.spelled()) != value) {
    throw input_error("{} cannot be {}", known.name, shorten(to_json_text(value), 80));
  }
}

// One bad record would otherwise break every query that meets it.
void check_record(const Result& result) {
  if (!is_hex(result.id.text, 16)) throw input_error("a result's id is 16 hex digits");
  if ((result.source == kImportSource) != result.origin.has_value())
    throw input_error("only an import has an origin, and each has one");
  if (result.checkpoint && !is_hex(result.checkpoint->sha256, 64))
    throw input_error("a checkpoint's hash is 64 hex digits");
  for (const auto& [name, value] : result.params) {
    if (const Parameter* known = find_parameter(name)) check_parameter(*known, value);
  }
  check_metrics(result);
}

}  // namespace

std::string jsonl_line(const StoredResult& stored) {
  return fmt::format(R"({{"format":"nightbench","version":{},"record_sha256":"{}","record":{},"log":{}}})",
                     kJsonlVersion, stored.record_sha256, stored.record, to_json_text(stored.log)) +
         "\n";
}

std::optional<Json> json_line_in(std::string_view text) {
  try {
    if (!text.ends_with('\n')) return std::nullopt;
    return std::make_optional<Json>(parse_json(text));
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_jsonl_line(const Json& line) { return line.is_object() && member(line, "format") == "nightbench"; }

void check_stored(const StoredResult& stored) {
  const Result result = from_record(stored.record);
  if (sha256(stored.record) != stored.record_sha256)
    throw input_error("result {} has been edited: its record has another hash", shorten(result.id.text, 16));
  with_context("result " + shorten(result.id.text, 16), [&] { check_record(result); });
}

StoredResult read_jsonl_line(const Json& line) {
  if (!is_jsonl_line(line))
    throw input_error("this line is not one of nightbench's results, as those before it are");
  if (member(line, "version") != kJsonlVersion)
    throw input_error("the line has version {}; upgrade nightbench to read it",
                      canonical_json(member(line, "version")));
  // A record is canonical JSON, so its bytes come back even from a tool that has laid it out anew.
  StoredResult stored{canonical_json(member(line, "record")), text_in(line, "record_sha256").value_or(""),
                      text_in(line, "log").value_or("")};
  check_stored(stored);
  return stored;
}

}  // namespace nightbench
