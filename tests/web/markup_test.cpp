#include "base/json.h"
#include "tests/support/expect.h"
#include "web/address.h"
#include "web/html.h"

namespace nightbench {
namespace {

TEST(Markup, TextStaysTextInAnElementAndInAnAttribute) {
  EXPECT_EQ(tag("p.one.two", "<b>&amp;", {{"title", "\" onclick=\"x"}}).markup(),
            R"(<p class="one two" title="&quot; onclick=&quot;x">&lt;b&gt;&amp;amp;</p>)");
  EXPECT_EQ((tag("i", "a") + "<" + tag("input")).markup(), "<i>a</i>&lt;<input>");
  EXPECT_EQ(Html("a\nb\x1b[31m\xff").markup(), "a\nb\\x1b[31m\xEF\xBF\xBD");
}

TEST(Markup, NoTextEndsAnIslandOfJsonOrChangesInIt) {
  Random random(1);
  const std::string opening = R"(<script type="application/json">)";
  for (int round = 0; round < 300; ++round) {
    const Json data = {mutated("</script><!-- <script> href=\"/x\"", random, "<>/=\\\"&s")};
    const std::string markup = json_island(canonical_json(data)).markup();
    const std::string inside = markup.substr(opening.size(), markup.find('<', 1) - opening.size());
    ASSERT_EQ(markup, opening + inside + "</script>");
    ASSERT_EQ(parse_json(inside), data);
  }
}

TEST(Addresses, AreReadAsABrowserOrAPersonWritesThem) {
  const Address expected{"/explore", {{"filter", "batch >= 2 and name=é"}}};
  EXPECT_EQ(Address::parse("/explore?filter=batch+%3E%3D+2+and+name%3D%C3%A9&metric="), expected);
  EXPECT_EQ(Address::parse("/explore/?filter=batch%20>=%202%20and%20name=%c3%a9&stray"), expected);
  EXPECT_EQ(Address::parse("/a%2?b=100%").text(), "/a%252?b=100%25");
}

TEST(Addresses, KeepAnyValueAndNeverNameAnotherHost) {
  Random random(2);
  for (int round = 0; round < 1000; ++round) {
    const std::string text = "/" + mutated("/elsewhere/\\a?b=c&d=%41+e#f", random, "/\\?&=%+#: 4");
    const Address address{"/explore", {{"filter", text}}};
    ASSERT_EQ(Address::parse(address.text()), address);
    const std::string written = Address::parse(text).text();
    ASSERT_TRUE(written.starts_with('/') && !written.starts_with("//")) << written;
    ASSERT_EQ(written.find_first_of("\\#: \""), std::string::npos) << written;
  }
}

TEST(Addresses, NameTheParameterThatIsNoCount) {
  EXPECT_EQ(Address::parse("/?limit=7").count("limit", 50, 1000), 7);
  EXPECT_EQ(Address::parse("/?limit=").count("limit", 50, 1000), 50);
  for (const std::string wrong : {"0", "1001", "many", "1.5"})
    EXPECT_THAT(error_of([&] { Address::parse("/?limit=" + wrong).count("limit", 50, 1000); }),
                HasSubstr("limit"));
}

}  // namespace
}  // namespace nightbench
