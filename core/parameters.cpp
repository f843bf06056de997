#include "core/parameters.h"

#include <algorithm>
#include <limits>

#include "base/clock.h"
#include "base/digest.h"
#include "base/json.h"
#include "base/units.h"
#include "core/engine.h"

namespace nightbench {
namespace {

constexpr int64_t kMostTokens = 1'000'000'000;

template <Named Enum>
Parameter choice_parameter(const char* name) {
  return {.name = name,
          .type = ParameterType::choice,
          .fixed_default = name_of(Enum{}),
          .choices = all_names<Enum>()};
}

Parameter engine_parameter() {
  return {"engine",
          ParameterType::choice,
          engines().front().name,
          0,
          0,
          mapped(engines(), &EngineDescriptor::name)};
}

int64_t read_count(const Parameter& parameter, std::string_view text) {
  const auto number = parse_number(text);
  if (!number || !number->is_integer() || number->integer() < parameter.least ||
      number->integer() > parameter.most) {
    throw input_error("{} must be {}a whole number from {} to {}, not '{}'", parameter.name,
                      parameter.type == ParameterType::count_or_auto ? "auto or " : "", parameter.least,
                      parameter.most, shorten(text, 80));
  }
  return number->integer();
}

Value read_real(const Parameter& parameter, std::string_view text) {
  if (std::ranges::count(parameter.choices, lowercase(text)) > 0) return lowercase(text);
  const bool is_share = parameter.type == ParameterType::share;
  const auto number = parse_quantity(text);
  if (number && number->unit.empty() &&
      (is_share ? number->amount >= 0 && number->amount <= 1
                : number->amount > 0 && number->amount <= static_cast<double>(parameter.most)))
    return number->amount;
  if (is_share)
    throw input_error("{} must be from 0 to 1, or a percentage, not '{}'", parameter.name, shorten(text, 80));
  throw input_error("{} must be {}a number above 0 and up to {}, not '{}'", parameter.name,
                    parameter.choices.empty() ? "" : join(parameter.choices, ", ") + " or ", parameter.most,
                    shorten(text, 80));
}

Seconds read_duration(const Parameter& parameter, std::string_view text) {
  const Seconds seconds = with_context(parameter.name, [&] { return parse_duration(text); });
  if (seconds == 0) throw input_error("{} must be more than 0s", parameter.name);
  return seconds;
}

// A sweep's reader cannot know a point's engine, so it leaves "30s" as text. A value that is wrong stays as
// it is, for find_conflict() to report with its place.
void complete_own_parameters(const EngineDescriptor& engine, Params& params) {
  for (const Parameter& own : engine.parameters) {
    if (own.fixed_default) params.try_emplace(own.name, *own.fixed_default);
    if (const auto given = params.find(own.name); given != params.end())
      given->second = own.normalized(given->second);
  }
  if (engine.add_derived != nullptr) engine.add_derived(params);
}

std::string read_choice(const Parameter& parameter, std::string_view text) {
  std::string name = lowercase(text);
  if (parameter.name == "device" && name == "mps") return "metal";
  if (std::ranges::count(parameter.choices, name) == 0) {
    const std::string near = suggestion(name, parameter.choices);
    throw input_error("{} must be one of {}, not '{}'{}", parameter.name, join(parameter.choices, ", "),
                      shorten(text, 80), near);
  }
  return name;
}

// The default of a parameter that follows from the others, which must have their own defaults already.
std::optional<Value> derived_default(std::string_view name, const Params& params) {
  if (name == "max_sequence_len")
    return param(params, "prompt_len").integer() + param(params, "new_tokens").integer();
  // A command has no default, so that stating any value makes a point of its own, as for its free parameters.
  if (name == "gpu_count") return is_of_black_box(params) ? std::nullopt : std::optional<Value>(1);
  if (name != "forced_k") return std::nullopt;
  const auto policy = choice<Policy>(params, "policy");
  if (policy == Policy::budget0 || policy == Policy::controller) return std::nullopt;
  return policy == Policy::forced_pair ? 2 : 1;
}

FieldType field_type(const Parameter& parameter) {
  switch (parameter.type) {
    case ParameterType::count:
    case ParameterType::share:
    case ParameterType::duration: return FieldType::number;
    case ParameterType::amount:
    case ParameterType::count_or_auto: return FieldType::any;
    case ParameterType::flag: return FieldType::flag;
    case ParameterType::choice:
    case ParameterType::text: return FieldType::text;
    default: return FieldType::list;
  }
}

}  // namespace

const std::vector<Parameter>& known_parameters() {
  using enum ParameterType;
  static const std::vector<Parameter> table = {
      engine_parameter(),
      {"model", text},
      choice_parameter<Device>("device"),
      {"gpu_count", count, std::nullopt, 0, kMostGpus},
      choice_parameter<Precision>("precision"),
      {"batch", count, 1, 1, kMostTokens},
      {"prompt_len", count, 128, 1, kMostTokens},
      {"new_tokens", count, 32, 1, kMostTokens},
      choice_parameter<AttentionKernel>("attn_backend"),
      {"max_sequence_len", count, std::nullopt, 1, 2 * kMostTokens},
      {"dynamic", flag, true},
      {"dynamic_length_multiplier", count, 0, 0, kMostTokens},
      {"compile", flag, false},
      {"decode_steps", counts, Value::List{}, 1, kMostTokens},
      choice_parameter<Policy>("policy"),
      {"budget", count, 0, 0, 1024},
      {"forced_k", count, std::nullopt, 1, 1024},
      {"threads", count_or_auto, "auto", 1, 1024},
      {"seed", count, 0, 0, std::numeric_limits<int64_t>::max()},
      {"warmup", count_or_auto, "auto", 0, 100'000},
      {"repeats", count, 3, 1, 100'000},
      {"command", arguments},
      {"repo", text},
      {"commit", text},
      {"build", argument_lists},
  };
  return table;
}

const Parameter* find_parameter(std::string_view name) {
  return find_by(known_parameters(), name, &Parameter::name);
}

std::vector<std::string> parameter_names() { return mapped(known_parameters(), &Parameter::name); }

std::vector<std::string> in_table_order(const std::set<std::string>& names) {
  std::vector<std::string> ordered = parameter_names();
  std::erase_if(ordered, [&](const std::string& name) { return !names.contains(name); });
  std::ranges::copy_if(names, std::back_inserter(ordered),
                       [](const std::string& name) { return find_parameter(name) == nullptr; });
  return ordered;
}

Value Parameter::read(std::string_view text) const {
  switch (type) {
    case ParameterType::count_or_auto:
      if (lowercase(text) == "auto") return "auto";
      [[fallthrough]];
    case ParameterType::count:
    case ParameterType::counts: return read_count(*this, text);
    case ParameterType::flag:
      if (const auto value = parse_bool(text)) return *value;
      throw input_error("{} must be true or false, not '{}'", name, shorten(text, 80));
    case ParameterType::choice: return read_choice(*this, text);
    case ParameterType::amount:
    case ParameterType::share: return read_real(*this, text);
    case ParameterType::duration: return read_duration(*this, text);
    case ParameterType::text:
      if (text.empty()) throw input_error("{} is empty", name);
      [[fallthrough]];
    default: return std::string(text);
  }
}

Value Parameter::normalized(const Value& value) const {
  try {
    return type == ParameterType::text ? value : read(value.spelled());
  } catch (const Error&) {
    return value;
  }
}

Field Parameter::field() const {
  Field field{field_type(*this)};
  if (type == ParameterType::choice || field.type == FieldType::any)
    field.read = [this](std::string_view token) { return read(token); };
  return field;
}

Params with_defaults(const Params& given) {
  // A plan calls this for every point, and copying a map compares no names.
  static const Params fixed = [] {
    Params defaults;
    for (const Parameter& parameter : known_parameters()) {
      if (parameter.fixed_default) defaults.emplace(parameter.name, *parameter.fixed_default);
    }
    return defaults;
  }();
  Params params = fixed;
  for (const auto& [name, value] : given) params.insert_or_assign(name, value);
  for (const char* name : {"max_sequence_len", "forced_k"}) {
    if (auto value = given.contains(name) ? std::nullopt : derived_default(name, params))
      params.emplace(name, std::move(*value));
  }
  if (const EngineDescriptor* engine = find_engine(params)) {
    if (engine->unstated_precision == UnstatedPrecision::is_unknown && !given.contains("precision"))
      params.erase("precision");
    if (!engine->is_black_box && std::ranges::count(engine->cannot_set, "gpu_count") == 0)
      params.try_emplace("gpu_count", 1);
    complete_own_parameters(*engine, params);
  }
  return params;
}

bool parameter_applies(std::string_view name, const Params& complete) {
  const EngineDescriptor& engine = engine_of(complete);
  if (engine.is_black_box) return true;
  if (engine.applies != nullptr && !engine.applies(name, complete)) return false;
  if (find_parameter(name) == nullptr) return engine_takes(name, complete);
  if (name == "command") return engine.own_program_parameter == name;
  if (name == "dynamic_length_multiplier") return param(complete, "dynamic").flag();
  if (name == "budget") return choice<Policy>(complete, "policy") != Policy::budget0;
  if (name == "forced_k") return choice<Policy>(complete, "policy") == Policy::dense_forced;
  return true;
}

Params canonical_params(const Params& params) {
  const Params complete = with_defaults(params);
  const EngineDescriptor* engine = find_engine(complete);
  Params canonical;
  // What an engine derives counts as stated, since it may follow from a parameter that is dropped here.
  for (const auto& [name, value] : engine != nullptr && !engine->parameters.empty() ? complete : params) {
    const Parameter* known = find_parameter(name);
    if (known == nullptr) known = engine_of(complete).find_parameter(name);
    const bool has_default = name != "precision" || engine == nullptr ||
                             engine->unstated_precision != UnstatedPrecision::is_unknown;
    const bool is_default = known != nullptr && has_default &&
                            (known->fixed_default == value || derived_default(name, complete) == value);
    if (!is_default && parameter_applies(name, complete)) canonical.emplace(name, value);
  }
  return canonical;
}

PointId point_id(const Params& canonical) { return {short_hash(to_json_text(canonical))}; }

std::optional<Conflict> find_conflict(const Params& complete) {
  if (!complete.contains("repo")) {
    if (complete.contains("commit")) return Conflict{"commit", "commit needs a repo"};
    if (complete.contains("build")) return Conflict{"build", "build needs a repo"};
  }
  const EngineDescriptor& engine = engine_of(complete);
  if (auto wrong = find_wrong_value(engine, complete)) return wrong;
  if (gpu_count_of(complete) > 1 && !is_any_of(spelled(complete, "device"), "auto", "cuda"))
    return Conflict{"gpu_count", "a gpu_count above 1 needs device: cuda or auto"};
  if (engine.is_black_box) {
    if (complete.contains("command")) return std::nullopt;
    return Conflict{"engine",
                    fmt::format(R"(engine: {} needs a command, such as command: [./bench.sh, "{{batch}}"])",
                                engine.name)};
  }
  if (lookup(complete, "gpu_count") == Value(0))
    return Conflict{"gpu_count", "for no GPU, set device: cpu and leave gpu_count out"};
  if (auto own = engine.find_conflict != nullptr ? engine.find_conflict(complete) : std::nullopt) return own;
  if (!complete.contains("model") && engine.model != ModelKind::anything_or_none &&
      !runs_own_program(complete))
    return Conflict{"model", "no model is set; try model: random:tiny under params"};
  const int64_t new_tokens = param(complete, "new_tokens").integer();
  const int64_t cached = param(complete, "prompt_len").integer() + new_tokens - 1;
  if (param(complete, "max_sequence_len").integer() < cached) {
    return Conflict{
        "max_sequence_len",
        fmt::format("max_sequence_len must be at least prompt_len + new_tokens - 1 = {}", cached)};
  }
  for (const Value& steps : param(complete, "decode_steps").list()) {
    if (steps.integer() > new_tokens) {
      return Conflict{"decode_steps",
                      fmt::format("decode_steps has {}, but new_tokens is {}", steps.integer(), new_tokens)};
    }
  }
  if (choice<Policy>(complete, "policy") != Policy::budget0 && param(complete, "budget").integer() == 0) {
    return Conflict{"policy",
                    fmt::format("policy {} needs a budget of at least 1", param(complete, "policy").text())};
  }
  return std::nullopt;
}

size_t gpu_count_of(const Params& params) {
  const auto found = params.find("gpu_count");
  return found != params.end() && found->second.is_integer()
             ? static_cast<size_t>(std::clamp<int64_t>(found->second.integer(), 1, kMostGpus))
             : 1;
}

const Value& param(const Params& params, std::string_view name) {
  const auto found = params.find(name);
  if (found == params.end()) throw input_error("the parameter {} is missing", name);
  return found->second;
}

std::string describe(const Params& params) {
  const auto setting = [](const auto& entry) {
    return entry.first + "=" + shorten(entry.second.spelled(), 60);
  };
  return join(mapped(params, setting), " ");
}

Fields parameter_fields() {
  Fields fields;
  for (const Parameter& parameter : known_parameters()) fields[parameter.name] = parameter.field();
  return fields;
}

}  // namespace nightbench
