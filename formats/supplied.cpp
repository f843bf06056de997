#include "formats/supplied.h"

#include "base/units.h"

namespace nightbench {
namespace {

std::string usual_key(const std::string& key) {
  static const std::map<std::string, std::string> synonyms = {
      {"code_commit", "commit"},   {"code_dirty", "dirty"},      {"checkpoint_sha256", "checkpoint"},
      {"machine_name", "machine"}, {"date", "started_at"},       {"sweep", "name"},
      {"sweep_name", "name"},      {"hardware", "hardware.name"}};
  return lookup(synonyms, key).value_or(key);
}

template <class T>
void fill(std::optional<T>& field, const T& value) {
  if (field && *field != value)
    throw input_error("the file says {}, and --set only supplies what it lacks", *field);
  field = value;
}

void fill_named(Params& values, const std::string& name, const Value& value) {
  if (const auto [known, added] = values.emplace(name, value); !added && known->second != value)
    throw input_error("the file says {}, and --set only supplies what it lacks",
                      shorten(known->second.spelled(), 80));
}

Value hardware_value(const std::string& key, const std::string& text) {
  Fields fields;
  add_hardware_fields(fields);
  if (!fields.contains(key))
    throw input_error("there is no such field{}", suggestion_or_list(key, keys_of(fields)));
  const Field& field = fields.at(key);
  if (field.read) return field.read(text);
  if (field.type == FieldType::text) return text;
  if (field.unit == "B") return parse_bytes(text);
  const auto number = parse_quantity(text);
  if (!number || (!number->unit.empty() && number->unit != field.unit))
    throw input_error("expected a number");
  return number->amount;
}

Value parameter_value(const std::string& name, const std::string& text) {
  if (const Parameter* known = find_parameter(name)) {
    if (known->holds_list()) throw input_error("an import takes single values");
    return known->read(text);
  }
  if (name.empty() ||
      lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_.") != std::string::npos)
    throw input_error("a parameter's name has letters, digits, _ and .");
  const bool quoted = text.size() > 1 && text.front() == text.back() && text.find_first_of("\"'") == 0;
  return quoted ? Value(text.substr(1, text.size() - 2)) : infer_scalar(text);
}

// In seconds east of UTC.
double zone_offset(const std::string& zone) {
  const std::string noon = "2000-01-01T12:00:00";
  const auto there = parse_time(noon + (zone == "UTC" ? "Z" : zone));
  if (!there || !there->has_zone) throw input_error("expected UTC, or an offset such as +02:00");
  return parse_time(noon)->seconds - there->seconds;
}

void supply(Result& result, const std::string& key, const std::string& text) {
  if (key == "commit") {
    fill(result.code.commit, text);
  } else if (key == "dirty") {
    fill(result.code.dirty, Parameter{key, ParameterType::flag}.read(text).flag());
  } else if (key == "machine") {
    fill(result.machine_name, text);
  } else if (key == "checkpoint") {
    if (!is_hex(lowercase(text), 64)) throw input_error("expected the 64 hex digits of a SHA-256");
    std::optional hash = result.checkpoint ? std::optional(result.checkpoint->sha256) : std::nullopt;
    fill(hash, lowercase(text));
    result.checkpoint = Checkpoint{.sha256 = *hash};
  } else if (key == "started_at") {
    const auto time = parse_time(text);
    if (!time)
      throw input_error("expected a date such as 2026-03-01, or a time such as 2026-03-01T22:00:00Z");
    fill(result.started_at, iso_time(time->seconds));
  } else if (key == "timezone") {
    zone_offset(text);
  } else if (key.starts_with("hardware.")) {
    fill_named(result.origin->hardware, key.substr(key.find('.') + 1), hardware_value(key, text));
  } else {
    const std::string name = key.starts_with("params.") ? key.substr(key.find('.') + 1) : key;
    fill_named(result.params, name, parameter_value(name, text));
  }
}

}  // namespace

Supplied::Supplied(const std::vector<std::string>& sets) {
  for (const std::string& set : sets) {
    with_context("--set " + shorten(repair_utf8(set), 80), [&] {
      const size_t equals = set.find('=');
      if (equals == std::string::npos || trim(set.substr(equals + 1)).empty() || find_invalid_utf8(set))
        throw input_error("expected KEY=VALUE");
      const std::string key = usual_key(std::string(trim(set.substr(0, equals))));
      const std::string text(trim(set.substr(equals + 1)));
      if (key == "name") {
        name_ = shorten(text, 200);
        return;
      }
      Measurement blank;
      supply(blank.result, key, text);
      values_[key] = text;
    });
  }
}

void Supplied::apply(Measurement& measurement, Notes& notes) const {
  Result& result = measurement.result;
  if (const auto time = measurement.time ? parse_time(*measurement.time) : std::nullopt) {
    const bool shifted = !time->has_zone && has("timezone");
    result.started_at = iso_time(time->seconds - (shifted ? zone_offset(values_.at("timezone")) : 0));
    if (!time->has_zone && !shifted)
      notes.insert("took times that name no zone as UTC; --set timezone=+02:00 says otherwise");
  } else if (measurement.time) {
    measurement.set_metadata("time", *measurement.time);
    notes.insert("left a date unknown that is not in ISO 8601; --set date= supplies it");
  }
  for (const auto& entry : values_)
    with_context("--set " + entry.first, [&] { supply(result, entry.first, entry.second); });
  result.origin->supplied = values_;
}

}  // namespace nightbench
