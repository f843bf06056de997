#pragma once

#include "formats/table.h"
#include "web/html.h"
#include "web/visit.h"

namespace nightbench {

Html link_to(const Address& address, const Html& content);
Address result_address(const std::string& id);
Html result_link(const std::string& id);
Html sweep_link(const SweepId& id, const std::string& name);
Html checkpoint_link(const std::string& sha256);

// A state, status or verdict, in its colour.
Html badge(const std::string& word);
// A time that the browser shows in the reader's time zone. Empty if `iso_time` is.
Html time_of(const std::string& iso_time);
Html remark(const Html& content);
Html command_block(const std::string& command);
Html progress_bar(const SweepProgress& sweep);
// Returns nothing, not even the heading, if `content` is empty.
Html section(const std::string& heading, const Html& content);
Html side_by_side(const Html& plots);
Html bullets(const std::vector<std::string>& lines);
// A list of names and values. Entries with an empty value are left out.
Html facts(const std::vector<std::pair<std::string, Html>>& entries);
// Marks content that the browser keeps up to date by fetching the page again.
Html live_part(const Html& content);

// A table whose cells are markup. On a phone, each row of a wide one becomes a block.
struct Grid {
  std::vector<std::string> headings;  // a line break makes a second line
  std::set<size_t> figures{};         // the columns that line up on the right
  std::vector<std::vector<Html>> rows{};

  static Grid of(const Table& table);
  // Renders the table, without the columns that are empty throughout.
  Html html() const;
};

// The Previous and Next links; empty for a list that fits one page.
Html pager(const Paging& paging);

// The form that puts `filter` and `metric` into the URL, with `mistake` as its error message. In a static
// report, only the filter's text is shown.
Html filter_form(const Visit& visit, const std::string& mistake = "");

}  // namespace nightbench
