#include "core/hardware.h"

#include <algorithm>
#include <cctype>

#include "base/digest.h"
#include "base/json.h"

namespace nightbench {
namespace {

// "Intel(R) Core(TM) i7-9700K CPU @ 3.60GHz" becomes "intel-core-i7-9700k".
std::string model_slug(const std::string& model) {
  static const std::set<std::string> noise = {"", "r", "tm", "cpu", "processor", "nvidia"};
  std::string spaced = lowercase(model.substr(0, model.find('@')));
  std::ranges::replace_if(spaced, [](unsigned char c) { return c > 127 || std::isalnum(c) == 0; }, ' ');
  std::vector<std::string> words;
  for (const std::string& word : split(spaced, ' ')) {
    if (!noise.contains(word) && words.size() < 4) words.push_back(word);
  }
  return words.empty() ? "device" : join(words, "-");
}

}  // namespace

ClassId hardware_class(const Hardware& hardware) {
  const Json identity = {name_of(hardware.device),
                         hardware.name,
                         whole_gibibytes(hardware.memory),
                         encode(hardware.power_limit),
                         hardware.cpu,
                         hardware.cores,
                         hardware.os};
  return {fmt::format("{}-{}c-{}", model_slug(hardware.name), hardware.cores,
                      sha256(canonical_json(identity)).substr(0, 8))};
}

std::vector<int> AgentProfile::gpus_like(size_t slot) const {
  std::vector<int> found;
  std::set<std::string> seen;
  if (!slots.at(slot).device_id) return found;
  const ClassId own = hardware_class(slots[slot].hardware);
  for (size_t other = 0; other < slots.size(); ++other) {
    const Slot& one = slots[other];
    if (one.device_id && seen.insert(*one.device_id).second && hardware_class(one.hardware) == own)
      found.push_back(static_cast<int>(other));
  }
  return found;
}

ClassId machine_class(const Hardware& hardware, const MachineId& machine) {
  return {hardware_class(hardware).text + "@" + machine.text.substr(0, 8)};
}

ClassId reported_class(const Params& hardware, const std::optional<std::string>& machine) {
  Params identity = hardware;
  for (const char* name : {"os_version", "kernel", "driver", "runtime"}) identity.erase(name);
  // Where no model is named, two machines may be of any.
  if (machine) identity.emplace("name", *machine);
  if (identity.empty()) return {};
  const auto name = identity.find(identity.contains("name") ? "name" : "cpu");
  return {fmt::format("{}-imported-{}",
                      name == identity.end() ? "device" : model_slug(name->second.spelled()),
                      sha256(to_json_text(identity)).substr(0, 8))};
}

Params hardware_values(const Hardware& hardware) {
  Params values;
  Hardware::fields(hardware, [&](const std::string& name, const auto& field) {
    if (const Json json = encode(field); !json.is_null()) values["hardware." + name] = decoded<Value>(json);
  });
  return values;
}

void add_hardware_fields(Fields& fields) {
  const Hardware shape;
  Hardware::fields(shape, [&]<class T>(const std::string& name, const T& /*unused*/) {
    const bool number = std::is_arithmetic_v<T> || std::is_same_v<T, std::optional<double>>;
    fields["hardware." + name] = {number ? FieldType::number : FieldType::text};
  });
  fields["hardware.memory"].unit = fields["hardware.host_memory"].unit = "B";
  fields["hardware.power_limit"].unit = "W";
  fields["hardware.device"] = parameter_fields().at("device");
}

}  // namespace nightbench
