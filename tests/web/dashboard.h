#pragma once

#include "base/json.h"
#include "tests/analysis/stored_results.h"
#include "web/site.h"

namespace nightbench {

// The dashboard of a database to which a test adds trials.
class Dashboard : public StoredResults {
 protected:
  Dashboard() {
    database = std::move(try_open_writer(file).value().database);
    database.execute("PRAGMA synchronous = OFF");
  }

  Reply visit(const std::string& target) { return site.answer(Address::parse(target)); }
  std::string page(const std::string& target) {
    const Reply reply = visit(target);
    EXPECT_EQ(reply.status, 200) << reply.body;
    return reply.body;
  }
  Json data(const std::string& route) { return parse_json(page("/api/v1/" + route)); }

  // Each piece that lies between the two.
  static std::vector<std::string> between(const std::string& text, const std::string& opening,
                                          const std::string& closing) {
    std::vector<std::string> pieces;
    for (size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
      at += opening.size();
      pieces.push_back(text.substr(at, text.find(closing, at) - at));
    }
    return pieces;
  }
  static std::string under(const std::string& heading, const std::string& markup) {
    return join(between(markup, "<h2>" + heading + "</h2>", "</section>"), "");
  }
  static std::vector<Json> charts_in(const std::string& markup) {
    std::vector<Json> charts;
    for (const std::string& island : between(markup, R"(<script type="application/json">)", "</script>"))
      charts.push_back(parse_json(island));
    return charts;
  }

  ScratchFolder folder;
  DatabasePath file{folder.path() / "r.db"};
  Site site{file};
};

}  // namespace nightbench
