#include "web/server.h"

#include <httplib.h>

#include <future>

#include "web/access.h"

namespace nightbench {
namespace {

Reply reply_to(const httplib::Request& request, const ServeOptions& options, Site& site) {
  const AccessRequest access{Address::parse(request.target), request.get_header_value("Host"),
                             request.get_header_value("Authorization"), request.get_header_value("Cookie")};
  if (auto refused = refuse_access(access, options.token)) return *refused;
  if (request.method != "GET" && request.method != "HEAD")
    return {405, "text/plain; charset=utf-8", "The dashboard only reads.\n", {{"Allow", "GET, HEAD"}}};
  return site.answer(access.address);
}

void fill_response(Reply reply, const Wakeup& stop, httplib::Response& response) {
  response.status = reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (!response.has_header("Cache-Control")) response.set_header("Cache-Control", "no-store");
  response.set_header("Content-Security-Policy",
                      "default-src 'none'; script-src 'self'; style-src 'self'; img-src data:; connect-src "
                      "'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'");
  response.set_header("X-Content-Type-Options", "nosniff");
  response.set_header("Cross-Origin-Resource-Policy", "same-origin");
  response.set_header("Referrer-Policy", "no-referrer");
  if (!reply.stream) return response.set_content(reply.body, reply.type);
  response.set_chunked_content_provider(
      reply.type, [stream = std::move(reply.stream), &stop](size_t, httplib::DataSink& sink) {
        try {
          stream([&](std::string_view piece) {
            if (stop.raised() || !sink.write(piece.data(), piece.size()))
              throw environment_error("the download has ended");
          });
        } catch (const std::exception&) {
          // With no last chunk, the reader knows that it is incomplete.
          return false;
        }
        sink.done();
        return true;
      });
}

}  // namespace

void serve_dashboard(const DatabasePath& database, const ServeOptions& options, const Wakeup& stop,
                     const Notice& listening) {
  if (!options.token && !is_loopback_name(options.address))
    throw input_error("{} is not loopback, so it needs a token; leave out --no-token", options.address);
  if (std::filesystem::exists(database.file()))
    open_reader(database);  // so that a wrong file is refused at once
  Site site(database);
  httplib::Server server;
  // The library's own option would let two servers share a port without a word.
  server.set_socket_options([](int socket) {
    const int yes = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  // A connection holds a thread, and a body is never read.
  server.set_keep_alive_max_count(1);
  server.set_keep_alive_timeout(2);
  server.set_pre_routing_handler([&](const httplib::Request& request, httplib::Response& response) {
    // The library has no other switch for ranges, or for Brotli at a level that takes seconds a page.
    auto& altered = const_cast<httplib::Request&>(request);
    altered.headers.erase("Accept-Encoding");
    altered.ranges.clear();
    fill_response(reply_to(request, options, site), stop, response);
    return httplib::Server::HandlerResponse::Handled;
  });

  errno = 0;
  const int port = options.port == 0 ? server.bind_to_any_port(options.address)
                   : server.bind_to_port(options.address, options.port) ? options.port
                                                                        : -1;
  if (port < 0 && errno == EADDRINUSE)
    throw environment_error("port {} is in use; --port names another, and 0 any free one", options.port);
  if (port < 0 && errno == EACCES)
    throw environment_error("this user may not listen on port {}", options.port);
  if (port < 0) throw input_error("{} is no address of this machine", options.address);
  auto serving = std::async(std::launch::async, [&] { return server.listen_after_bind(); });
  const auto has_ended = [&](int milliseconds) {
    return serving.wait_for(std::chrono::milliseconds(milliseconds)) == std::future_status::ready;
  };
  // Stopping does nothing before it runs.
  while (!server.is_running() && !has_ended(1)) continue;
  {
    const std::unique_ptr<httplib::Server, void (*)(httplib::Server*)> stopper(
        &server, [](httplib::Server* running) { running->stop(); });
    const bool is_ipv6 = options.address.find(':') != std::string::npos;
    listening(fmt::format("http://{}:{}/", is_ipv6 ? "[" + options.address + "]" : options.address, port));
    while (!stop.wait(1) && !has_ended(0)) continue;
  }
  if (!serving.get() && !stop.raised())
    throw environment_error("the dashboard can no longer accept connections");
}

}  // namespace nightbench
