#include "base/quick_json.h"

#include <simdjson.h>

namespace nightbench {
namespace {

Json converted(simdjson::dom::element element) {
  using Type = simdjson::dom::element_type;
  switch (element.type()) {
    case Type::ARRAY: {
      const simdjson::dom::array source = element;
      Json::array_t items;
      items.reserve(source.size());
      for (const simdjson::dom::element item : source) items.push_back(converted(item));
      return items;
    }
    case Type::OBJECT: {
      const simdjson::dom::object source = element;
      Json::object_t members;
      for (const auto member : source)
        members.insert_or_assign(members.end(), std::string(member.key), converted(member.value));
      return members;
    }
    // nlohmann/json keeps every whole number that is not negative as unsigned.
    case Type::INT64: return int64_t(element) < 0 ? Json(int64_t(element)) : Json(uint64_t(element));
    case Type::UINT64: return uint64_t(element);
    case Type::DOUBLE: return double(element);
    case Type::STRING: return std::string(std::string_view(element));
    case Type::BOOL: return bool(element);
    default: return nullptr;
  }
}

}  // namespace

std::optional<Json> parse_json_quickly(std::string_view text) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (text.empty() || parser.allocate(text.size(), kMaxJsonDepth) != simdjson::SUCCESS ||
      parser.parse(text.data(), text.size()).get(root) != simdjson::SUCCESS)
    return std::nullopt;
  return converted(root);
}

}  // namespace nightbench
