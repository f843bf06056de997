#include "web/report.h"

#include <algorithm>
#include <deque>

#include "base/build_info.h"
#include "base/digest.h"
#include "base/urls/percent_coding.h"
#include "web/assets.h"
#include "web/frame.h"
#include "web/parts.h"
#include "web/site.h"
#include "workflows/export.h"

namespace nightbench {
namespace {

// With the CSV, a file stays under what mail servers take.
constexpr size_t kMostReportBytes = 8'000'000;
constexpr size_t kMostCsvBytes = 2'000'000;

// Hands each link within the site to `replace`, which gives the attributes that take its place. Text has its
// quotes escaped, so it cannot pass for one.
std::string with_links_replaced(const Html& html,
                                const std::function<std::string(const std::string&)>& replace) {
  constexpr std::string_view kAttribute = " href=\"";
  const std::string& markup = html.markup();
  std::string out;
  size_t copied = 0;
  for (size_t at = 0; (at = markup.find(" href=\"/", copied)) != std::string::npos;) {
    const size_t start = at + kAttribute.size();
    const size_t end = markup.find('"', start);
    out += markup.substr(copied, at - copied) + replace(markup.substr(start, end - start));
    copied = end + 1;
  }
  return out + markup.substr(copied);
}

class Report {
 public:
  Report(const DatabasePath& path, const ReportOptions& options)
      : path_(path), database_(open_reader(path)), snapshot_(database_), scope_{options.filter} {
    choose_results();
    scope_.sweeps.resize(std::min(scope_.sweeps.size(), options.sweeps));
    for (const SweepId& sweep : scope_.sweeps) add_page({"/sweeps/" + sweep.text});
    for (const char* place : {"/", "/fleet", "/history", "/checkpoints", "/explore"}) add_page({place});
    add_page({"/explore", {{"view", "points"}}});
    while (!linked_.empty() && bytes_ < kMostReportBytes) {
      const Address address = Address::parse(linked_.begin()->second);
      linked_.erase(linked_.begin());
      add_page(address);
    }
  }

  bool is_whole() const { return linked_.empty(); }

  std::string html() {
    const std::string csv = csv_if_small();
    Html pages;
    for (const auto& [address, page] : pages_)
      pages += tag(
          "div.page", page.body,
          {{"id", address}, {"data-title", page.title}, {"data-tab", tab_of(Address::parse(address).path)}});
    const Html footer =
        tag("footer", Html(fmt::format("Written by nightbench {} at ", build_info::version)) +
                          time_of(iso_now()) + "." +
                          (is_whole() ? "" : " Some results have no page here, to keep the file small."));
    const std::string body = with_links_replaced(
        site_header("") + tag("main.report", pages, {{"id", "content"}, {"tabindex", "-1"}}) + footer,
        [&](const std::string& target) {
          if (target == "/explore.csv" && !csv.empty())
            return fmt::format(R"( href="data:text/csv;charset=utf-8,{}" download="results.csv")", csv);
          return included_.contains(target) ? fmt::format(" href=\"#{}\"", target) : "";
        });
    const Attributes nonce = {{"nonce", random_hex(32)}};
    const std::string policy = fmt::format(
        "default-src 'none'; script-src 'nonce-{0}'; style-src 'nonce-{0}'; img-src data:; base-uri 'none'",
        nonce[0].second);
    const Html head = tag("meta", {}, {{"http-equiv", "Content-Security-Policy"}, {"content", policy}}) +
                      tag("style", Html::trusted(std::string(assets::style_css)), nonce) +
                      tag("script", Html::trusted(all_scripts()), nonce);
    return whole_document(pages_.front().second.title, head, Html::trusted(body));
  }

 private:
  void choose_results() {
    scope_.sweeps = all_sweeps(database_);
    if (trim(scope_.filter).empty()) return;
    std::set<std::string> sweeps;
    scope_.checkpoints.emplace();
    Filter(database_, scope_.filter).for_each(database_, [&](const ResultRow& row) {
      sweeps.insert(row.sweep_id.text);
      scope_.checkpoints->insert(row.checkpoint_sha256);
      results_.insert(row.id.text);
    });
    if (results_.empty()) throw input_error("no result matches");
    std::erase_if(scope_.sweeps, [&](const SweepId& sweep) { return !sweeps.contains(sweep.text); });
  }

  // How soon a page that is linked to gets its turn. Nothing for one that stays out.
  std::optional<int> rank_of(const Address& address) const {
    const std::string id = address.path.substr(address.path.rfind('/') + 1);
    const bool only_turns = std::ranges::all_of(
        address.query, [](const auto& entry) { return entry.first == "page" || entry.first == "before"; });
    if (!only_turns || address.path.starts_with("/api/") ||
        is_any_of(address.path, "/explore.csv", "/compare"))
      return std::nullopt;
    if (address.path.starts_with("/results/"))
      return results_.empty() || results_.contains(id) ? std::optional(1) : std::nullopt;
    if (address.path.starts_with("/sweeps/"))
      return std::ranges::count(scope_.sweeps, SweepId{id}) > 0 ? std::optional(0) : std::nullopt;
    if (address.path == "/history")
      return address.count("page", 1, INT32_MAX) <= 10 ? std::optional(0) : std::nullopt;
    return address.query.empty() ? 0 : 1;
  }

  void add_page(const Address& address) {
    // These two tell of the whole database, and a filter is what the reader is meant to see.
    const bool is_beyond_filter =
        !results_.empty() && (address.path == "/fleet" || address.path.starts_with("/checkpoints/"));
    if (is_beyond_filter || !included_.insert(address.text()).second) return;
    int status = 0;
    const Page& page =
        pages_
            .emplace_back(address.text(), page_at({path_, database_, job_finder_, address, &scope_}, status))
            .second;
    bytes_ += page.body.markup().size();
    with_links_replaced(page.body, [&](const std::string& target) {
      if (const auto rank = rank_of(Address::parse(target));
          rank && !included_.contains(target) && queued_.insert(target).second)
        linked_.emplace(*rank, target);
      return "";
    });
  }

  // Encoded for a link.
  std::string csv_if_small() {
    constexpr size_t kMostCsvResults = 2000;
    const size_t count = results_.empty() ? count_of_all(database_) : results_.size();
    if (count == 0 || count > kMostCsvResults) return "";
    std::string csv;
    export_results(
        database_, scope_.filter, ExportFormat::csv, [&](std::string_view piece) { csv += piece; },
        [](const std::string&) {});
    csv = percent_encoded(csv);
    return csv.size() <= kMostCsvBytes ? csv : "";
  }

  const DatabasePath& path_;
  Sqlite database_;
  Transaction snapshot_;
  JobFinder job_finder_;
  ReportScope scope_;
  std::set<std::string> results_;  // that the filter selects, if there is one
  std::deque<std::pair<std::string, Page>> pages_;
  std::set<std::string> included_;
  std::set<std::string> queued_;
  std::multimap<int, std::string> linked_;  // by rank, and then as they were met
  size_t bytes_ = 0;
};

}  // namespace

std::string report_html(const DatabasePath& path, const ReportOptions& options, const Notice& notice) {
  Report report(path, options);
  if (!report.is_whole())
    notice(
        "To keep the file small enough to mail, some results have no page of their own. A filter narrows "
        "it.");
  return report.html();
}

}  // namespace nightbench
