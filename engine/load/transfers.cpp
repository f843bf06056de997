#include "engine/load/transfers.h"

#include <curl/curl.h>
#include <event2/event.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "base/error.h"

namespace nightbench {
namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

Owned<event_base> precise_event_base() {
  const Owned<event_config> config(event_config_new(), event_config_free);
  // Otherwise a timer may fire some milliseconds late.
  event_config_set_flag(
      config.get(), EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME | EVENT_BASE_FLAG_NOLOCK);
  Owned<event_base> base(event_base_new_with_config(config.get()), event_base_free);
  if (!base) throw environment_error("libevent could not start");
  return base;
}

}  // namespace

struct Transfers::Loop {
  Owned<event_base> base = precise_event_base();
  Owned<event> timer{event_new(base.get(), -1, 0, [](evutil_socket_t, short, void*) {}, nullptr), event_free};
  std::map<curl_socket_t, Owned<event>> watches;
  std::deque<std::pair<curl_socket_t, int>> ready;  // with what each is ready for
  Seconds curl_due = HUGE_VAL;  // when libcurl wants to be called though no socket is ready
  CURLM* multi = curl_multi_init();
  std::set<CURL*> handles;
  std::vector<CURL*> idle_handles;

  void act(curl_socket_t socket, int readiness) {
    int running = 0;
    if (socket == CURL_SOCKET_TIMEOUT) curl_due = HUGE_VAL;
    if (const CURLMcode code = curl_multi_socket_action(multi, socket, readiness, &running); code != CURLM_OK)
      throw environment_error("libcurl failed: {}", curl_multi_strerror(code));
  }

  // A server may have closed a connection that was kept. libcurl then takes another by itself, but some
  // releases do so only five times in the life of a handle.
  bool resends(const CURLMsg& ended) {
    CURL* curl = ended.easy_handle;
    long status = 0;
    long new_connections = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &new_connections);
    const CURLcode code = ended.data.result;
    const bool was_cut = code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR || code == CURLE_GOT_NOTHING;
    if (!was_cut || status != 0 || new_connections != 0) return false;
    curl_multi_remove_handle(multi, curl);
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 1L);
    curl_multi_add_handle(multi, curl);
    act(CURL_SOCKET_TIMEOUT, 0);
    return true;
  }

  static void on_ready(evutil_socket_t socket, short kinds, void* self) {
    static_cast<Loop*>(self)->ready.emplace_back(
        socket,
        ((kinds & EV_READ) != 0 ? CURL_CSELECT_IN : 0) | ((kinds & EV_WRITE) != 0 ? CURL_CSELECT_OUT : 0));
  }

  static int on_socket(CURL* /*curl*/, curl_socket_t socket, int wanted, void* self, void* /*unused*/) {
    Loop& loop = *static_cast<Loop*>(self);
    loop.watches.erase(socket);
    if (wanted == CURL_POLL_REMOVE) return 0;
    const int kinds = EV_PERSIST | ((wanted & CURL_POLL_IN) != 0 ? EV_READ : 0) |
                      ((wanted & CURL_POLL_OUT) != 0 ? EV_WRITE : 0);
    Owned<event> watch(event_new(loop.base.get(), socket, static_cast<short>(kinds), on_ready, self),
                       event_free);
    return event_add(loop.watches.emplace(socket, std::move(watch)).first->second.get(), nullptr);
  }

  static int on_timer(CURLM* /*multi*/, long milliseconds, void* self) {
    static_cast<Loop*>(self)->curl_due =
        milliseconds < 0 ? HUGE_VAL : steady_now() + static_cast<double>(milliseconds) / 1000;
    return 0;
  }

  static size_t on_bytes(char* data, size_t /*one*/, size_t size, void* target) {
    Transfer& transfer = *static_cast<Transfer*>(target);
    if (long status = 0; transfer.status == 0 &&
                         curl_easy_getinfo(transfer.curl_, CURLINFO_RESPONSE_CODE, &status) == CURLE_OK)
      transfer.status = status;
    return transfer.on_bytes(transfer.status, {data, size}) ? size : 0;
  }
};

