#pragma once

// The files of web/assets and Chart.js, which cmake/embed.cmake builds into the program.

#include <string_view>

namespace nightbench::assets {

extern const std::string_view style_css;
extern const std::string_view chart_min_js;
extern const std::string_view charts_js;
extern const std::string_view downloads_js;
extern const std::string_view page_js;

}  // namespace nightbench::assets
