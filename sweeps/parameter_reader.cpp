#include "sweeps/parameter_reader.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/model_choice.h"

namespace nightbench {
namespace {

void expect_present(const YamlEntry& entry) {
  if (entry.value->is_null()) throw error_at(entry.place, "{} has no value", entry.key);
}

void check_free_name(const YamlEntry& entry) {
  const auto allowed = [](unsigned char c) {
    return c < 128 && (std::isalnum(c) != 0 || c == '_' || c == '-' || c == '.');
  };
  const std::string& name = entry.key;
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, allowed) ||
      name.starts_with("hardware.")) {
    throw error_at(entry.place, "'{}' cannot name a parameter: use up to 64 letters, digits and _ - .{}",
                   shorten(name, 80), suggestion(name, parameter_names()));
  }
}

Value read_free_value(const YamlEntry& entry) {
  const std::string& text = expect_scalar(entry);
  if (entry.value->quoted) return text;
  Value value = infer_scalar(text);
  if (value.is_number() && !value.is_integer() && text.find_first_of(".eE") == std::string::npos) {
    throw error_at(entry.value->place, "{} is too large for a whole number; quote it to keep it as text",
                   shorten(text, 80));
  }
  return value;
}

Value read_scalar_value(const Parameter& parameter, const YamlEntry& entry) {
  const std::string& text = expect_scalar(entry);
  return with_context(entry.value->place.text(), [&] { return parameter.read(text); });
}

Value read_arguments(const YamlEntry& entry) {
  if (!entry.value->is_list() || entry.value->items.empty()) {
    throw error_at(entry.value->place,
                   "{} must be a list of arguments, such as [./bench.sh, --fast]; for a shell line, write "
                   "[sh, -c, LINE]",
                   entry.key);
  }
  Value::List arguments;
  for (const Yaml& item : entry.value->items) {
    if (!item->is_scalar())
      throw error_at(item->place, R"(an argument must be text; put it in quotes, as in "{{batch}}")");
    arguments.emplace_back(item->text);
  }
  return arguments;
}

bool is_model_mapping(const YamlEntry& entry) { return entry.key == "model" && entry.value->is_map(); }

Value read_model_mapping(const YamlEntry& entry) {
  expect_keys(*entry.value, model_mapping_keys(), "the models by engine");
  ModelsByEngine models;
  for (const YamlEntry& one : entry.value->entries)
    models[one.key] = read_scalar_value(*find_parameter(entry.key), one).text();
  if (models.empty()) throw error_at(entry.place, "model is empty");
  return as_model_value(models);
}

Value read_value(const YamlEntry& entry) {
  expect_present(entry);
  if (is_model_mapping(entry)) return read_model_mapping(entry);
  const Parameter* parameter = find_parameter(entry.key);
  if (parameter == nullptr) return read_free_value(entry);
  if (!parameter->holds_list()) return read_scalar_value(*parameter, entry);
  if (parameter->type == ParameterType::arguments) return read_arguments(entry);
  Value::List list;
  if (parameter->type == ParameterType::counts) {
    for (const YamlEntry& item : items_of(entry)) list.push_back(read_scalar_value(*parameter, item));
    std::ranges::sort(list, value_less);
    list.erase(std::unique(list.begin(), list.end()), list.end());
  } else if (entry.value->is_list() && !entry.value->items.empty() && entry.value->items[0]->is_list()) {
    for (const YamlEntry& item : items_of(entry)) list.push_back(read_arguments(item));
  } else {
    list.push_back(read_arguments(entry));
  }
  return list;
}

bool holds_list(const std::string& name) {
  const Parameter* parameter = find_parameter(name);
  return parameter != nullptr && parameter->holds_list();
}

// from, from + step, ... or from, from * times, ...
struct Range {
  double from = 0;
  double by = 1;
  bool geometric = false;

  double at(size_t index) const {
    const auto i = static_cast<double>(index);
    const double value = geometric ? from * std::pow(by, i) : from + i * by;
    if (value == std::floor(value)) return value;
    // 0.1 + 2 * 0.1 must be the 0.3 that someone would type, and -0.3 + 3 * 0.1 must be 0.
    if (!geometric && std::abs(value) < 1e-9 * std::abs(by)) return 0;
    return std::stod(fmt::format("{:.14g}", value));
  }
  double steps_to(double to) const {
    return geometric ? std::log(to / from) / std::log(by) : (to - from) / by;
  }
};

