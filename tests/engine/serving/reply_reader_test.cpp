#include "engine/serving/reply_reader.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

using Pieces = std::vector<std::pair<Seconds, std::string>>;

std::string event_of(const std::string& delta) {
  return R"(data: {"choices": [{"delta": )" + delta + "}]}\n\n";
}
std::string usage_of(int tokens) {
  return fmt::format(R"(data: {{"choices": [], "usage": {{"prompt_tokens": 5, "completion_tokens": {}}}}})"
                     "\n\n",
                     tokens);
}
constexpr const char* kDone = "data: [DONE]\n\n";

RequestRow row_after(const Pieces& pieces) {
  ReplyReader reader(8, false);
  for (const auto& [time, bytes] : pieces) reader.read(bytes, time);
  RequestRow row;
  reader.finish(99, row);
  return row;
}

}  // namespace

TEST(StreamedReplies, ARoleAloneIsNoToken) {
  const RequestRow row = row_after({{0.001, event_of(R"({"role": "assistant", "content": ""})")},
                                    {0.2, event_of(R"({"content": "a"})")},
                                    {0.25, event_of(R"({"content": "b"})")},
                                    {0.9, event_of("{}") + usage_of(2) + kDone}});
  EXPECT_EQ(row.error, std::nullopt);
  EXPECT_EQ(row.ttft, 0.2);
  EXPECT_EQ(row.e2el, 0.25);
  EXPECT_EQ(row.tpot, 0.05);
}

TEST(StreamedReplies, ReasoningAndToolCallsAreTokens) {
  for (const char* delta : {R"({"reasoning_content": "a"})", R"({"reasoning": "a", "content": null})",
                            R"({"tool_calls": [{"index": 0}]})"})
    EXPECT_EQ(row_after({{0.1, event_of(R"({"tool_calls": []})")}, {0.5, event_of(delta) + kDone}}).ttft, 0.5)
        << delta;
}

TEST(StreamedReplies, TokensAreTheServersCountAndAChunkThatIsCutIsOne) {
  const std::string second = event_of(R"({"content": "d e f g"})");
  const RequestRow row = row_after({{0.1, ": ping\n\n"},
                                    {1, event_of(R"({"content": "a b c"})")},
                                    {1.2, ": ping\r\n\r\n"},
                                    {1.3, second.substr(0, 20)},
                                    {1.6, second.substr(20)},
                                    {2, usage_of(7) + kDone}});
  EXPECT_EQ(row.chunks, 2);
  EXPECT_EQ(row.output_tokens, 7);
  EXPECT_EQ(row.ttft, 1);
  EXPECT_EQ(row.max_itl, 0.6);
  EXPECT_EQ(row.tpot, 0.1);
}

TEST(StreamedReplies, WithNoUsageTheCountsAndTpotAreAbsent) {
  const std::string token = event_of(R"({"content": "a"})");
  for (const std::string& usage : {std::string(), usage_of(0)}) {
    const RequestRow row = row_after({{1, token}, {2, token + usage + kDone}});
    EXPECT_EQ(row.error, std::nullopt);
    EXPECT_EQ(row.e2el, 2);
    EXPECT_EQ(row.output_tokens, std::nullopt);
    EXPECT_EQ(row.tpot, std::nullopt);
  }
}

TEST(StreamedReplies, AnErrorIsNeverCutInsideAWordThatMayBeAKey) {
  EXPECT_EQ(excerpt_of("HTTP 429: limit for Zq81mvXw02LkPa77Rt", 30), "HTTP 429: limit for ...");
  EXPECT_EQ(excerpt_of("Zq81mvXw02LkPa77Rt", 10), "...");
}

TEST(StreamedReplies, WhatIsNoWholeReplyIsAnError) {
  const std::string token = event_of(R"({"content": "a"})");
  std::string endless;
  for (int chunk = 0; chunk < 100; ++chunk) endless += token;
  for (const auto& [body, cause] : std::vector<std::pair<std::string, std::string>>{
           {token + "data: {\"error\": {\"message\": \"no room\"}}\n\n" + kDone, "no room"},
           {"event: error\ndata: overloaded\n\n", "overloaded"},
           {"error: {\"message\": \"too long\"}\n\n", "too long"},
           {R"(data: {"choices": [{"text": "", "finish_reason": "abort"}]})", "abort"},
           {R"({"error": "not streamed"})", "no event stream: {\"error\": \"not streamed\"}"},
           {"data: <html>\n\n", "no JSON object"},
           {token, "ended before the reply did"},
           {"", "ended before the reply did"},
           {std::string(300'000, 'x'), "longer than 256 KiB"},
           {endless, "far more chunks"}})
    EXPECT_THAT(row_after({{1, body}}).error.value_or("none"), HasSubstr(cause));
}

}  // namespace nightbench
