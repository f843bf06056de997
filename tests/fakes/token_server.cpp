// An inference server with known timings and no model. It listens on loopback. A word is a token.
//
//   --port N            --startup MS         answers 503 for so long
//   --ttft MS           --itl MS             from the start of a request's service to its first token;
//   between chunks
//   --slots N           serves so many at once, and queues the rest
//   --bundle N          tokens in a chunk    --stop-after N    tokens, whatever was asked for
//   --fault NAME        see misbehave(); for every --every'th request of more than one token
//   --log FILE          adds a line with each request's body   --pids FILE   adds its own process's number
//   --key KEY           --context N          cuts longer prompts short
//   --no-usage, --no-tokenize, --chat-only, --no-ignore-eos, --long-words (a word with an o is two tokens),
//   --cache (of prefixes), --claim-cached, --daemon (leaves a child in a session of its own)
//
// Other options are passed over, so that it can stand in for a real server.

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>
#include <fstream>
#include <list>
#include <sstream>

#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

namespace nightbench {
namespace {

using Tokens = std::vector<std::string>;

class TokenServer {
 public:
  explicit TokenServer(const std::vector<std::string>& arguments) {
    for (size_t at = 0; at < arguments.size(); ++at) {
      const bool has_value = at + 1 < arguments.size() && !arguments[at + 1].starts_with("--");
      if (arguments[at].starts_with("--"))
        options_[arguments[at].substr(2)] = has_value ? arguments[at + 1] : "";
    }
    fmt::print(stderr, "token server: {}\n", join(arguments, " "));
    note_process(::getpid());
    if (!has("daemon")) return;
    const pid_t child = ::fork();
    if (child == 0 && ::setsid() >= 0) ::pause();
    note_process(child);
  }

  int serve() {
    if (option("fault") == "oom-at-start") return fail("CUDA error: out of memory");
    event_config* config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME);
    base_ = event_base_new_with_config(config);
    event_config_free(config);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons(static_cast<uint16_t>(number("port")));
    evconnlistener* listener = evconnlistener_new_bind(base_, nullptr, nullptr, LEV_OPT_REUSEABLE, 8192,
                                                       reinterpret_cast<sockaddr*>(&address), sizeof address);
    if (listener == nullptr) return fail("cannot listen");
    const int on = 1;
    ::setsockopt(evconnlistener_get_fd(listener), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    evhttp* http = evhttp_new(base_);
    evhttp_bind_listener(http, listener);
    evhttp_set_timeout(http, 3600);
    evhttp_set_gencb(
        http, [](evhttp_request* request, void* self) { static_cast<TokenServer*>(self)->route(request); },
        this);
    return event_base_dispatch(base_);
  }

 private:
  struct Reply {
    TokenServer* server;
    evhttp_request* request;
    bool is_chat;
    size_t prompt_tokens, cached_tokens, tokens;
    std::string fault;
    size_t sent = 0;
    Seconds next_at = 0;
    std::list<Reply>::iterator place{};
  };

  bool has(const std::string& name) const { return options_.contains(name); }
  std::string option(const std::string& name) const { return lookup(options_, name).value_or(""); }
  double number(const std::string& name, double usual = 0) const {
    return has(name) ? std::stod(option(name)) : usual;
  }
  size_t count(const std::string& name, size_t usual) const {
    return has(name) ? std::stoul(option(name)) : usual;
  }

  static int fail(const char* reason) {
    fmt::print(stderr, "{}\n", reason);
    return 1;
  }

  void note_process(pid_t process) const {
    if (has("pids")) std::ofstream(option("pids"), std::ios::app) << process << '\n';
  }

  Tokens tokenize(const std::string& text) const {
    Tokens tokens;
    std::istringstream words(text);
    for (std::string word; words >> word;)
      tokens.insert(tokens.end(), has("long-words") && word.find('o') != std::string::npos ? 2 : 1, word);
    return tokens;
  }

  static void answer(evhttp_request* request, int status, const std::string& body) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "application/json");
    evbuffer_add(evhttp_request_get_output_buffer(request), body.data(), body.size());
    evhttp_send_reply(request, status, "Answer", nullptr);
  }