double range_number(const YamlEntry& range, const char* key, std::optional<double> fallback = std::nullopt) {
  const YamlEntry* entry = range.value->find(key);
  if (entry == nullptr && fallback) return *fallback;
  if (entry == nullptr) throw error_at(range.value->place, "the range of {} needs '{}'", range.key, key);
  const auto number = parse_number(expect_scalar(*entry));
  if (!number || std::abs(number->number()) > 0x1p53 ||
      (number->number() != 0 && std::abs(number->number()) < 1e-100)) {
    throw error_at(entry->value->place, "{} must be a number of a size from 1e-100 to 2^53, not '{}'", key,
                   shorten(entry->value->text, 80));
  }
  return number->number();
}

}  // namespace

const YamlNode& expect_map(const YamlEntry& entry) {
  expect_present(entry);
  if (!entry.value->is_map())
    throw error_at(entry.value->place, "{} must be a mapping of names to values, each written 'name: value'",
                   entry.key);
  return *entry.value;
}

const std::string& expect_scalar(const YamlEntry& entry) {
  expect_present(entry);
  if (!entry.value->is_scalar()) {
    throw error_at(entry.value->place, "{} takes a single value here, not a {}", entry.key,
                   entry.value->is_list() ? "list" : "mapping");
  }
  return entry.value->text;
}

std::vector<YamlEntry> items_of(const YamlEntry& entry) {
  expect_present(entry);
  if (!entry.value->is_list()) return {entry};
  return mapped(entry.value->items,
                [&](const Yaml& item) { return YamlEntry{entry.key, item->place, item}; });
}

void expect_keys(const YamlNode& map, const std::vector<std::string>& allowed, std::string_view owner) {
  for (const YamlEntry& entry : map.entries) {
    if (std::ranges::count(allowed, entry.key) > 0) continue;
    throw error_at(entry.place, "unknown key '{}' in {}{}", shorten(entry.key, 80), owner,
                   suggestion_or_list(entry.key, allowed));
  }
}

Value ParameterReader::value(const YamlEntry& entry) {
  const bool known = find_parameter(entry.key) != nullptr;
  if (!known) check_free_name(entry);
  Value value = read_value(entry);
  places_.try_emplace(entry.key, entry.place);
  if (!known) add_free_field(fields_, entry.key, value);
  if (entry.key == "engine") engines_.insert(&engine_of({{entry.key, value}}));
  if (entry.key == "model") {
    Params alone = {{entry.key, value}};
    choose_model_and_engine(alone);
    if (alone.contains("engine")) engines_.insert(&engine_of(alone));
  }
  if (entry.key == "command") {
    for (const Value& argument : value.list()) command_arguments_.insert(argument.text());
  }
  warn_if_respelled(entry, value);
  return value;
}

// A version such as 3.10, a short hash, and the 024 of "1,024" are all numbers to YAML.
void ParameterReader::warn_if_respelled(const YamlEntry& entry, const Value& value) {
  constexpr size_t kMostWarnings = 10;
  const std::string& text = entry.value->text;
  if (!value.is_number() || text == value.spelled() || warnings_.size() == kMostWarnings) return;
  const bool is_free = find_parameter(entry.key) == nullptr;
  if (is_free || text.starts_with("00") || (text.size() == 3 && text[0] == '0' && text[1] != 'x')) {
    warnings_.push_back(fmt::format(
        "{}: {} is read as the number {}{}", entry.value->place.text(), shorten(text, 40), value.spelled(),
        is_free ? "; quote it to keep it as it is written" : "; a comma separates values, not thousands"));
  }
}

std::set<std::string> ParameterReader::placeholders() const {
  std::set<std::string> names;
  for (const std::string& argument : command_arguments_) {
    const std::vector<std::string> pieces = split(argument, '{');
    for (size_t i = 1; i < pieces.size(); ++i) {
      const size_t close = pieces[i].find('}');
      if (close != std::string::npos && !pieces[i - 1].ends_with('$'))
        names.insert(pieces[i].substr(0, close));
    }
  }
  return names;
}

Params ParameterReader::values(const YamlEntry& map) {
  Params params;
  for (const YamlEntry& entry : expect_map(map).entries) {
    if (entry.key == "env" && entry.value->is_map()) {
      for (const YamlEntry& variable : entry.value->entries) {
        const std::string name = std::string(kEnvironmentPrefix) + variable.key;
        params[name] = value({name, variable.place, variable.value});
      }
      continue;
    }
    if ((entry.value->is_list() || entry.value->is_map()) && !holds_list(entry.key) &&
        !is_model_mapping(entry)) {
      throw error_at(entry.value->place,
                     "{} takes a single value under {}; to try several, put it under matrix{}", entry.key,
                     map.key,
                     find_parameter(entry.key) == nullptr ? suggestion(entry.key, parameter_names()) : "");
    }
    params[entry.key] = value(entry);
  }
  return params;
}

