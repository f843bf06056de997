#include "base/json.h"

#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <numeric>

#include "base/quick_json.h"
#include "base/text.h"

namespace nightbench {
namespace {

void check_json_depth(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (quoted && c == '\\') {
      ++at;
    } else if (c == '"') {
      quoted = !quoted;
    } else if (!quoted && (c == '[' || c == '{')) {
      if (++depth > kMaxJsonDepth)
        throw input_error("JSON is nested deeper than the limit of {}", kMaxJsonDepth);
    } else if (!quoted && (c == ']' || c == '}')) {
      --depth;
    }
  }
}

void write_json(std::string& out, const Json& json) {
  if (json.is_structured()) {
    out += json.is_object() ? '{' : '[';
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (item != json.begin()) out += ',';
      if (json.is_object()) {
        json_detail::write_text(out, item.key());
        out += ':';
      }
      write_json(out, item.value());
    }
    out += json.is_object() ? '}' : ']';
  } else if (json.is_string()) {
    json_detail::write_text(out, json.get_ref<const std::string&>());
  } else if (json.is_number_float()) {
    json_detail::write_number(out, json.get<double>());
  } else if (json.is_number_unsigned()) {
    out += std::to_string(json.get<uint64_t>());
  } else if (json.is_number_integer()) {
    out += std::to_string(json.get<int64_t>());
  } else if (json.is_boolean()) {
    out += json.get<bool>() ? "true" : "false";
  } else {
    out += "null";
  }
}

}  // namespace

Json parse_json(std::string_view text) {
  if (auto json = parse_json_quickly(text)) return std::move(*json);
  check_json_depth(text);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.parse_error.101] parse error at ..."
    throw input_error("not valid JSON: {}",
                      shorten(repair_utf8(message.substr(message.find("] ") + 2)), 200));
  }
}

std::string canonical_json(const Json& json) {
  std::string out;
  write_json(out, json);
  return out;
}

void decode(const Json& json, Value& value) {
  if (json.is_boolean()) {
    value = json.get<bool>();
  } else if (json.is_number_integer()) {
    value = decoded<int64_t>(json);
  } else if (json.is_number()) {
    value = json.get<double>();
  } else if (json.is_string()) {
    value = json.get<std::string>();
  } else {
    json_detail::expect(json.is_array(), "a number, text, true, false or a list", json);
    value = decoded<Value::List>(json);
  }
}

void json_detail::write_text(std::string& out, std::string_view text) {
  if (find_invalid_utf8(text)) {
    write_text(out, repair_utf8(text));
    return;
  }
  out += '"';
  size_t plain = 0;  // where the bytes start that need no escape, and have yet to be written
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c != '"' && c != '\\' && static_cast<unsigned char>(c) >= 0x20) continue;
    out.append(text, plain, at - plain) += '\\';
    plain = at + 1;
    if (c == '"' || c == '\\' || c == '\n') {
      out += c == '\n' ? 'n' : c;
    } else {
      fmt::format_to(std::back_inserter(out), "u{:04x}", static_cast<int>(c));
    }
  }
  out.append(text, plain) += '"';
}

void json_detail::write_number(std::string& out, double number) {
  if (!std::isfinite(number)) {
    out += "null";
    return;
  }
  std::array<char, 32> digits{};
  // Adding zero turns -0 into 0, which is what reading "-0" gives.
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), number + 0.0));
}

void json_detail::write_value(std::string& out, const Value& value) {
  if (value.is_bool()) {
    write(out, value.flag());
  } else if (value.is_integer()) {
    write(out, value.integer());
  } else if (value.is_number()) {
    write_number(out, value.number());
  } else if (value.is_text()) {
    write_text(out, value.text());
  } else {
    write(out, value.list());
  }
}

std::vector<size_t> json_detail::key_order(std::span<const Member> members) {
  std::vector<size_t> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t place) { return members[place].key; });
  return order;
}

void json_detail::write_object(std::string& out, std::span<const Member> members,
                               std::span<const size_t> order) {
  out += '{';
  for (const size_t place : order) {
    const Member& member = members[place];
    out.append(place == order.front() ? "\"" : ",\"").append(member.key).append("\":");
    member.write(out, member.value);
  }
  out += '}';
}

void json_detail::expect(bool holds, const char* kind, const Json& found) {
  if (!holds) throw input_error("expected {}, not {}", kind, shorten(canonical_json(found), 60));
}

std::string terminal_safe_json(const std::string& json) {
  std::string out;
  for (size_t at = 0; at < json.size(); ++at) {
    const bool c1 = json[at] == '\xC2' && static_cast<unsigned char>(json[at + 1]) <= 0x9F;
    if (c1 || json[at] == '\x7F') {
      out += fmt::format("\\u{:04x}", static_cast<unsigned char>(json[c1 ? ++at : at]));
    } else {
      out += json[at];
    }
  }
  return out;
}

}  // namespace nightbench
