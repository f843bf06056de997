#include "engine/serving/dialect.h"

#include "base/json.h"
#include "base/text.h"

namespace nightbench {

std::string Dialect::body(const std::vector<ChatMessage>& messages, size_t max_tokens) const {
  constexpr std::string_view kPlaceholder = "{max_tokens}";
  std::string more = full_length.empty() ? "" : "," + full_length;
  if (const size_t at = more.find(kPlaceholder); at != std::string::npos)
    more.replace(at, kPlaceholder.size(), std::to_string(max_tokens));
  return fmt::format(
      R"({{"model":{},"{}":{},"max_tokens":{},"temperature":0,"stream":true,"stream_options":{{"include_usage":true}}{}}})",
      to_json_text(model), api == Api::chat ? "messages" : "prompt",
      api == Api::chat ? to_json_text(messages)
                       : to_json_text(join(mapped(messages, &ChatMessage::content), "\n")),
      max_tokens, more);
}

}  // namespace nightbench