Axis ParameterReader::range(const YamlEntry& entry) {
  const YamlNode& map = *entry.value;
  expect_keys(map, {"from", "to", "step", "times"}, "the range of " + entry.key);
  const bool geometric = map.find("times") != nullptr;
  if (geometric && map.find("step") != nullptr)
    throw error_at(map.place, "a range takes step or times, not both");
  const Range range{range_number(entry, "from"), range_number(entry, geometric ? "times" : "step", 1),
                    geometric};
  const double to = range_number(entry, "to");
  // The slack lets an end count that rounding missed by a hair.
  double steps = std::floor(range.steps_to(to) + 1e-9);
  if (!std::isfinite(steps) || steps < 0 || (geometric && range.by <= 0)) {
    throw error_at(map.place, "the range of {} never gets from {} to {}", entry.key, range.from, to);
  }
  if (steps >= kMaxPoints)
    throw error_at(map.place, "this range has {:.0f} values, and the limit is {} points", steps + 1,
                   kMaxPoints);
  if (steps > 0 && (range.at(static_cast<size_t>(steps)) - to) * (to - range.from) >
                       1e-13 * std::abs(to * (to - range.from)))
    steps -= 1;
  const size_t size = static_cast<size_t>(steps) + 1;

  const auto check = [&](size_t index) {
    const auto node = std::make_shared<YamlNode>(
        YamlNode{YamlNode::Kind::scalar, map.place, Value(range.at(index)).spelled()});
    return value({entry.key, entry.place, node});
  };
  const Parameter* parameter = find_parameter(entry.key);
  if (parameter != nullptr && parameter->type != ParameterType::count &&
      parameter->type != ParameterType::count_or_auto) {
    throw error_at(map.place, "{} is not a number, so it cannot be a range", entry.key);
  }
  // The ends bound the rest, and with a whole step so do the first two. A factor can leave the integers
  // later.
  for (size_t index = 0; index < std::min<size_t>(size, geometric ? 100 : 2); ++index) check(index);
  check(size - 1);
  return {entry.place, {entry.key}, size, [range, name = entry.key](size_t index, Params& point) {
            point[name] = range.at(index);
          }};
}

Axis ParameterReader::axis(const YamlEntry& entry) {
  if (entry.value->is_map() && !is_model_mapping(entry)) return range(entry);
  Value::List values;
  places_.try_emplace(entry.key, entry.place);
  for (const YamlEntry& item : items_of(entry)) values.push_back(value(item));
  if (values.empty())
    throw error_at(entry.place, "{} is an empty list, so the sweep would have no points", entry.key);
  const size_t size = values.size();
  return {
      entry.place,
      {entry.key},
      size,
      [all = std::move(values), name = entry.key](size_t index, Params& point) { point[name] = all[index]; }};
}

Axis ParameterReader::value_or_axis(const YamlEntry& entry) {
  if (!holds_list(entry.key)) return axis(entry);
  return {
      entry.place, {entry.key}, 1, [one = value(entry), name = entry.key](size_t /*index*/, Params& point) {
        point[name] = one;
      }};
}

Axis ParameterReader::zip_group(const YamlEntry& group) {
  Axis zipped{group.value->place, {}, 0, {}};
  if (group.value->is_list()) {
    std::vector<Params> rows;
    for (const YamlEntry& row : items_of(group)) {
      for (const auto& entry : rows.emplace_back(values(row))) zipped.names.insert(entry.first);
    }
    zipped.size = rows.size();
    zipped.apply = [all = std::move(rows)](size_t index, Params& point) {
      for (const auto& [name, value] : all[index]) point[name] = value;
    };
  } else {
    std::vector<Axis> lists;
    for (const YamlEntry& entry : expect_map(group).entries) {
      zipped.size = lists.emplace_back(axis(entry)).size;
      zipped.names.insert(entry.key);
      if (zipped.size != lists.front().size) {
        throw error_at(entry.place, "zipped lists must be equally long, but {} has {} and {} has {}",
                       *lists.front().names.begin(), counted(lists.front().size, "value"), entry.key,
                       zipped.size);
      }
    }
    zipped.apply = [all = std::move(lists)](size_t index, Params& point) {
      for (const Axis& list : all) list.apply(index, point);
    };
  }
  if (zipped.size == 0)
    throw error_at(zipped.place, "this zip group is empty, so the sweep would have no points");
  return zipped;
}

