#pragma once

#include <memory>
#include <optional>
#include <string>

#include "base/wakeup.h"

namespace nightbench {

struct HttpAnswer {
  int64_t status = 0;  // 0 if none came
  std::string body;
  std::optional<std::string> failure;  // why the exchange did not reach its end

  bool is_ok() const { return status == 200 && !failure; }
  // "HTTP 401: ...", or the failure.
  std::string describe() const;
};

// A server that speaks the OpenAI API. It is always reached directly, since a proxy would be measured too,
// and redirects are not followed, so the key goes nowhere else. Any thread may use it.
class Endpoint {
 public:
  // `root` is as in ServerAddress. Throws an input error for a key that no header could hold.
  Endpoint(std::string root, const std::optional<std::string>& key);

  // A GET, or a POST of `json`. It blocks for up to `timeout`, or until `cancel` is raised.
  HttpAnswer ask(const std::string& path, Seconds timeout, const Wakeup& cancel,
                 const std::optional<std::string>& json = {}, size_t most_bytes = size_t{8} << 20) const;
  // Sets a libcurl easy handle's URL, headers and connection options. The Endpoint must outlive the transfer.
  void aim(void* curl, const std::string& path) const;

 private:
  std::string root_;
  std::shared_ptr<void> headers_;  // a curl_slist
};

// The text under `key` of a JSON object, if it has that.
std::optional<std::string> text_in_json(const std::string& json, const std::string& key);

}  // namespace nightbench
