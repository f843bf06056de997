#include "protocol/messages.h"

#include "base/tagged.h"
#include "protocol/direct_json.h"

namespace nightbench {
namespace {

template <class Kind>
struct Envelope {
  const Kind& message;
  std::string type{Kind::kName};
  int protocol = kProtocolVersion;

  static void fields(auto& self, auto&& field) {
    Kind::fields(self.message, field);
    NIGHTBENCH_EACH_FIELD(type, protocol);
  }
};

// Null for a message that carries no raw bytes.
template <class Text>
Text* raw_bytes(auto& message) {
  return std::visit(
      [](auto& kind) -> Text* {
        if constexpr (requires { kind.bytes; }) return &kind.bytes;
        return nullptr;
      },
      message);
}

// Nothing unless the frame is a sound message of one of these kinds, which carry no raw bytes.
template <class... Kinds>
std::optional<Message> decoded_directly(std::string_view frame) {
  const auto json = parse_directly(frame);
  int64_t version = 0;
  std::string_view type;
  if (!json || (*json)["protocol"].get(version) != simdjson::SUCCESS || version != kProtocolVersion ||
      (*json)["type"].get(type) != simdjson::SUCCESS)
    return std::nullopt;
  Message message;
  if (!((type == Kinds::kName && read_directly(*json, message.emplace<Kinds>())) || ...)) return std::nullopt;
  return message;
}

}  // namespace

std::string encode_message(const Message& message) {
  std::string frame =
      std::visit([]<class Kind>(const Kind& kind) { return to_json_text(Envelope<Kind>{kind}); }, message);
  if (const auto* bytes = raw_bytes<const std::string>(message)) frame.append(1, '\0').append(*bytes);
  if (frame.size() > kMaxMessageBytes)
    throw input_error("a message of {} bytes is above the limit of {}", frame.size(), kMaxMessageBytes);
  return frame;
}

Message decode_message(std::string_view frame, std::string_view sender, std::string_view receiver) {
  using namespace message;
  if (auto frequent = decoded_directly<Heartbeat, Welcome, Assign, Report, Acknowledge>(frame))
    return std::move(*frequent);
  const size_t end = frame.find('\0');
  const Json json = parse_json(frame.substr(0, end));
  if (!json.is_object() || !json.contains("protocol") || !json.contains("type"))
    throw input_error("a message needs a protocol and a type");
  const int version = decoded<int>(json.at("protocol"));
  if (version != kProtocolVersion && decoded<std::string>(json.at("type")) != message::Refusal::kName) {
    throw unsupported_error("{} speaks protocol {} and {} protocol {}; upgrade nightbench on {}", sender,
                            version, receiver, kProtocolVersion,
                            version < kProtocolVersion ? sender : receiver);
  }
  Message message;
  decode_tagged(json, "type", message);
  if (auto* bytes = raw_bytes<std::string>(message); bytes != nullptr && end != std::string_view::npos)
    *bytes = frame.substr(end + 1);
  return message;
}

}  // namespace nightbench
