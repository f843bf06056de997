#pragma once

// The dashboard's routes, independent of the HTTP server.

#include <functional>
#include <mutex>

#include "web/pages.h"

namespace nightbench {

struct Reply {
  using Write = std::function<void(std::string_view)>;

  int status = 200;
  std::string type{};
  std::string body{};
  std::vector<std::pair<std::string, std::string>> headers{};
  std::function<void(const Write&)> stream{};  // in place of a body that may be too long to hold
};

// Returns the page at the visit's address. A bad address gives an error page, and sets the HTTP `status`.
Page page_at(Visit visit, int& status);

class Site {
 public:
  explicit Site(DatabasePath path) : path_(std::move(path)) {}

  // A database that does not exist yet counts as empty. It is thread-safe, and makes one answer at a time, so
  // that it takes no more than a core from a machine that may be measuring.
  Reply answer(const Address& address);

 private:
  Reply answer_from_database(const Address& address);

  DatabasePath path_;
  JobFinder job_finder_;
  KeptRegressions regressions_;
  std::mutex turn_;
};

}  // namespace nightbench
