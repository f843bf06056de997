#include "web/access.h"

#include "tests/support/expect.h"

namespace nightbench {
namespace {

constexpr const char* kToken = "0123456789abcdefghij";

// 0 if it may pass.
int status_at_gate(const AccessRequest& access, const std::optional<std::string>& token) {
  const auto reply = refuse_access(access, token);
  return reply ? reply->status : 0;
}

TEST(DashboardGate, WithNoTokenOnlyALoopbackHostPasses) {
  for (const char* host : {"localhost", "LocalHost:7780", "127.0.0.1:80", "127.8.9.1", "[::1]:7780", "[::1]"})
    EXPECT_EQ(status_at_gate({{}, host}, std::nullopt), 0) << host;
  for (const char* host : {"", "example.org", "localhost.example.org", "127.0.0.1.example.org:7780",
                           "0.0.0.0:7780", "192.0.2.1", "localhost:80@example.org", "[::]:7780"})
    EXPECT_EQ(status_at_gate({{}, host}, std::nullopt), 403) << host;
}

TEST(DashboardGate, WithATokenEvenLoopbackMustGiveIt) {
  const std::string token = kToken;
  EXPECT_EQ(status_at_gate({{}, "bench.example.org", "Bearer " + token}, token), 0);
  EXPECT_EQ(status_at_gate({{}, "localhost"}, token), 401);
  for (const std::string& wrong : {std::string(), token.substr(1), token + "k"}) {
    EXPECT_EQ(status_at_gate({{}, "localhost", "Bearer " + wrong}, token), 401);
    EXPECT_EQ(status_at_gate({{"/", {{"token", wrong}}}, "localhost"}, token), 401);
  }
}

TEST(DashboardGate, ATokenInTheAddressBecomesACookieThatDoesNotHoldIt) {
  const auto reply = refuse_access({{"/explore", {{"token", kToken}, {"filter", "x=1"}}}, "box"}, kToken);
  ASSERT_TRUE(reply);
  EXPECT_EQ(reply->status, 303);
  const std::map<std::string, std::string> headers(reply->headers.begin(), reply->headers.end());
  EXPECT_EQ(headers.at("Location"), "/explore?filter=x%3D1");
  EXPECT_THAT(headers.at("Set-Cookie"), AllOf(HasSubstr("HttpOnly"), Not(HasSubstr(kToken))));
  const AccessRequest again{{}, "box", "", "other=1; " + split(headers.at("Set-Cookie"), ';').front()};
  EXPECT_EQ(status_at_gate(again, kToken), 0);
  EXPECT_EQ(status_at_gate(again, "another-token-of-some-length"), 401);
}

TEST(DashboardGate, ATokenFileIsReadAsEditorsSaveItAndAWeakOneIsRefused) {
  const ScratchFolder folder;
  const auto token_in = [&](const std::string& bytes) {
    write_file(folder.path() / "token", bytes);
    return read_dashboard_token(folder.path() / "token");
  };
  EXPECT_EQ(token_in(fmt::format("\xEF\xBB\xBF{}\r\n", kToken)), kToken);
  for (const char* weak : {"", "short\n", "long enough, but with spaces"})
    EXPECT_THAT(error_of([&] { token_in(weak); }), HasSubstr("at least 16"));
}

}  // namespace
}  // namespace nightbench