  void route(evhttp_request* request) {
    const std::string path = evhttp_request_get_uri(request);
    const char* key = evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    std::string body(evbuffer_get_length(evhttp_request_get_input_buffer(request)), '\0');
    evbuffer_remove(evhttp_request_get_input_buffer(request), body.data(), body.size());
    if (steady_now() < started_ + number("startup") / 1000)
      return answer(request, 503, R"({"error":"loading"})");
    if (path == "/health") return answer(request, 200, "{}");
    if (has("key") && (key == nullptr || key != "Bearer " + option("key")))
      return answer(request, 401, fmt::format(R"({{"error":"wrong key: {}"}})", key != nullptr ? key : ""));
    if (path == "/v1/models") return answer(request, 200, R"({"data":[{"id":"counting"}]})");
    if (path == "/props") return answer(request, 200, R"({"build_info":"b7-test"})");
    if (path == "/metrics")
      return answer(
          request, 200,
          fmt::format("# HELP vllm:num_requests_waiting x\nvllm:num_requests_waiting{{model=\"a b\"}} {}\n"
                      "vllm:kv_cache_usage_perc{{model=\"a b\"}} 0.25\n",
                      waiting_.size()));
    if (path == "/tokenize" && !has("no-tokenize"))
      return answer(request, 200, canonical_json({{"tokens", tokenize(parse_json(body).at("prompt"))}}));
    if (path != "/v1/chat/completions" && (path != "/v1/completions" || has("chat-only")))
      return answer(request, 404, "{}");
    if (has("no-ignore-eos") && body.find("ignore_eos") != std::string::npos)
      return answer(request, 422, R"({"detail":"unknown field"})");
    if (has("log")) std::ofstream(option("log"), std::ios::app) << body << '\n';
    admit(request, parse_json(body));
  }

  size_t longest_cached(const Tokens& prompt) {
    size_t longest = has("claim-cached") ? prompt.size() - 1 : 0;
    for (const Tokens& earlier : cache_)
      longest =
          std::max(longest, static_cast<size_t>(std::ranges::mismatch(prompt, earlier).in1 - prompt.begin()));
    if (has("cache")) cache_.push_back(prompt);
    return longest;
  }

  void admit(evhttp_request* request, const Json& body) {
    const bool is_chat = body.contains("messages");
    std::string text = is_chat ? "" : "<s> " + body.at("prompt").get<std::string>();
    for (const Json& message : body.value("messages", Json::array()))
      text += fmt::format("<s> <turn> <said> {} </said> ", message.at("content").get<std::string>());
    Tokens prompt = tokenize(text);
    prompt.resize(std::min(prompt.size(), count("context", SIZE_MAX)));
    const size_t asked = body.value("max_tokens", body.value("max_completion_tokens", size_t{16}));
    const std::string fault = asked > 1 && ++requests_ % count("every", 1) == 0 ? option("fault") : "";
    if (fault == "429") return answer(request, 429, R"({"error":"slow down"})");

    Reply& reply = replies_.emplace_back(Reply{this, request, is_chat, prompt.size(), longest_cached(prompt),
                                               std::min(asked, count("stop-after", asked)), fault});
    reply.place = std::prev(replies_.end());
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", "text/event-stream");
    evhttp_send_reply_start(request, 200, "OK");
    send(
        reply,
        is_chat
            ? R"(data: {"object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":""}}]})"
              "\n\n"
            : ": ping\n\n");
    waiting_.push_back(&reply);
    fill_slots();
  }

  void fill_slots() {
    for (; !waiting_.empty() && serving_ < count("slots", SIZE_MAX); waiting_.pop_front()) {
      ++serving_;
      wake(*waiting_.front(), steady_now() + number("ttft") / 1000);
    }
  }

