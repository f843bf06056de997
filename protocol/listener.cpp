#include "protocol/listener.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/socket.h>

#include <array>

#include <cstring>
#include <span>
#include "protocol/intake_meter.h"
#include "protocol/sockets.h"

namespace nightbench {
namespace {

// ZeroMQ binds to numeric addresses and interfaces, but not to host names.
std::string bindable_host(const std::string& host) {
  if (host == "*" || host.starts_with('[')) return host;
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* found = nullptr;
  if (::getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return host;
  std::array<char, INET_ADDRSTRLEN> text{};
  ::inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_addr, text.data(),
              text.size());
  ::freeaddrinfo(found);
  return text.data();
}

void bind_socket(zmq::socket_t& socket, const std::string& endpoint) {
  if (zmq_bind(socket.handle(), endpoint.c_str()) != 0)
    throw environment_error("cannot listen on {}: {}", endpoint, zmq_strerror(zmq_errno()));
}

// True if none is left waiting.
bool take_messages(zmq::socket_t& socket, bool encrypted, std::vector<Incoming>& incoming) {
  // Bounded, so that a flood cannot keep the caller from committing and answering. A fleet that was
  // answered all at once would also report all at once, and each side would wait while the other works.
  constexpr size_t kMostMessages = 400;
  size_t bytes = 0;
  for (size_t count = 0; count < kMostMessages && bytes < kMaxMessageBytes; ++count) {
    std::vector<zmq::message_t> frames = take_frames(socket);
    if (frames.empty()) return true;
    const char* key = encrypted ? zmq_msg_gets(frames.back().handle(), "User-Id") : "";
    if (key == nullptr || (encrypted && !is_curve_key(key))) continue;
    bytes += frames.back().size();
    Incoming arrived{{key, frames[0].to_string()},
                     frames.back().to_string(),
                     encrypted ? zmq_msg_get(frames.back().handle(), ZMQ_SRCFD) : -1};
    if (frames.size() == 2) {
      incoming.push_back(std::move(arrived));
    } else {
      Listener::cut(arrived);
    }
  }
  return false;
}

}  // namespace

struct Listener::Sockets {
  zmq::context_t context;
  zmq::socket_t local;
  zmq::socket_t gate;  // the ZAP handler. Declared first so that it closes last: without it, any key passes
  zmq::socket_t monitor;
  zmq::socket_t tcp;
  std::function<bool(const std::string&)> admits;
  IntakeMeter meter;
  Seconds next_sample = 0;

  void follow_connections() {
    for (auto event = take_frames(monitor); !event.empty(); event = take_frames(monitor)) {
      uint16_t kind = 0;
      int32_t socket = 0;
      std::memcpy(&kind, event.front().data(), sizeof kind);
      std::memcpy(&socket, event.front().data<char>() + sizeof kind, sizeof socket);
      kind == ZMQ_EVENT_ACCEPTED ? meter.on_opened(socket) : meter.on_closed(socket);
    }
  }

  void take_metered(std::vector<Incoming>& incoming) {
    follow_connections();
    const bool due = steady_now() >= next_sample;
    if (due) {
      // It takes a system call for each connection, so with thousands it is done less often.
      const Seconds start = steady_now();
      meter.sample();
      next_sample = start + std::clamp(50 * (steady_now() - start), 0.1, 0.3);
    }
    const size_t first = incoming.size();
    const bool drained = take_messages(tcp, true, incoming);
    follow_connections();
    for (const Incoming& one : std::span(incoming).subspan(first))
      meter.on_message(one.socket, one.frame.size());
    if (!due) return;
    // One message may be arriving, behind those that are waiting, and more is in the kernel's buffer.
    for (const int socket : meter.holding_more_than(((drained ? 0 : kMostWaiting) + 2) * kMaxMessageBytes))
      cut({.socket = socket});
  }

