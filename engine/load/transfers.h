#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/immovable.h"
#include "engine/serving/endpoint.h"

namespace nightbench {

// One POST. It must stay where it is from Transfers::start() until it has ended or been stopped.
class Transfer : Immovable {
 public:
  virtual ~Transfer() = default;
  // Gets each piece of the response's body as it is read. Returning false ends the transfer.
  virtual bool on_bytes(int64_t status, std::string_view bytes) noexcept = 0;

  std::string body;                    // to send
  int64_t status = 0;                  // these are set at the end
  std::optional<std::string> failure;  // of the connection
  bool was_refused = false;            // no connection could be made

 private:
  friend class Transfers;
  void* curl_ = nullptr;
};

// Runs many HTTP transfers at once on one thread, with libcurl's multi interface and libevent. Connections
// stay open for later transfers. The caller drives it one socket at a time, and so can send on time while
// thousands of sockets have something to read.
class Transfers : Immovable {
 public:
  explicit Transfers(const Endpoint& endpoint);
  ~Transfers();

  // On an open connection, the request has been written when this returns.
  void start(Transfer& transfer, const std::string& path);
  void stop(Transfer& transfer);
  // Serves one socket that is ready. If there is none, it first waits for one until the time `until`.
  void step(Seconds until);
  // Returns a transfer that has ended, or null.
  Transfer* take_ended();

 private:
  struct Loop;
  const Endpoint& endpoint_;
  std::unique_ptr<Loop> loop_;
};

}  // namespace nightbench