  void wake(Reply& reply, Seconds at) {
    reply.next_at = at;
    const auto microseconds = static_cast<int64_t>(1e6 * std::max(0.0, at - steady_now()));
    const timeval wait{static_cast<time_t>(microseconds / 1'000'000),
                       static_cast<suseconds_t>(microseconds % 1'000'000)};
    event_base_once(
        base_, -1, EV_TIMEOUT,
        [](evutil_socket_t, short, void* own) {
          static_cast<Reply*>(own)->server->go_on(*static_cast<Reply*>(own));
        },
        &reply, &wait);
  }

  static void send(const Reply& reply, const std::string& bytes) {
    evbuffer* buffer = evbuffer_new();
    evbuffer_add(buffer, bytes.data(), bytes.size());
    evhttp_send_reply_chunk(reply.request, buffer);
    evbuffer_free(buffer);
  }

  static std::string chunk(const Reply& reply, const std::string& text, const char* ending = "null") {
    return fmt::format(
        R"(data: {{"id":"1","object":"{}","model":"counting","choices":[{{"index":0,{},"finish_reason":{}}}]}})"
        "\n\n",
        reply.is_chat ? "chat.completion.chunk" : "text_completion",
        reply.is_chat ? R"("delta":{"content":")" + text + "\"}" : R"("text":")" + text + "\"", ending);
  }

  void misbehave(Reply& reply) {
    if (reply.fault == "crash") std::raise(SIGKILL);
    if (reply.fault == "oom") std::_Exit(fail("failed to allocate a buffer"));
    if (reply.fault == "error")
      send(reply, "data: {\"error\":{\"message\":\"engine fell over\"}}\n\ndata: [DONE]\n\n");
    if (reply.fault == "garbage") send(reply, "data: \x01\xFF<html>\n\n");
    if (reply.fault == "empty") send(reply, chunk(reply, "", R"("stop")"));
    if (reply.fault == "cut") send(reply, chunk(reply, " one"));
    if (is_any_of(reply.fault, "error", "garbage", "empty", "cut") ||
        evhttp_request_get_connection(reply.request) == nullptr)
      return finish(reply);
    if (reply.fault == "endless-line") send(reply, std::string(size_t{64} << 10, 'x'));
    if (reply.fault == "endless-chunks") send(reply, chunk(reply, " more"));
    if (reply.fault == "pings") send(reply, ": ping\n\n");
    wake(reply, steady_now() + 0.002);
  }

  void go_on(Reply& reply) {
    if (!reply.fault.empty()) return misbehave(reply);
    const Seconds gap = number("itl") / 1000;
    const size_t bundle = count("bundle", 1);
    do {
      const size_t tokens = std::min(bundle, reply.tokens - reply.sent);
      send(reply, chunk(reply, " " + join(Tokens(tokens, "word"), " ")));
      reply.sent += tokens;
    } while (gap == 0 && reply.sent < reply.tokens);
    if (reply.sent < reply.tokens) return wake(reply, reply.next_at + gap);
    send(reply, chunk(reply, "", R"("length")"));
    if (!has("no-usage"))
      send(
          reply,
          fmt::format(
              R"(data: {{"object":"{}","choices":[],"usage":{{"prompt_tokens":{},"completion_tokens":{},"prompt_tokens_details":{{"cached_tokens":{}}}}}}})"
              "\n\n",
              reply.is_chat ? "chat.completion.chunk" : "text_completion", reply.prompt_tokens, reply.tokens,
              reply.cached_tokens));
    send(reply, "data: [DONE]\n\n");
    finish(reply);
  }

  void finish(const Reply& reply) {
    evhttp_send_reply_end(reply.request);
    replies_.erase(reply.place);
    --serving_;
    fill_slots();
  }

  std::map<std::string, std::string> options_;
  Seconds started_ = steady_now();
  event_base* base_ = nullptr;
  std::list<Reply> replies_;
  std::deque<Reply*> waiting_;
  size_t serving_ = 0, requests_ = 0;
  std::vector<Tokens> cache_;
};

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) try {
  std::signal(SIGPIPE, SIG_IGN);
  nightbench::allow_many_descriptors();
  return nightbench::TokenServer({argv + 1, argv + argc}).serve();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 3;
}
