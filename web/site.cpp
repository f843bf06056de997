#include "web/site.h"

#include "base/digest.h"
#include "base/json.h"
#include "web/assets.h"
#include "web/frame.h"
#include "web/json_routes.h"
#include "web/parts.h"
#include "web/prometheus.h"
#include "workflows/export.h"

namespace nightbench {
namespace {

constexpr const char* kJsonType = "application/json";

// One that ends in a slash takes an id after it.
struct PageRoute {
  std::string_view path;
  Page (*make)(const Visit&);
  bool has_form = false;
};
struct JsonRoute {
  std::string_view path;
  std::string (*make)(const Visit&);
};

constexpr auto kPageRoutes = std::to_array<PageRoute>({{"/", sweeps_page},
                                                       {"/sweeps", sweeps_page},
                                                       {"/sweeps/", sweep_page, true},
                                                       {"/fleet", fleet_page},
                                                       {"/history", history_page, true},
                                                       {"/checkpoints", checkpoints_page},
                                                       {"/checkpoints/", checkpoint_page},
                                                       {"/results/", result_page},
                                                       {"/explore", explore_page, true},
                                                       {"/compare", compare_page, true}});

constexpr auto kJsonRoutes = std::to_array<JsonRoute>({{"/api/v1/sweeps", sweeps_json},
                                                       {"/api/v1/sweeps/", sweep_json},
                                                       {"/api/v1/points", points_json},
                                                       {"/api/v1/results", results_json},
                                                       {"/api/v1/results/", result_json},
                                                       {"/api/v1/history", history_json},
                                                       {"/api/v1/checkpoints", checkpoints_json},
                                                       {"/api/v1/checkpoints/", checkpoint_json},
                                                       {"/api/v1/compare", compare_json},
                                                       {"/api/v1/fleet", fleet_json},
                                                       {"/api/v1/timeline", timeline_json}});

// Also sets the visit's subject.
template <class Route, size_t kCount>
const Route& route_for(const std::array<Route, kCount>& routes, Visit& visit) {
  const std::string& path = visit.address.path;
  for (const Route& route : routes) {
    const bool takes_id = route.path.size() > 1 && route.path.ends_with('/');
    if (takes_id ? !path.starts_with(route.path) : path != route.path) continue;
    visit.subject = path.substr(route.path.size());
    return route;
  }
  throw NotFound(fmt::format("there is nothing at {}", shorten(path, 200)));
}

int status_for(const std::exception& failure) {
  if (dynamic_cast<const NotFound*>(&failure) != nullptr) return 404;
  const auto* error = dynamic_cast<const Error*>(&failure);
  return error != nullptr && error->fault() == Fault::input ? 400 : 500;
}

Page mistake_page(int status, const std::string& message) {
  const std::string title = status == 404 ? "Not found" : "This cannot be shown";
  return {title, tag("h1", title) + tag("pre.mistake", message, {{"role", "alert"}})};
}

// Its address changes with its content, so a browser may keep it.
Reply asset_reply(const char* type, std::string_view content) {
  return {200, type, std::string(content), {{"Cache-Control", "private, max-age=31536000"}}};
}

Reply page_reply(const Address& address, const Page& page, int status) {
  static const std::string version = short_hash(all_scripts() + std::string(assets::style_css));
  const Html head = tag("link", {}, {{"rel", "stylesheet"}, {"href", "/style.css?v=" + version}}) +
                    tag("script", {}, {{"src", "/script.js?v=" + version}});
  const Html content =
      tag(page.live ? "main.changing" : "main", page.body, {{"id", "content"}, {"tabindex", "-1"}});
  return {status, "text/html; charset=utf-8",
          whole_document(page.title, head, site_header(tab_of(address.path)) + content)};
}

Reply csv_reply(const Visit& visit) {
  // Once the download has started, a mistake can only cut it short.
  if (const Slice slice = Filter(visit.database, visit.filter()).newest(visit.database, 1);
      slice.rows.empty() && !slice.next)
    throw input_error("no result matches");
  return {.type = "text/csv; charset=utf-8",
          .headers = {{"Content-Disposition", "attachment; filename=\"results.csv\""}},
          .stream = [path = visit.path, filter = visit.filter()](const Reply::Write& write) {
            Sqlite database = open_reader(path);
            export_results(database, filter, ExportFormat::csv, write, [](const std::string&) {});
          }};
}

}  // namespace

Page page_at(Visit visit, int& status) {
  const PageRoute* route = nullptr;
  try {
    route = &route_for(kPageRoutes, visit);
    status = 200;
    return route->make(visit);
  } catch (const Error& error) {
    status = status_for(error);
    if (status == 500) throw;
    if (status == 404 || !route->has_form || visit.report != nullptr)
      return mistake_page(status, error.what());
    return {"A mistake in the address", tag("h1", "This cannot be shown") + filter_form(visit, error.what())};
  }
}

Reply Site::answer(const Address& address) {
  if (address.path == "/style.css") return asset_reply("text/css; charset=utf-8", assets::style_css);
  if (address.path == "/script.js") return asset_reply("text/javascript; charset=utf-8", all_scripts());
  try {
    return answer_from_database(address);
  } catch (const std::exception& error) {
    const int status = status_for(error);
    if (address.path.starts_with("/api/"))
      return {status, kJsonType, terminal_safe_json(error_json(error.what())) + "\n"};
    return page_reply(address, mistake_page(status, error.what()), status);
  }
}

Reply Site::answer_from_database(const Address& address) {
  const std::scoped_lock turn(turn_);
  Sqlite database = std::filesystem::exists(path_.file()) ? open_reader(path_) : scratch_database();
  const Transaction snapshot(database);
  Visit visit{path_, database, job_finder_, address, nullptr, "", &regressions_};
  if (address.path == "/metrics")
    return {200, "text/plain; version=0.0.4; charset=utf-8", prometheus_text(visit)};
  if (address.path == "/explore.csv") return csv_reply(visit);
  if (address.path.starts_with("/api/")) {
    const JsonRoute& route = route_for(kJsonRoutes, visit);
    return {200, kJsonType, terminal_safe_json(route.make(visit)) + "\n"};
  }
  int status = 0;
  const Page page = page_at(visit, status);
  return page_reply(address, page, status);
}

}  // namespace nightbench
