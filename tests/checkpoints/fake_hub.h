#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "base/wakeup.h"
#include "tests/support/loopback.h"

namespace nightbench {

// A hub on loopback with one model, org/model. Like the real one, it names small files by their git object
// id, and sends requests for weights on to a second server.
class FakeHub {
 public:
  static constexpr const char* kCommit = "0123456789abcdef0123456789abcdef01234567";

  struct State {
    std::map<std::string, std::string> files;
    std::string token;            // that a request must carry, if any
    size_t cut_after = SIZE_MAX;  // bytes of a body, after which the connection is closed
    bool ignores_ranges = false;
    bool corrupts = false;
    std::vector<std::string> limits;     // the headers of answers of 429, which the next requests get
    std::vector<std::string> downloads;  // "NAME from OFFSET"
    std::vector<std::string> posts;      // "PATH BODY"
    bool store_saw_token = false;
  };

  FakeHub();
  FakeHub(const FakeHub&) = delete;
  FakeHub& operator=(const FakeHub&) = delete;
  ~FakeHub();

  std::string endpoint() const { return url_of(hub_); }
  template <class Body>
  auto with(Body body) {
    const std::scoped_lock lock(mutex_);
    return body(state_);
  }

 private:
  std::string answer(const std::string& request, bool is_store);
  void serve();

  std::mutex mutex_;
  State state_;
  Descriptor hub_;
  Descriptor store_;
  Wakeup stop_;
  std::thread thread_;
};

}  // namespace nightbench
