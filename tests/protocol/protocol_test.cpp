#include "base/random.h"
#include "core/secrets.h"
#include "protocol/keys.h"
#include "protocol/messages.h"
#include "protocol/reported_result.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

TEST(Messages, ReadBackAsTheyWereWritten) {
  const Job job{{{"00000000000000aa"}, {"s"}, "name", {"p"}, {"c"}, 2, 3, {}},
                {{"x", "3"}, {"y", 3}},
                1.5,
                "/here",
                PinnedModel{.random_config = "{}"}};
  for (const Message& message :
       std::vector<Message>{message::Hello{fake_agent("a"), {{{{"j"}, 1}, {{"k"}, std::nullopt}}}},
                            message::Assign{1, job}, message::Report{{"j"}, "{\"a\":1}", "line\n\x1b"},
                            message::Goodbye{}, message::Chunk{5, "v", std::string("\0raw\xFF\0", 6)}}) {
    const Message read = decode_message(encode_message(message));
    EXPECT_EQ(read.index(), message.index());
    EXPECT_EQ(encode_message(read), encode_message(message));
  }
  EXPECT_EQ(encode_message(message::Acknowledge{{"j"}}),
            R"({"job_id":"j","protocol":2,"stored":true,"type":"acknowledge"})");
}

TEST(Messages, AReportedRecordReadsAsAnyOtherHoweverItIsMangled) {
  Result result = fake_result("j", {{"list", Value::List{1, 2.5, "x", true}}, {"big", int64_t{1} << 60}},
                              {{"m", {"s", {1, 2.5e-7}, {0}}}});
  result.flags = {Flag::busy};
  result.discarded.push_back({.metrics = result.metrics});
  result.requests.emplace_back();
  result.setup.emplace().variables["A"] = "\"é\n";
  result.output.fingerprint = {0.5, -3};
  const std::string record = to_record(result);
  EXPECT_EQ(to_record(reported_result(record)), record);
  const auto reading = [](const auto& read, const std::string& text) -> std::string {
    try {
      return to_record(read(text));
    } catch (const Error& error) {
      return error.what();
    }
  };
  const std::vector<std::string> values = {"null",
                                           "true",
                                           "-1",
                                           "2",
                                           "2.0",
                                           "0.5",
                                           "18446744073709551615",
                                           "\"ok\"",
                                           "[]",
                                           "[1]",
                                           "{}",
                                           R"({"unit":"s","unit":"B"})"};
  Random random(0);
  for (int round = 0; round < 3000; ++round) {
    std::string text = record;
    const size_t start = text.find(':', random.below(text.rfind(':'))) + 1;
    text.replace(start, text.find_first_of(",}", start) - start, values[random.below(values.size())]);
    ASSERT_EQ(reading(reported_result, text), reading(from_record, text)) << text;
  }
}

TEST(Messages, OfAnotherVersionSayWhatToUpgrade) {
  EXPECT_THAT(error_of([] { decode_message(R"({"protocol":3,"type":"hello"})"); }),
              HasSubstr("upgrade nightbench on this machine"));
  EXPECT_THAT(error_of([] { decode_message(R"({"protocol":1,"type":"hello"})"); }),
              HasSubstr("upgrade nightbench on the coordinator"));
  EXPECT_EQ(
      std::get<message::Refusal>(decode_message(R"({"protocol":7,"type":"refusal","reason":"r"})")).reason,
      "r");
  EXPECT_TRUE(std::holds_alternative<message::Welcome>(
      decode_message(R"({"protocol":2,"type":"welcome","added_later":1})")));
}

TEST(Messages, ThatAreMangledAreReadOrRefused) {
  Random random(6);
  const std::string frame = encode_message(message::Hello{fake_agent("a"), {{{{"j"}, 1}}}});
  int refused = 0;
  for (int i = 0; i < 1500; ++i) {
    refused += static_cast<int>(error_of([&] {
                                  decode_message(mutated(frame, random, "{}[]\":,-e.0n\\\xFF"));
                                }).find("nothing was") == std::string::npos);
  }
  EXPECT_THAT(refused, AllOf(testing::Gt(100), testing::Lt(1500)));
}

TEST(Tokens, CarryTheAddressAndBothKeysAndCatchAnySlip) {
  const Invitation invitation{{"[::1]:7700", KeyPair::generate().public_key}, KeyPair::generate()};
  const std::string token = invitation.token();
  const Invitation read = Invitation::from_token(" " + token.substr(0, 50) + "\n" + token.substr(50) + "\n");
  EXPECT_EQ(read.coordinator.address, "[::1]:7700");
  EXPECT_EQ(read.coordinator.public_key, invitation.coordinator.public_key);
  EXPECT_EQ(read.keys.public_key, invitation.keys.public_key);
  for (size_t at = 4; at < token.size(); ++at) {
    std::string slip = token;
    slip[at] = slip[at] == '0' ? '1' : '0';
    ASSERT_THAT(error_of([&] { Invitation::from_token(slip); }), HasSubstr("mistyped"));
    ASSERT_THAT(error_of([&] { Invitation::from_token(token.substr(0, at)); }), HasSubstr("cut short"));
  }
}

TEST(Tokens, AreBlottedOutOfText) {
  const std::string token = Invitation{{"h:1", KeyPair::generate().public_key}, KeyPair::generate()}.token();
  EXPECT_EQ(without_secrets("nb1-a100 --join=" + token + " x"), "nb1-a100 --join=*** x");
}

TEST(Keys, AreKeptForTheirOwnerAlone) {
  const ScratchFolder folder;
  const Path file = folder.path() / "key";
  const std::string first = KeyPair::load_or_create(file).public_key;
  EXPECT_EQ(KeyPair::load_or_create(file).public_key, first);
  EXPECT_EQ(std::filesystem::status(file).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
}

}  // namespace nightbench
