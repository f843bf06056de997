#include "engine/load/generator.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <deque>
#include <list>

#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "engine/serving/reply_reader.h"

namespace nightbench {
namespace {

constexpr size_t kMostBufferedBytes = size_t{64} << 20;  // of unfinished events, over all streams
constexpr size_t kMostBodyBytes = size_t{1} << 30;       // of open requests; past it, the next has to wait
constexpr size_t kMostKeptReplyBytes = size_t{4} << 20;
constexpr int kMostRefusals = 20;  // in a row, before the server is taken to have gone

Seconds own_cpu_time() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

size_t most_open_requests() {
  constexpr size_t kSpare = 64;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  return std::clamp<size_t>(files.rlim_cur, 2 * kSpare, kMaxOpenRequests + kSpare) - kSpare;
}

struct StreamTotals {
  size_t buffered_bytes = 0;
  Seconds progress_at = 0;  // when a token last came, or a request ended
};

// A conversation that is under way, with its open request.
struct OpenConversation : Transfer {
  explicit OpenConversation(StreamTotals& shared) : totals(shared) {}

  bool on_bytes(int64_t http_status, std::string_view bytes) noexcept override {
    if (http_status != 200) return refusal.append(bytes.substr(0, 1000)).size() < 1000;
    const Seconds now = steady_now();
    const int64_t chunks = reader.chunks();
    totals.buffered_bytes -= reader.buffered_bytes();
    const bool is_sound = reader.read(bytes, now - due);
    totals.buffered_bytes += reader.buffered_bytes();
    if (reader.chunks() > chunks) totals.progress_at = now;
    return is_sound && (totals.buffered_bytes <= kMostBufferedBytes || reader.buffered_bytes() == 0);
  }

  StreamTotals& totals;
  std::list<OpenConversation>::iterator place{};
  size_t number = 0;
  std::vector<Turn> turns;
  size_t turn = 0;
  std::vector<ChatMessage> history;
  size_t row = 0;
  Seconds due = 0;  // by steady_now()
  ReplyReader reader{0, false};
  std::string refusal;  // the start of a body that came with another status than 200
};

class LoadGenerator {
 public:
  LoadGenerator(Transfers& transfers, const Schedule& schedule, const LoadSource& source,
                const LoadLimits& limits)
      : transfers_(transfers),
        schedule_(schedule),
        source_(source),
        limits_(limits),
        unclaimed_(schedule.requests),
        room_since_(schedule.concurrency.value_or(0), origin_) {
    run_.requests.reserve(schedule.requests);
  }
  LoadGenerator(const LoadGenerator&) = delete;
  LoadGenerator& operator=(const LoadGenerator&) = delete;
  ~LoadGenerator() {
    for (OpenConversation& conversation : open_) transfers_.stop(conversation);
  }

  LoadRun run() && {
    const Seconds cpu_before = own_cpu_time();
    while (!run_.given_up && (has_more() || !open_.empty())) {
      // One at a time, so that a burst of requests does not keep replies from being read and timed.
      if (next_due() <= steady_now()) start_conversation();
      while (Transfer* ended = transfers_.take_ended()) end_request(static_cast<OpenConversation&>(*ended));
      if (!open_.empty() || has_more()) transfers_.step(std::min(next_due(), steady_now() + 0.25));
      while (Transfer* ended = transfers_.take_ended()) end_request(static_cast<OpenConversation&>(*ended));
      check_limits();
    }
    run_.elapsed = steady_now() - origin_;
    run_.cpu_time = own_cpu_time() - cpu_before;
    return std::move(run_);
  }

 private:
  bool may_send() const {
    return !is_stopping_ &&
           (schedule_.is_open() || steady_now() < origin_ + schedule_.duration.value_or(HUGE_VAL));
  }
  bool has_more() const {
    return unclaimed_ > 0 && may_send() && (!schedule_.is_open() || started_ < schedule_.starts.size());
  }

  // When the next conversation can start, as far as is known now.
  Seconds next_due() const {
    if (!has_more() || open_.size() >= most_open_ || body_bytes_ > kMostBodyBytes ||
        (schedule_.concurrency && room_since_.empty()))
      return HUGE_VAL;
    return schedule_.is_open() ? origin_ + schedule_.starts[started_] : room_since_.front();
  }

  void start_conversation() {
    const Seconds due = next_due();
    // A wait for room under `concurrency` is the server's doing, and no lag of the client.
    const Seconds sendable = schedule_.concurrency ? std::max(due, room_since_.front()) : due;
    if (schedule_.concurrency) room_since_.pop_front();
    if (open_.empty()) totals_.progress_at = steady_now();
    OpenConversation& conversation = open_.emplace_back(totals_);
    conversation.place = std::prev(open_.end());
    conversation.number = started_++;
    conversation.turns = source_.conversation(conversation.number).turns;
    conversation.turns.resize(std::min(conversation.turns.size(), unclaimed_));
    unclaimed_ -= conversation.turns.size();
    send_turn(conversation, due, sendable);
  }