Transfers::Transfers(const Endpoint& endpoint) : endpoint_(endpoint), loop_(std::make_unique<Loop>()) {
  constexpr long kMostIdleConnections = 20'000;
  if (loop_->multi == nullptr) throw environment_error("libcurl could not start");
  curl_multi_setopt(loop_->multi, CURLMOPT_SOCKETFUNCTION, &Loop::on_socket);
  curl_multi_setopt(loop_->multi, CURLMOPT_SOCKETDATA, loop_.get());
  curl_multi_setopt(loop_->multi, CURLMOPT_TIMERFUNCTION, &Loop::on_timer);
  curl_multi_setopt(loop_->multi, CURLMOPT_TIMERDATA, loop_.get());
  curl_multi_setopt(loop_->multi, CURLMOPT_MAXCONNECTS, kMostIdleConnections);
}

Transfers::~Transfers() {
  for (CURL* curl : loop_->handles) {
    curl_multi_remove_handle(loop_->multi, curl);
    curl_easy_cleanup(curl);
  }
  curl_multi_cleanup(loop_->multi);
}

void Transfers::start(Transfer& transfer, const std::string& path) {
  if (loop_->idle_handles.empty()) {
    CURL* fresh = curl_easy_init();
    if (fresh == nullptr) throw environment_error("libcurl could not start a transfer");
    loop_->idle_handles.push_back(*loop_->handles.insert(fresh).first);
  }
  CURL* curl = transfer.curl_ = loop_->idle_handles.back();
  loop_->idle_handles.pop_back();
  transfer.status = 0;
  endpoint_.aim(curl, path);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(transfer.body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer.body.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, &Loop::on_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_PRIVATE, &transfer);
  curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, 0L);
  curl_multi_add_handle(loop_->multi, curl);
  loop_->act(CURL_SOCKET_TIMEOUT, 0);
}

void Transfers::stop(Transfer& transfer) {
  curl_multi_remove_handle(loop_->multi, transfer.curl_);
  loop_->idle_handles.push_back(std::exchange(transfer.curl_, nullptr));
}

void Transfers::step(Seconds until) {
  if (loop_->ready.empty()) {
    const auto microseconds = static_cast<int64_t>(
        std::ceil(1e6 * std::clamp(std::min(until, loop_->curl_due) - steady_now(), 0.0, 1.0)));
    const timeval wait{static_cast<time_t>(microseconds / 1'000'000),
                       static_cast<suseconds_t>(microseconds % 1'000'000)};
    event_add(loop_->timer.get(), &wait);
    event_base_loop(loop_->base.get(), EVLOOP_ONCE);
  }
  if (!loop_->ready.empty()) {
    const auto [socket, readiness] = loop_->ready.front();
    loop_->ready.pop_front();
    loop_->act(socket, readiness);
  }
  if (steady_now() >= loop_->curl_due) loop_->act(CURL_SOCKET_TIMEOUT, 0);
}

Transfer* Transfers::take_ended() {
  int left = 0;
  const CURLMsg* message = curl_multi_info_read(loop_->multi, &left);
  while (message != nullptr && loop_->resends(*message)) message = curl_multi_info_read(loop_->multi, &left);
  if (message == nullptr) return nullptr;
  char* target = nullptr;
  long status = 0;
  curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &target);
  curl_easy_getinfo(message->easy_handle, CURLINFO_RESPONSE_CODE, &status);
  auto* transfer = reinterpret_cast<Transfer*>(target);
  const CURLcode code = message->data.result;
  transfer->status = status;
  transfer->was_refused = code == CURLE_COULDNT_CONNECT;
  // A write error is the transfer's own wish to end.
  transfer->failure =
      code == CURLE_OK || code == CURLE_WRITE_ERROR ? std::nullopt : std::optional(curl_easy_strerror(code));
  stop(*transfer);
  return transfer;
}

}  // namespace nightbench
