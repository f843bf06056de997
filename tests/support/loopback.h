#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>

#include <string>

#include "base/error.h"
#include "base/files.h"

namespace nightbench {

inline Descriptor listen_on_loopback() {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  if (::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0 ||
      ::listen(socket.get(), 8) != 0)
    throw errno_error("listen on", "loopback");
  return socket;
}

inline std::string url_of(const Descriptor& socket) {
  sockaddr_in address{};
  socklen_t size = sizeof address;
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
}

}  // namespace nightbench
