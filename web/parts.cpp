#include "web/parts.h"

#include <algorithm>

namespace nightbench {
namespace {

const char* tone_of(const std::string& word) {
  if (is_any_of(word, "ok", "faster", "reproducible", "idle", "no longer failing")) return "good";
  if (is_any_of(word, "failed", "oom", "timeout", "wrong_output", "slower", "not reproducible", "failure",
                "now failing"))
    return "bad";
  if (is_any_of(word, "running")) return "active";
  if (find_name<Flag>(word) || is_any_of(word, "interrupted", "paused", "waiting", "set_aside", "warning",
                                         "disagreement", "superseded", "retracted", "unsupported"))
    return "warn";
  return "plain";
}

Html form_field(const std::string& label, const Html& control, const char* kind) {
  return tag(fmt::format("label.{}", kind), tag("span", label) + control);
}

}  // namespace

Html link_to(const Address& address, const Html& content) {
  return tag("a", content, {{"href", address.text()}});
}

Address result_address(const std::string& id) { return {"/results/" + id}; }

Html result_link(const std::string& id) { return link_to(result_address(id), tag("code", id)); }

Html sweep_link(const SweepId& id, const std::string& name) {
  return link_to({"/sweeps/" + id.text}, trim(name).empty() ? id.text : shorten(name, 120));
}

Html checkpoint_link(const std::string& sha256) {
  return link_to({"/checkpoints/" + sha256}, tag("code", abbreviated(sha256)));
}

Html badge(const std::string& word) { return tag(fmt::format("span.badge.{}", tone_of(word)), word); }

Html time_of(const std::string& iso_time) {
  const auto parsed = parse_time(iso_time);
  // An import's time may have no zone, and then stands as it is.
  if (!parsed || !parsed->has_zone) return iso_time;
  const std::string utc = nightbench::iso_time(parsed->seconds);
  return tag("time", fmt::format("{} {} UTC", utc.substr(0, 10), utc.substr(11, 5)), {{"datetime", utc}});
}

Html remark(const Html& content) { return content.empty() ? Html() : tag("p.remark", content); }

Html command_block(const std::string& command) {
  return tag("pre.command", tag("code", command), {{"tabindex", "0"}});
}

Html progress_bar(const SweepProgress& sweep) {
  return tag("progress", {},
             {{"value", std::to_string(sweep.done())},
              {"max", std::to_string(std::max<size_t>(sweep.total, 1))},
              {"aria-label", "jobs done"}});
}

Html section(const std::string& heading, const Html& content) {
  return content.empty() ? Html() : tag("section", tag("h2", heading) + content);
}

Html side_by_side(const Html& plots) { return plots.empty() ? Html() : tag("div.side-by-side", plots); }

Html bullets(const std::vector<std::string>& lines) {
  Html items;
  for (const std::string& line : lines) items += tag("li", line);
  return items.empty() ? Html() : tag("ul", items);
}

Html facts(const std::vector<std::pair<std::string, Html>>& entries) {
  Html items;
  for (const auto& [name, value] : entries) {
    if (!value.empty()) items += tag("div", tag("dt", name) + tag("dd", value));
  }
  return tag("dl.facts", items);
}

Html live_part(const Html& content) { return tag("div.live", content); }

Grid Grid::of(const Table& table) {
  Grid grid{table.columns};
  for (size_t column = 0; column < table.columns.size(); ++column) grid.figures.insert(column);
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<Html>& cells = grid.rows.emplace_back();
    for (const Cell& cell : row) {
      if (cell.value && !cell.value->is_number() && !cell.is_figure) grid.figures.erase(cells.size());
      cells.emplace_back(cell.value ? cell.value->spelled() : "");
    }
  }
  return grid;
}

Html Grid::html() const {
  std::vector<size_t> shown;
  Html head;
  for (size_t column = 0; column < headings.size(); ++column) {
    if (std::ranges::all_of(rows, [&](const std::vector<Html>& row) { return row[column].empty(); }))
      continue;
    shown.push_back(column);
    head += tag(figures.contains(column) ? "th.figure" : "th", headings[column], {{"scope", "col"}});
  }
  if (shown.empty()) return {};
  const bool wide = shown.size() > 2;
  Html body;
  for (const std::vector<Html>& row : rows) {
    Html cells;
    for (const size_t column : shown)
      cells += tag(figures.contains(column) ? "td.figure" : "td",
                   row[column].empty() ? Html() : tag("div", row[column]),
                   wide ? Attributes{{"data-label", headings[column]}} : Attributes{});
    body += tag("tr", cells);
  }
  return tag("div.scroll",
             tag(wide ? "table.wide" : "table", tag("thead", tag("tr", head)) + tag("tbody", body)));
}

Html pager(const Paging& paging) {
  if (!paging.previous && !paging.next) return {};
  const std::string place = paging.first == paging.end
                                ? fmt::format("Past the last of {}", paging.total)
                                : fmt::format("{} to {} of {}", paging.first + 1, paging.end, paging.total);
  return tag("nav.pager",
             (paging.previous ? link_to(*paging.previous, "Previous") : Html()) + tag("span", place) +
                 (paging.next ? link_to(*paging.next, "Next") : Html()),
             {{"aria-label", "Pages"}});
}

Html filter_form(const Visit& visit, const std::string& mistake) {
  if (visit.report != nullptr)
    return visit.filter().empty() ? Html()
                                  : remark("Only the results with " + tag("code", visit.filter()) + ".");
  const std::string metric = visit.address.get("metric").value_or("");
  Html options = tag("option", "the main one", {{"value", ""}});
  for (const std::string& name : stored_metric_names(visit.database))
    options += tag("option", name, name == metric ? Attributes{{"selected", ""}} : Attributes{});
  const auto text_field = [&](const char* label, const char* name, const char* example, const char* kind) {
    return form_field(label,
                      tag("input", {},
                          {{"type", "search"},
                           {"name", name},
                           {"value", visit.address.get(name).value_or("")},
                           {"placeholder", example},
                           {"spellcheck", "false"},
                           {"autocapitalize", "off"}}),
                      kind);
  };
  const bool has_sides = visit.address.path == "/compare";
  Html fields = has_sides ? text_field("Base", "base", "precision = bf16", "grow") +
                                text_field("Candidate", "candidate", "precision = int8", "grow") +
                                text_field("Both sides", "filter", "sweep = last", "fixed") +
                                text_field("Match whatever their", "ignore", "hardware", "fixed")
                          : text_field("Filter", "filter", "precision = bf16 and batch >= 8", "grow");
  fields += form_field("Metric", tag("select", options, {{"name", "metric"}}), "fixed");
  for (const char* kept : {"view", "by"}) {
    if (const auto value = visit.address.get(kept))
      fields += tag("input", {}, {{"type", "hidden"}, {"name", kept}, {"value", *value}});
  }
  return tag("form.filter", fields + tag("button", "Apply", {{"type", "submit"}}), {{"role", "search"}}) +
         (mistake.empty() ? Html() : tag("pre.mistake", mistake, {{"role", "alert"}}));
}

}  // namespace nightbench
