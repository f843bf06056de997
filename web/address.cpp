#include "web/address.h"

#include <algorithm>

#include "base/text.h"
#include "base/urls/percent_coding.h"
#include "core/parameters.h"

namespace nightbench {
namespace {

std::string address_part(std::string_view text) { return repair_utf8(percent_decoded(text)); }

}  // namespace

Address Address::parse(std::string_view target) {
  const size_t mark = std::min(target.find('?'), target.size());
  Address address{address_part(target.substr(0, mark))};
  while (address.path.size() > 1 && address.path.back() == '/') address.path.pop_back();
  for (std::string pair : split(target.substr(std::min(mark + 1, target.size())), '&')) {
    std::ranges::replace(pair, '+', ' ');
    const size_t equals = pair.find('=');
    if (equals != std::string::npos && equals + 1 < pair.size())
      address.query[address_part(pair.substr(0, equals))] = address_part(pair.substr(equals + 1));
  }
  return address;
}

std::string Address::text() const {
  std::vector<std::string> steps;
  for (const std::string& step : split(path, '/')) {
    if (!step.empty()) steps.push_back(percent_encoded(step));
  }
  std::vector<std::string> pairs;
  for (const auto& [name, value] : query) {
    if (!value.empty()) pairs.push_back(percent_encoded(name) + "=" + percent_encoded(value));
  }
  return "/" + join(steps, "/") + (pairs.empty() ? "" : "?" + join(pairs, "&"));
}

std::optional<std::string> Address::get(const std::string& name) const {
  const auto found = query.find(name);
  return found == query.end() || found->second.empty() ? std::nullopt : std::optional(found->second);
}

int64_t Address::count(const std::string& name, int64_t fallback, int64_t most) const {
  const auto given = get(name);
  return given ? Parameter{name, ParameterType::count, std::nullopt, 1, most}.read(*given).integer()
               : fallback;
}

Address Address::with(const std::string& name, const std::string& value) const {
  Address changed = *this;
  changed.query[name] = value;
  if (value.empty()) changed.query.erase(name);
  return changed;
}

}  // namespace nightbench
