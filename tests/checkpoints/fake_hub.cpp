#include "tests/checkpoints/fake_hub.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "base/digest.h"
#include "base/error.h"
#include "base/json.h"
#include "base/ranges.h"
#include "base/text.h"
#include "machine/host.h"

namespace nightbench {
namespace {

std::string http_head(int status, size_t length, const std::string& headers = "") {
  return fmt::format("HTTP/1.1 {} -\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n", status, length,
                     headers);
}

}  // namespace

FakeHub::FakeHub() : hub_(listen_on_loopback()), store_(listen_on_loopback()), thread_([this] { serve(); }) {}

FakeHub::~FakeHub() {
  stop_.raise();
  thread_.join();
}

std::string FakeHub::answer(const std::string& request, bool is_store) {
  const std::scoped_lock lock(mutex_);
  const std::vector<std::string> words = split(request, ' ');
  if (words[0] == "POST") {
    state_.posts.push_back(words.at(1) + " " + request.substr(request.find("\r\n\r\n") + 4));
    return http_head(200, 0);
  }
  if (!state_.limits.empty()) {
    const std::string header = state_.limits.back();
    state_.limits.pop_back();
    return http_head(429, 4, header + "\r\n") + (words[0] == "HEAD" ? "" : "wait");
  }
  const std::vector<std::string> parts = split(words.at(1), '/');
  const std::string name =
      join({parts.begin() + std::min<std::ptrdiff_t>(is_store ? 1 : 5, std::ssize(parts)), parts.end()}, "/");
  const std::string authorization(trim(keyed_line(request, "Authorization").value_or("")));
  state_.store_saw_token = state_.store_saw_token || (is_store && !authorization.empty());
  if (!is_store && !state_.token.empty() && authorization != "Bearer " + state_.token)
    return http_head(401, 0);
  if (words[1].starts_with("/old-name/"))
    return http_head(307, 0, "Location: /org/model" + words[1].substr(9) + "\r\n");
  if (words[1].starts_with("/api/models/org/model/revision/")) {
    const auto files = mapped(state_.files, [](const auto& file) { return Json{{"rfilename", file.first}}; });
    const std::string listing = Json{{"sha", kCommit}, {"siblings", files}}.dump();
    return http_head(200, listing.size()) + listing;
  }
  const bool found = is_store || words[1] == "/org/model/resolve/main/" + name ||
                     words[1] == fmt::format("/org/model/resolve/{}/{}", kCommit, name);
  if (!found || !state_.files.contains(name)) return http_head(404, 0);

  std::string body = state_.files[name];
  if (!is_store && (name.ends_with(".safetensors") || name.ends_with(".gguf"))) {
    return http_head(
        302, 0,
        fmt::format("X-Repo-Commit: {}\r\nX-Linked-Etag: \"{}\"\r\nX-Linked-Size: {}\r\nLocation: {}/{}\r\n",
                    kCommit, sha256(body), body.size(), url_of(store_), name));
  }
  Digest object(Digest::Kind::sha1);
  object.add(fmt::format("blob {}", body.size()) + '\0' + body);
  const std::string headers = fmt::format("X-Repo-Commit: {}\r\nETag: \"{}\"\r\n", kCommit, object.finish());
  if (words[0] == "HEAD") return http_head(200, body.size(), headers);
  const auto range = keyed_line(request, "Range");
  const size_t from = range && !state_.ignores_ranges ? std::stoul(range->substr(6)) : 0;
  state_.downloads.push_back(fmt::format("{} from {}", name, from));
  if (state_.corrupts && is_store) body.back() ^= 1;
  return http_head(from > 0 ? 206 : 200, body.size() - from, headers) + body.substr(from, state_.cut_after);
}

void FakeHub::serve() {
  while (!stop_.raised()) {
    std::array<pollfd, 3> watched = {
        {{hub_.get(), POLLIN, 0}, {store_.get(), POLLIN, 0}, {stop_.fd(), POLLIN, 0}}};
    if (::poll(watched.data(), watched.size(), -1) <= 0 || stop_.raised()) continue;
    const bool is_store = watched[0].revents == 0;
    const Descriptor client(::accept((is_store ? store_ : hub_).get(), nullptr, nullptr));
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && read_some(client, &c, 1, "a request") == 1;)
      request += c;
    size_t body = std::stoul(keyed_line(request, "Content-Length").value_or("0"));
    for (char c = 0; body > 0 && read_some(client, &c, 1, "a request") == 1; --body) request += c;
    write_all(client, answer(request, is_store), "an answer");
  }
}

}  // namespace nightbench
