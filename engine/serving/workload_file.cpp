#include "engine/serving/workload_file.h"

#include <algorithm>
#include <istream>

#include "base/json.h"
#include "base/random.h"
#include "base/text.h"

namespace nightbench {
namespace {

// The same for every server, so that all get the same load.
size_t estimated_tokens(std::string_view text) {
  return std::clamp<size_t>((text.size() + 3) / 4, 1, kMaxTokens);
}

const Json* first_of(const Json& entry, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    if (entry.contains(key) && !entry.at(key).is_null()) return &entry.at(key);
  }
  return nullptr;
}

std::string checked_text(const Json& text) {
  constexpr size_t kLongestText = size_t{8} << 20;
  if (text.get_ref<const std::string&>().size() > kLongestText) throw input_error("a text has up to 8 MiB");
  return text.get<std::string>();
}

std::string text_under(const Json& entry, std::initializer_list<const char*> keys) {
  const Json* text = first_of(entry, keys);
  if (text == nullptr || !text->is_string()) throw input_error("\"{}\" must be text", *keys.begin());
  return checked_text(*text);
}

std::optional<size_t> length_under(const Json& entry, std::initializer_list<const char*> keys) {
  const Json* length = first_of(entry, keys);
  if (length == nullptr) return std::nullopt;
  const Value value = length->is_number() ? Value(length->get<double>()) : Value();
  if (!value.is_integer() || value.integer() < 1 || value.number() > kMaxTokens)
    throw input_error("\"{}\" must be a whole number from 1 to {}", *keys.begin(), kMaxTokens);
  return static_cast<size_t>(value.integer());
}

std::string role_of(const Json& message) {
  const std::string role = lowercase(text_under(message, {"role", "from"}));
  if (is_any_of(role, "user", "human")) return "user";
  if (is_any_of(role, "system", "developer")) return "system";
  if (is_any_of(role, "assistant", "gpt", "chatgpt", "bing", "bard")) return "assistant";
  throw input_error("the role '{}' is none of user, assistant and system", shorten(role, 40));
}

// The server's own replies will stand in for the file's, which give only their length.
std::vector<Turn> turns_of(const Json& messages) {
  if (!messages.is_array()) throw input_error("a conversation must be a list of messages");
  std::vector<Turn> turns(1);
  const auto has_question = [&] {
    return find_by(turns.back().messages, "user", &ChatMessage::role) != nullptr;
  };
  for (const Json& message : messages) {
    const std::string role = message.is_string() ? "user" : role_of(message);
    const std::string content =
        message.is_string() ? checked_text(message) : text_under(message, {"content", "value"});
    std::vector<ChatMessage>& asked = turns.back().messages;
    if (role == "assistant") {
      if (has_question()) turns.back().max_tokens = estimated_tokens(content);
    } else if (!asked.empty() && asked.back().role == role) {
      asked.back().content += "\n" + content;  // many chat templates insist on roles that alternate
    } else {
      asked.push_back({role, content});
    }
    if (has_question() && (role == "assistant" || message.is_string())) turns.emplace_back();
  }
  if (!has_question()) turns.pop_back();
  return turns;
}

void cut_to_length(std::vector<Turn>& turns, size_t most_tokens) {
  size_t tokens = 0;
  turns.erase(std::ranges::find_if(turns,
                                   [&](const Turn& turn) {
                                     for (const ChatMessage& message : turn.messages)
                                       tokens += estimated_tokens(message.content);
                                     return (tokens += turn.max_tokens.value_or(0)) > most_tokens;
                                   }),
              turns.end());
}

Conversation traced_request(const Json& entry) {
  const auto prompt = length_under(entry, {"input_length"});
  const auto reply = length_under(entry, {"output_length"});
  const Json* time = first_of(entry, {"timestamp"});
  if (!prompt || !reply || time == nullptr || !time->is_number() || std::abs(time->get<double>()) > 1e15)
    throw input_error(
        "a trace's request has a timestamp in milliseconds, an input_length and an output_length");
  TracedRequest traced{time->get<double>() / 1000, *prompt};
  if (const Json* blocks = first_of(entry, {"hash_ids"}))
    traced.blocks = with_context("hash_ids", [&] { return decoded<std::vector<int64_t>>(*blocks); });
  return {{{{}, reply}}, traced};
}

class WorkloadReader : std::streambuf {
 public:
  WorkloadReader(std::string text, std::string file, const WorkloadChoice& choice)
      : text_(std::move(text)), file_(std::move(file)), choice_(choice), random_(choice.seed) {
    setg(text_.data(), text_.data(), text_.data() + text_.size());
  }

