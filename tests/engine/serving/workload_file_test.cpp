#include "engine/serving/workload_file.h"
#include "base/text.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

// A conversation a line: each turn's messages, and its length.
std::string outline_of(const WorkloadFile& file) {
  std::string text;
  for (const Conversation& conversation : file.conversations) {
    for (const Turn& turn : conversation.turns) {
      for (const ChatMessage& message : turn.messages)
        text += fmt::format("{}:{} ", message.role, message.content);
      text += fmt::format("({}) ", turn.max_tokens.value_or(0));
    }
    text += "\n";
  }
  return text;
}

}  // namespace

TEST(WorkloadFiles, JsonLinesHoldPromptsAndConversations) {
  const std::string lines = R"({"prompt": "a", "max_tokens": 5, "id": 1}

{"turns": ["b", "c"]}
{"messages": [{"role": "system", "content": "s"}, {"role": "user", "content": "d"}, {"role": "assistant", "content": "123456789"}, {"role": "user", "content": "e"}]}
)";
  const std::string outline = "user:a (5) \nuser:b (0) user:c (0) \nsystem:s user:d (3) user:e (0) \n";
  EXPECT_EQ(outline_of(parse_workload(lines, "w")), outline);
  EXPECT_EQ(outline_of(parse_workload("\xEF\xBB\xBF" + join(split(lines, '\n'), "\r\n"), "w")), outline);
  EXPECT_TRUE(parse_workload(lines, "w").is_chat);
  EXPECT_FALSE(parse_workload(R"({"text": "a"})", "w").is_chat);
}

TEST(WorkloadFiles, ShareGptIsSampledBySeedAndCutToLength) {
  std::string list = R"([{"conversations": []}, {"conversations": [{"from": "gpt", "value": "alone"}]})";
  for (int number = 0; number < 50; ++number)
    list += fmt::format(
        R"(,{{"conversations": [{{"from": "gpt", "value": "hi"}}, {{"from": "human", "value": "{}"}},
      {{"from": "gpt", "value": "12345678"}}, {{"from": "human", "value": "more"}}, {{"from": "gpt", "value": "{}"}}]}})",
        number, std::string(400, 'x'));
  list += "]";
  const auto drawn = [&](uint64_t seed, size_t length) {
    return outline_of(parse_workload(list, "w", {3, seed, length}));
  };
  EXPECT_EQ(drawn(1, 200), drawn(1, 200));
  EXPECT_NE(drawn(1, 200), drawn(2, 200));
  EXPECT_THAT(drawn(1, 200), testing::MatchesRegex("(user:[0-9]+ .2. user:more .100. \n){3}"));
  EXPECT_THAT(drawn(1, 50), testing::MatchesRegex("(user:[0-9]+ .2. \n){3}"));
  EXPECT_THAT(error_of([&] { drawn(1, 2); }), HasSubstr("no request that fits max_conversation_len"));
}

TEST(WorkloadFiles, ATraceStartsAtZeroInOrderOfTime) {
  const WorkloadFile trace =
      parse_workload(R"({"timestamp": 1500, "input_length": 600, "output_length": 7, "hash_ids": [4, 5]}
{"timestamp": 1000, "input_length": 9, "output_length": 8.0})",
                     "w");
  ASSERT_TRUE(trace.is_trace);
  EXPECT_THAT(mapped(trace.conversations, [](const Conversation& one) { return one.traced->time; }),
              ElementsAre(0, 0.5));
  EXPECT_THAT(trace.conversations[1].traced->blocks, ElementsAre(4, 5));
  EXPECT_EQ(outline_of(trace), "(8) \n(7) \n");
}

TEST(WorkloadFiles, AMistakeIsRefusedWithItsLine) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"prompt": "b)", "not valid JSON"},
           {"just text", "expected a JSON object"},
           {R"({"question": "b"})", "needs one of prompt"},
           {R"({"prompt": 3})", "must be text"},
           {R"({"prompt": "b", "max_tokens": 0})", "whole number from 1"},
           {R"({"messages": [{"role": "tool", "content": "b"}]})", "the role 'tool'"},
           {R"({"messages": []})", "no message from the user"},
           {R"({"timestamp": 0, "input_length": 1, "output_length": 1})", "cannot share a file"}}) {
    const std::string text = "{\"prompt\": \"a\"}\n\n" + line + "\n{\"prompt\": \"c\"}\n";
    EXPECT_THAT(error_of([&] { parse_workload(text, "w.jsonl"); }),
                AllOf(testing::StartsWith("w.jsonl:3:"), HasSubstr(cause)));
  }
  EXPECT_THAT(error_of([] { parse_workload("[{\"prompt\": \"a\"},\n{\"prompt\": \"b\"}", "w"); }),
              testing::StartsWith("w:2:"));
  EXPECT_EQ(error_of([] { parse_workload(" \n", "w"); }), "w has no request");
}

}  // namespace nightbench
