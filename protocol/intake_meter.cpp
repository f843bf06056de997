#include "protocol/intake_meter.h"

#include <netinet/in.h>
#include <sys/socket.h>

#ifdef __APPLE__
#include <netinet/tcp.h>
#else
#include <linux/tcp.h>
#endif

namespace nightbench {
namespace {

// 0 once it is closed.
uint64_t bytes_received_on(int socket) {
#ifdef __APPLE__
  tcp_connection_info info{};
  socklen_t size = sizeof info;
  return ::getsockopt(socket, IPPROTO_TCP, TCP_CONNECTION_INFO, &info, &size) == 0 ? info.tcpi_rxbytes : 0;
#else
  tcp_info info{};
  socklen_t size = sizeof info;
  return ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 ? info.tcpi_bytes_received : 0;
#endif
}

}  // namespace

void IntakeMeter::on_message(int socket, size_t bytes) {
  constexpr size_t kMostFraming = 42;  // a length, and CURVE's name, nonce and seal
  if (const auto found = connections_.find(socket); found != connections_.end())
    found->second.delivered += bytes + kMostFraming;
}

void IntakeMeter::sample() {
  for (auto& [socket, intake] : connections_) intake.received = bytes_received_on(socket);
}

std::vector<int> IntakeMeter::holding_more_than(uint64_t limit) const {
  std::vector<int> sockets;
  for (const auto& [socket, intake] : connections_) {
    if (intake.received > intake.delivered + limit) sockets.push_back(socket);
  }
  return sockets;
}

}  // namespace nightbench
