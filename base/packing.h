#pragma once

// Values as bytes, several times as quick to read as JSON. They are for a Spill of this process alone: the
// layout is the machine's own, and may change at any time.
//
// A struct takes part through its fields() (base/fields.h), or else through a function members_of(value),
// which returns a tuple of references to its members.

#include <cstring>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "base/id.h"
#include "base/spill.h"
#include "base/value.h"

namespace nightbench {
namespace packing {

template <class T, template <class...> class Template>
inline constexpr bool is_a = false;
template <template <class...> class Template, class... Args>
inline constexpr bool is_a<Template<Args...>, Template> = true;

template <class T>
void for_each_member(T& value, const auto& visit) {
  if constexpr (is_a<std::remove_const_t<T>, Id>) {
    visit(value.text);
  } else if constexpr (requires { members_of(value); }) {
    std::apply([&](auto&... member) { (visit(member), ...); }, members_of(value));
  } else {
    T::fields(value, [&](const char* /*name*/, auto& member) { visit(member); });
  }
}

enum class ValueKind : char { flag, integer, number, text, list };

template <class T>
void pack(std::string& out, const T& value) {
  const auto each = [&](const auto&... parts) { (pack(out, parts), ...); };
  if constexpr (is_a<T, std::optional>) {
    value ? each(true, *value) : each(false);
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    out.append(reinterpret_cast<const char*>(&value), sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    each(static_cast<uint32_t>(value.size()));
    out += value;
  } else if constexpr (std::is_same_v<T, Value>) {
    value.is_bool()      ? each(ValueKind::flag, value.flag())
    : value.is_integer() ? each(ValueKind::integer, value.integer())
    : value.is_number()  ? each(ValueKind::number, value.number())
    : value.is_text()    ? each(ValueKind::text, value.text())
                         : each(ValueKind::list, value.list());
  } else if constexpr (is_a<T, std::map>) {
    each(static_cast<uint32_t>(value.size()));
    for (const auto& entry : value) each(entry.first, entry.second);
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::set>) {
    each(static_cast<uint32_t>(value.size()));
    for (const auto& item : value) each(item);
  } else {
    for_each_member(value, each);
  }
}

template <class T>
T take(std::string_view& in);

// `value` must be as T() makes it.
template <class T>
void unpack(std::string_view& in, T& value) {
  if constexpr (is_a<T, std::optional>) {
    if (take<bool>(in)) unpack(in, value.emplace());
  } else if constexpr (std::is_trivially_copyable_v<T>) {
    in.copy(reinterpret_cast<char*>(&value), sizeof value);
    in.remove_prefix(sizeof value);
  } else if constexpr (std::is_same_v<T, std::string>) {
    const auto size = take<uint32_t>(in);
    value.assign(in.substr(0, size));
    in.remove_prefix(size);
  } else if constexpr (std::is_same_v<T, Value>) {
    switch (take<ValueKind>(in)) {
      case ValueKind::flag: value = take<bool>(in); break;
      case ValueKind::integer: value = take<int64_t>(in); break;
      case ValueKind::number: value = take<double>(in); break;
      case ValueKind::text: value = take<std::string>(in); break;
      case ValueKind::list: value = take<Value::List>(in); break;
    }
  } else if constexpr (is_a<T, std::map>) {
    for (auto left = take<uint32_t>(in); left > 0; --left)
      unpack(in, value.try_emplace(value.end(), take<typename T::key_type>(in))->second);
  } else if constexpr (is_a<T, std::vector> || is_a<T, std::set>) {
    for (auto left = take<uint32_t>(in); left > 0; --left)
      value.insert(value.end(), take<typename T::value_type>(in));
  } else {
    for_each_member(value, [&](auto& member) { unpack(in, member); });
  }
}

template <class T>
T take(std::string_view& in) {
  T value{};
  unpack(in, value);
  return value;
}

}  // namespace packing

// Collects values in a Spill.
template <class T>
class SpilledList {
 public:
  size_t add(const T& value) {
    packed_.clear();
    packing::pack(packed_, value);
    return spill_->add(packed_);
  }
  size_t size() const { return spill_->size(); }

  // Returns a function that loads a value by its index, and that may outlive this object.
  auto loader() const {
    return [spill = spill_](size_t index) {
      const std::string bytes = spill->at(index);
      std::string_view rest = bytes;
      auto value = std::make_shared<T>();
      packing::unpack(rest, *value);
      return value;
    };
  }
  // Those that were added so far.
  LazyList<T> list() const { return {size(), loader()}; }

 private:
  std::shared_ptr<Spill> spill_ = std::make_shared<Spill>();
  std::string packed_;
};

}  // namespace nightbench
