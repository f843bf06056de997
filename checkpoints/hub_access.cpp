#include "checkpoints/hub_access.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/units.h"

namespace nightbench {
namespace {

// The hub's own header is like: RateLimit: "resolvers";r=0;t=55, where t is the seconds until it is reset.
Seconds wait_asked_for(const HttpResponse& response) {
  if (response.retry_after > 0) return static_cast<Seconds>(response.retry_after);
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  const size_t at = limit.find(";t=");
  return at == std::string::npos
             ? 0
             : static_cast<Seconds>(std::strtol(limit.substr(at + 3).c_str(), nullptr, 10));
}

}  // namespace

HttpResponse HubAccess::exchange(HttpRequest request) const {
  constexpr Seconds kLongestWait = 900;
  request.bearer_token = token;
  const Wakeup never;
  for (Seconds waited = 0, least = 1;; least *= 2) {
    HttpResponse response = http_exchange(request);
    if (response.status != 429) return response;
    const Seconds pause = std::max(wait_asked_for(response), least);
    waited += pause;
    if (waited > kLongestWait)
      throw environment_error("the hub limits how often it is asked (429); try again in {}{}",
                              format_duration(pause), token ? "" : ", or set HF_TOKEN for a higher limit");
    notice(fmt::format("the hub limits how often it is asked (429); waiting {}", format_duration(pause)));
    if ((cancel != nullptr ? *cancel : never).wait(pause))
      throw environment_error("stopped while waiting for the hub");
  }
}

}  // namespace nightbench