  // RFC 27: version, request id, domain, address, identity, mechanism, credentials.
  void answer_handshakes() {
    for (auto request = take_frames(gate); !request.empty(); request = take_frames(gate)) {
      const bool curve = request.size() == 7 && request[5].to_string() == "CURVE";
      const std::string key = curve ? curve_key_from_bytes(request[6].to_string()) : "";
      const bool allowed = !key.empty() && admits(key);
      for (const std::string& part : std::array<std::string, 5>{
               "1.0", request.at(1).to_string(), allowed ? "200" : "400", "", allowed ? key : ""}) {
        put_frame(gate, part, true);
      }
      put_frame(gate, "");
    }
  }
};

Listener::Listener(const Path& local_socket) : sockets_(std::make_unique<Sockets>()) {
  sockets_->local = make_socket(sockets_->context, zmq::socket_type::router);
  bind_socket(sockets_->local, "ipc://" + local_socket.native());
}

// An event with nobody left to read it would block ZeroMQ's own thread.
Listener::~Listener() {
  if (sockets_->tcp.handle() != nullptr) zmq_socket_monitor(sockets_->tcp.handle(), nullptr, 0);
}

int Listener::listen(const std::string& address, const KeyPair& keys,
                     std::function<bool(const std::string&)> admits) {
  constexpr int kZapEnforceDomain = 93;  // a draft option in 4.3, so it has no name in the header
  check_address(address);
  sockets_->admits = std::move(admits);
  sockets_->gate = make_socket(sockets_->context, zmq::socket_type::rep);
  bind_socket(sockets_->gate, "inproc://zeromq.zap.01");

  zmq::socket_t& tcp = sockets_->tcp = make_socket(sockets_->context, zmq::socket_type::router);
  tcp.set(zmq::sockopt::backlog, 1024);  // a whole fleet comes back at once after a restart
  tcp.set(zmq::sockopt::curve_server, true);
  tcp.set(zmq::sockopt::curve_secretkey, keys.secret_key);
  tcp.set(zmq::sockopt::zap_domain, "nightbench");
  // Where the library lacks this, a peer that passed no handler still has no User-Id, and is not heard.
  const int enforce = 1;
  zmq_setsockopt(tcp.handle(), kZapEnforceDomain, &enforce, sizeof enforce);
  tcp.set(zmq::sockopt::ipv6, address.starts_with('['));

  constexpr const char* kMonitor = "inproc://connections";
  if (zmq_socket_monitor(tcp.handle(), kMonitor, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED) != 0)
    throw zmq::error_t();
  sockets_->monitor = make_socket(sockets_->context, zmq::socket_type::pair);
  sockets_->monitor.set(zmq::sockopt::rcvhwm, 0);
  sockets_->monitor.connect(kMonitor);

  const size_t colon = address.rfind(':');
  bind_socket(tcp, "tcp://" + bindable_host(address.substr(0, colon)) + address.substr(colon));
  const std::string endpoint = tcp.get(zmq::sockopt::last_endpoint);
  return std::stoi(endpoint.substr(endpoint.rfind(':') + 1));
}

std::vector<Incoming> Listener::receive(Seconds timeout, const Wakeup& stop) {
  const bool on_network = sockets_->tcp.handle() != nullptr;
  std::vector<zmq::pollitem_t> items = {{nullptr, stop.fd(), ZMQ_POLLIN, 0},
                                        {sockets_->local.handle(), 0, ZMQ_POLLIN, 0}};
  if (on_network) {
    items.push_back({sockets_->tcp.handle(), 0, ZMQ_POLLIN, 0});
    items.push_back({sockets_->gate.handle(), 0, ZMQ_POLLIN, 0});
  }
  wait_for_any(items, timeout);
  std::vector<Incoming> incoming;
  take_messages(sockets_->local, false, incoming);
  if (on_network) {
    sockets_->answer_handshakes();
    sockets_->take_metered(incoming);
  }
  return incoming;
}

// ZeroMQ has no call for this. The socket stays its own to close; should it have done so already, and used
// the number again, another peer reconnects for nothing.
void Listener::cut(const Incoming& incoming) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (::getsockname(incoming.socket, reinterpret_cast<sockaddr*>(&address), &size) == 0 &&
      address.ss_family != AF_UNIX)
    ::shutdown(incoming.socket, SHUT_RDWR);
}

void Listener::send(const Peer& peer, const std::string& frame) {
  zmq::socket_t& socket = peer.is_local() ? sockets_->local : sockets_->tcp;
  if (put_frame(socket, peer.route, true)) put_frame(socket, frame);
}

}  // namespace nightbench