  // The file is one list of entries, or entries one after another.
  WorkloadFile read() && {
    const bool is_list = skip('[');
    for (bool has_more = !at_end() && (!is_list || *gptr() != ']'); has_more;
         has_more = is_list ? skip(',') : !at_end()) {
      at_end();
      const Place start = place();
      const Json entry = next_value();
      with_context(start.text(), [&] { add(entry); });
    }
    if ((is_list && !skip(']')) || !at_end())
      throw error_at(place(), "expected a comma, or the end of the list");
    if (workload_.conversations.empty())
      throw input_error("{} has no request{}", file_, too_long_ > 0 ? " that fits max_conversation_len" : "");
    if (workload_.is_trace) start_clock_at_zero();
    return std::move(workload_);
  }

 private:
  bool at_end() {
    while (gptr() < egptr() && std::isspace(static_cast<unsigned char>(*gptr())) != 0) gbump(1);
    return gptr() == egptr();
  }

  bool skip(char mark) {
    const bool is_next = !at_end() && *gptr() == mark;
    if (is_next) gbump(1);
    return is_next;
  }

  Place place() {
    const auto at = static_cast<size_t>(gptr() - eback());
    line_ +=
        static_cast<int>(std::ranges::count(std::string_view(text_).substr(counted_, at - counted_), '\n'));
    counted_ = at;
    return {file_, line_};
  }

  Json next_value() {
    const Place start = place();
    if (at_end() || *gptr() != '{')
      throw error_at(start, R"(expected a JSON object, such as {{"prompt": "Hello"}})");
    try {
      Json value;
      std::istream(this) >> value;
      return value;
    } catch (const Json::exception& error) {
      const std::string_view why = error.what();
      throw error_at(start, "this entry is not valid JSON{}: {}",
                     place().line > start.line + 1 ? fmt::format(" at line {}", place().line) : "",
                     shorten(repair_utf8(why.substr(why.find(": ") + 2, 200)), 160));
    }
  }

  void add(const Json& entry) {
    const Json* prompt = first_of(entry, {"prompt", "text"});
    const Json* shared = first_of(entry, {"conversations"});
    const Json* messages = shared != nullptr ? shared : first_of(entry, {"messages", "turns"});
    const bool is_traced = prompt == nullptr && messages == nullptr;
    if (is_traced && !entry.contains("input_length"))
      throw input_error("an entry needs one of prompt, messages, turns, conversations and input_length");
    if (entries_++ > 0 && is_traced != workload_.is_trace)
      throw input_error("a trace and prompts cannot share a file");
    workload_.is_trace = is_traced;
    if (is_traced) return keep(traced_request(entry));

    workload_.is_chat = workload_.is_chat || messages != nullptr;
    Conversation conversation{messages != nullptr
                                  ? turns_of(*messages)
                                  : std::vector<Turn>{{{{"user", text_under(entry, {"prompt", "text"})}}}}};
    if (const auto length =
            length_under(entry, {"max_tokens", "max_completion_tokens", "output_length", "output_tokens"})) {
      for (Turn& turn : conversation.turns) turn.max_tokens = length;
    }
    if (shared != nullptr) return sample(std::move(conversation));
    if (conversation.turns.empty()) throw input_error("this conversation has no message from the user");
    keep(std::move(conversation));
  }

  void keep(Conversation conversation) {
    workload_.was_cut = workload_.conversations.size() >= kMaxRequests;
    if (!workload_.was_cut) workload_.conversations.push_back(std::move(conversation));
  }

  // Reservoir sampling that shuffles as it goes. The published ShareGPT file has empty conversations.
  void sample(Conversation conversation) {
    if (conversation.turns.empty()) return;
    cut_to_length(conversation.turns, choice_.max_conversation_len);
    too_long_ += conversation.turns.empty() ? 1U : 0U;
    if (conversation.turns.empty()) return;
    std::vector<Conversation>& kept = workload_.conversations;
    const size_t place = random_.below(++sampled_);
    if (kept.size() < choice_.sample) {
      kept.push_back(std::move(conversation));
      if (place + 1 < kept.size()) std::swap(kept.back(), kept[place]);
    } else if (place < kept.size()) {
      kept[place] = std::move(conversation);
    }
  }

  void start_clock_at_zero() {
    std::ranges::stable_sort(workload_.conversations, {},
                             [](const Conversation& one) { return one.traced->time; });
    const Seconds start = workload_.conversations.front().traced->time;
    for (Conversation& conversation : workload_.conversations) conversation.traced->time -= start;
  }

  std::string text_;
  std::string file_;
  WorkloadChoice choice_;
  Random random_;
  WorkloadFile workload_;
  size_t entries_ = 0, sampled_ = 0, too_long_ = 0;
  size_t counted_ = 0;  // `line_` is the line of this byte
  int line_ = 1;
};

}  // namespace

WorkloadFile parse_workload(std::string_view bytes, const std::string& file, const WorkloadChoice& choice) {
  return WorkloadReader(decode_text(bytes, file), file, choice).read();
}

WorkloadFile read_workload(const Path& file, const WorkloadChoice& choice) {
  return parse_workload(read_file(file, kMaxWorkloadBytes), file.native(), choice);
}

}  // namespace nightbench