  void send_turn(OpenConversation& conversation, Seconds due, Seconds sendable) {
    Turn& turn = conversation.turns[conversation.turn];
    const size_t max_tokens = turn.max_tokens.value();
    const bool is_last = conversation.turn + 1 == conversation.turns.size();
    std::ranges::move(turn.messages, std::back_inserter(conversation.history));
    conversation.body = source_.dialect.body(conversation.history, max_tokens);
    body_bytes_ += conversation.body.size();
    if (is_last) conversation.history.clear();
    conversation.due = due;
    conversation.reader = {static_cast<int64_t>(max_tokens), limits_.keep_replies || !is_last};
    conversation.row = run_.requests.size();
    transfers_.start(conversation, source_.dialect.path());
    run_.requests.push_back({.due = to_microseconds(due - origin_),
                             .lag = to_microseconds(steady_now() - sendable),
                             .max_tokens = static_cast<int64_t>(max_tokens),
                             .conversation = static_cast<int64_t>(conversation.number),
                             .turn = static_cast<int64_t>(conversation.turn)});
  }

  void end_request(OpenConversation& conversation) {
    const Seconds now = totals_.progress_at = steady_now();
    const RequestRow& row = fill_row(conversation, now);
    refusals_ = conversation.was_refused ? refusals_ + 1 : 0;
    if (source_.on_request && !source_.on_request(row)) is_stopping_ = true;
    if (!row.error && ++conversation.turn < conversation.turns.size() && may_send()) {
      conversation.history.push_back({"assistant", conversation.reader.text()});
      return send_turn(conversation, now, now);
    }
    if (schedule_.concurrency) room_since_.push_back(now);
    open_.erase(conversation.place);
  }

  const RequestRow& fill_row(OpenConversation& conversation, Seconds now) {
    RequestRow& row = run_.requests[conversation.row];
    ReplyReader& reader = conversation.reader;
    totals_.buffered_bytes -= reader.buffered_bytes();
    body_bytes_ -= conversation.body.size();
    reader.finish(now - conversation.due, row);
    if (conversation.status != 0) row.http_status = conversation.status;
    if (conversation.failure || conversation.status != 200)
      row.error = HttpAnswer{conversation.status, conversation.refusal, conversation.failure}.describe();
    kept_bytes_ += reader.text().size();
    if (limits_.keep_replies && kept_bytes_ <= kMostKeptReplyBytes) row.reply = reader.text();
    if (row.error) {
      // A record has to hold them all.
      if (++errors_ > 1000) row.error = excerpt_of(*row.error, 40);
      return row;
    }
    for (const float gap : reader.gaps()) {
      if (run_.gaps.size() < LoadRun::kMostGaps) run_.gaps.emplace_back();
      const size_t place = ++gaps_seen_ <= LoadRun::kMostGaps ? gaps_seen_ - 1 : random_.below(gaps_seen_);
      if (place < LoadRun::kMostGaps) run_.gaps[place] = to_microseconds(gap);
    }
    return row;
  }

  void check_limits() {
    const Seconds now = steady_now();
    if (refusals_ >= kMostRefusals) {
      give_up(Status::failed, "the server has stopped taking connections");
    } else if (now > limits_.deadline) {
      give_up(Status::timeout, "the job's timeout came before its requests had ended");
    } else if (!open_.empty() && now > totals_.progress_at + limits_.stall_timeout) {
      run_.left_only_stragglers = !has_more();
      give_up(Status::timeout,
              fmt::format("the server sent no token for {}", format_duration(limits_.stall_timeout)));
    }
  }

  void give_up(Status status, const std::string& reason) {
    run_.given_up = {status, reason};
    for (; !open_.empty(); open_.pop_front()) {
      transfers_.stop(open_.front());
      open_.front().failure = "unfinished: " + reason;
      fill_row(open_.front(), steady_now());
    }
  }

  Transfers& transfers_;
  const Schedule& schedule_;
  const LoadSource& source_;
  const LoadLimits& limits_;
  const size_t most_open_ = most_open_requests();
  const Seconds origin_ = steady_now();
  size_t unclaimed_;                // requests that no conversation has a claim to yet
  std::deque<Seconds> room_since_;  // under `concurrency`: when each free place became free
  size_t started_ = 0;
  bool is_stopping_ = false;
  int refusals_ = 0;
  size_t errors_ = 0, gaps_seen_ = 0, kept_bytes_ = 0, body_bytes_ = 0;
  Random random_{0};
  StreamTotals totals_;
  std::list<OpenConversation> open_;
  LoadRun run_;
};

}  // namespace

LoadRun generate_load(Transfers& transfers, const Schedule& schedule, const LoadSource& source,
                      const LoadLimits& limits) {
  return LoadGenerator(transfers, schedule, source, limits).run();
}

}  // namespace nightbench
