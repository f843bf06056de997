#pragma once

// What the listener and the connection share. Only they include ZeroMQ's headers.

#include <cerrno>
#include <vector>
#include <zmq.hpp>

#include "base/clock.h"
#include "protocol/messages.h"

namespace nightbench {

inline constexpr size_t kMostWaiting = 32;  // messages queued for each peer; then its TCP window closes

inline zmq::socket_t make_socket(zmq::context_t& context, zmq::socket_type type) {
  zmq::socket_t socket(context, type);
  socket.set(zmq::sockopt::linger, 500);  // milliseconds to flush unsent messages on closing
  socket.set(zmq::sockopt::maxmsgsize,
             static_cast<int64_t>(kMaxMessageBytes) + 1024);  // CURVE adds a few bytes
  socket.set(zmq::sockopt::tcp_keepalive, 1);
  socket.set(zmq::sockopt::rcvhwm, static_cast<int>(kMostWaiting));
  return socket;
}

// The frames of the next whole message, without waiting; none if there is no message. At most 8 are kept.
inline std::vector<zmq::message_t> take_frames(zmq::socket_t& socket) {
  std::vector<zmq::message_t> frames;
  do {
    zmq::message_t frame;
    if (zmq_msg_recv(frame.handle(), socket.handle(), ZMQ_DONTWAIT) >= 0) {
      if (frames.size() == 8) frames.pop_back();
      frames.push_back(std::move(frame));
    } else if (zmq_errno() != EINTR) {
      return {};
    }
  } while (frames.empty() || frames.back().more());
  return frames;
}

// Returns false if the frame cannot be queued now.
inline bool put_frame(zmq::socket_t& socket, std::string_view frame, bool more = false) {
  while (zmq_send(socket.handle(), frame.data(), frame.size(), ZMQ_DONTWAIT | (more ? ZMQ_SNDMORE : 0)) < 0) {
    if (zmq_errno() != EINTR) return false;
  }
  return true;
}

// A signal ends the wait early, as a timeout would.
inline void wait_for_any(std::vector<zmq::pollitem_t>& items, Seconds timeout) {
  const auto milliseconds = static_cast<long>(timeout > 0 ? timeout * 1000 + 1 : 0);
  if (zmq_poll(items.data(), static_cast<int>(items.size()), milliseconds) < 0 && zmq_errno() != EINTR)
    throw zmq::error_t();
}

}  // namespace nightbench