Value::List ParameterReader::alternatives(const YamlEntry& entry) const {
  if (!fields_.contains(entry.key)) {
    throw error_at(entry.place, "unknown parameter '{}'{}", shorten(entry.key, 80),
                   suggestion(entry.key, keys_of(fields_)));
  }
  if (holds_list(entry.key)) return {read_value(entry)};
  Value::List values;
  for (const YamlEntry& item : items_of(entry)) {
    values.push_back(read_value(item));
    for (const EngineDescriptor* engine : engines_) {
      if (const Parameter* own = engine->find_parameter(entry.key))
        values.push_back(own->normalized(read_value(item)));
    }
  }
  if (values.empty()) throw error_at(entry.place, "{} is an empty list, which matches nothing", entry.key);
  return values;
}

bool ParameterReader::has_own_program() const {
  return std::ranges::any_of(engines_, [&](const EngineDescriptor* engine) {
    return engine->is_black_box || places_.contains(engine->own_program_parameter);
  });
}

void ParameterReader::finish(const std::vector<std::string>& other_keys, SweepDefinition& sweep) {
  const auto any_engine = [&](const auto& holds) {
    return std::ranges::any_of(engines_, [&](const EngineDescriptor* engine) { return holds(*engine); });
  };
  const bool takes_free_names = any_engine([&](const EngineDescriptor& engine) {
    return engine.is_black_box || engine.free_parameters == FreeParameters::passed_to_tool ||
           places_.contains(engine.own_program_parameter);
  });
  if (places_.contains("command") &&
      !any_engine([](const EngineDescriptor& engine) { return engine.own_program_parameter == "command"; }))
    throw error_at(places_.at("command"), "command needs engine: command");
  // Under `engine: command` the same names are free parameters, with the types that they were written in.
  for (const EngineDescriptor* engine :
       any_engine(std::mem_fn(&EngineDescriptor::is_black_box)) ? decltype(engines_)() : engines_) {
    for (const Parameter& own : engine->parameters) {
      if (own.type != ParameterType::text) fields_[own.name] = own.field();
    }
  }
  sweep.warnings = warnings_;
  sweep.command_arguments = command_arguments_;
  const std::set<std::string> used = placeholders();
  for (const std::string& name : used) {
    if (fields_.contains(name) || name.size() < 3 || name == "port" || !nearest(name, keys_of(fields_)))
      continue;
    sweep.warnings.push_back(fmt::format("{}: {{{}}} names no parameter, so it stays as it is{}",
                                         places_.at("command").text(), name,
                                         suggestion(name, keys_of(fields_))));
  }
  std::vector<std::string> declared = parameter_names();
  declared.insert(declared.end(), {kReferenceModel, kQualityText});
  for (const EngineDescriptor* engine : engines_)
    std::ranges::transform(engine->parameters, std::back_inserter(declared), &Parameter::name);
  for (const auto& [name, place] : places_) {
    if (find_parameter(name) != nullptr || is_any_of(name, kReferenceModel, kQualityText)) continue;
    std::string hint = suggestion(name, declared);
    if (const auto key = nearest(name, other_keys); key && (hint.empty() || *key == name)) {
      hint = fmt::format("; the sweep's own key '{}' goes at the top level", *key);
    }
    if (name.starts_with(kEnvironmentPrefix) && places_.contains("build")) continue;
    if (any_engine([&, &own = name](const EngineDescriptor& engine) {
          return engine.declares(own) || (engine.takes_variables && own.starts_with(kEnvironmentPrefix));
        }))
      continue;
    if (!takes_free_names) {
      if (const EngineDescriptor* owner = engine_declaring(name)) hint = "; it needs engine: " + owner->name;
      throw error_at(place, "unknown parameter '{}'{}", name,
                     hint.empty() ? "; free names need engine: command" : hint);
    }
    if (!hint.empty() && !used.contains(name) && !name.starts_with(kEnvironmentPrefix)) {
      sweep.warnings.push_back(
          fmt::format("{}: no command uses the free parameter '{}'{}", place.text(), name, hint));
    }
  }
  sweep.places = places_;
}

}  // namespace nightbench
