#include "web/frame.h"

#include <fmt/format.h>

#include "base/urls/percent_coding.h"
#include "web/assets.h"

namespace nightbench {

const std::string& all_scripts() {
  static const std::string scripts =
      fmt::format("{}\n(() => {{\n'use strict';\n{}\n{}\n{}}})();\n", assets::chart_min_js, assets::charts_js,
                  assets::downloads_js, assets::page_js);
  return scripts;
}

std::string tab_of(const std::string& path) {
  const std::string first = path.substr(0, path.find('/', 1));
  return first == "/sweeps" ? "/" : first == "/results" ? "/explore" : first;
}

Html site_header(const std::string& tab) {
  Html tabs;
  for (const auto& [path, label] :
       {std::pair("/", "Sweeps"), std::pair("/fleet", "Fleet"), std::pair("/history", "History"),
        std::pair("/checkpoints", "Checkpoints"), std::pair("/explore", "Explore"),
        std::pair("/compare", "Compare")})
    tabs +=
        tag("a", label,
            tab == path ? Attributes{{"href", path}, {"aria-current", "page"}} : Attributes{{"href", path}});
  return tag("a.skip", "Skip to the content", {{"href", "#content"}}) +
         tag("header",
             tag("div", tag("span.name", "nightbench") + tag("nav", tabs, {{"aria-label", "Main"}}) +
                            tag("button.theme", "Theme", {{"type", "button"}, {"hidden", ""}}))) +
         tag("p.stale", {}, {{"role", "status"}});
}

std::string whole_document(const std::string& title, const Html& head, const Html& body) {
  const std::string icon =
      "data:image/svg+xml," +
      percent_encoded(
          R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path d="M7 1a7 7 0 1 0 8 8 6 6 0 0 1-8-8" fill="#0072b2"/></svg>)");
  const Html basics =
      tag("meta", {}, {{"charset", "utf-8"}}) +
      tag("meta", {}, {{"name", "viewport"}, {"content", "width=device-width, initial-scale=1"}}) +
      tag("title", title + " · nightbench") + tag("link", {}, {{"rel", "icon"}, {"href", icon}});
  return "<!doctype html>\n" +
         tag("html", tag("head", basics + head) + tag("body", body), {{"lang", "en"}}).markup() + "\n";
}

}  // namespace nightbench
