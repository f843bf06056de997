#include "engine/serving/reply_reader.h"

#include <simdjson.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.h"

namespace nightbench {
namespace {

using Found = simdjson::simdjson_result<simdjson::dom::element>;

std::string_view text_of(const Found& found) {
  std::string_view text;
  return found.get(text) == simdjson::SUCCESS ? text : std::string_view();
}

void take_count(const Found& found, std::optional<int64_t>& count) {
  if (int64_t number = 0; found.get(number) == simdjson::SUCCESS && number >= 0) count = number;
}

bool is_set(const Found& found) { return found.error() == simdjson::SUCCESS && !found.is_null(); }

// A buffer that one long event has grown must not stay that large in each of thousands of streams.
void empty_buffer(std::string& buffer) {
  constexpr size_t kUsualSize = 2048;
  buffer.clear();
  if (buffer.capacity() > kUsualSize) buffer.shrink_to_fit();
}

}  // namespace

std::string excerpt_of(std::string_view text, size_t limit) {
  text = trim(text);
  if (text.size() <= limit) return repair_utf8(text);
  return repair_utf8(text.substr(0, text.find_last_of(" \"'<>,", limit) + 1)) + "...";
}

Seconds to_microseconds(Seconds time) { return std::round(time * 1e6) / 1e6; }

bool ReplyReader::read(std::string_view bytes, Seconds elapsed) {
  constexpr size_t kBytesAToken = 4096;
  bytes_ += bytes.size();
  if (bytes_ > 4 * kLongestEvent + kBytesAToken * static_cast<size_t>(max_tokens_))
    fail("the reply is far longer than its tokens could be");
  while (!bytes.empty() && !error_) {
    if (std::exchange(follows_cr_, false) && bytes.front() == '\n') bytes.remove_prefix(1);
    const size_t feed = bytes.find('\n');
    const size_t end = std::min(feed, bytes.substr(0, feed).find('\r'));
    if (buffered_bytes() + std::min(end, bytes.size()) > kLongestEvent) {
      fail("an event of the reply is longer than 256 KiB");
    } else if (end == std::string_view::npos) {
      line_ += std::exchange(bytes, {});
    } else {
      read_line(line_.empty() ? bytes.substr(0, end) : std::string_view(line_.append(bytes.substr(0, end))),
                elapsed);
      empty_buffer(line_);
      follows_cr_ = bytes[end] == '\r';
      bytes.remove_prefix(end + 1);
    }
  }
  return !error_;
}

void ReplyReader::read_line(std::string_view line, Seconds elapsed) {
  if (line.empty()) return read_event(elapsed);
  const std::string_view field = line.substr(0, line.find(':'));
  const std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
  // Older releases of llama-server have a field "error".
  if (field == "data" || field == "error") data_.append(value) += '\n';
  if (field == "error" || (field == "event" && trim(value) == "error")) is_error_event_ = true;
  if (!is_any_of(field, "data", "error", "event", "id", "retry", "") && stray_.size() < 1000)
    stray_ += line.substr(0, 1000);
}

void ReplyReader::read_event(Seconds elapsed) {
  thread_local simdjson::dom::parser parser;
  const std::string_view data = trim(data_);
  if (std::exchange(is_error_event_, false)) return fail("an error in the stream: " + excerpt_of(data));
  if (data.empty() || data == "[DONE]") {
    has_ended_ = has_ended_ || !data.empty();
    return empty_buffer(data_);
  }
  const Found event = parser.parse(data.data(), data.size());
  if (!event.is_object()) return fail("an event that is no JSON object: " + excerpt_of(data));
  const Found choice = event["choices"].at(0);
  const std::string_view ending = text_of(choice["finish_reason"]);
  if (is_set(event["error"]) || text_of(event["object"]) == "error" || ending == "error" || ending == "abort")
    return fail("an error in the stream: " + excerpt_of(data));
  has_ended_ = has_ended_ || !ending.empty();

  const Found delta = choice["delta"];
  const std::string_view text = text_of(is_set(delta) ? delta["content"] : choice["text"]);
  if (!text.empty() || !text_of(delta["reasoning_content"]).empty() || !text_of(delta["reasoning"]).empty() ||
      is_set(delta["tool_calls"].at(0)))
    note_chunk(text, elapsed);
  take_count(event["timings"]["cache_n"], cached_tokens_);
  if (const Found usage = event["usage"]; is_set(usage)) {
    take_count(usage["prompt_tokens"], prompt_tokens_);
    take_count(usage["completion_tokens"], output_tokens_);
    take_count(usage["prompt_tokens_details"]["cached_tokens"], cached_tokens_);
  }
  empty_buffer(data_);
}

void ReplyReader::note_chunk(std::string_view text, Seconds elapsed) {
  constexpr size_t kTextAToken = 64;
  if (++chunks_ > 4 * max_tokens_ + 64) return fail("the reply has far more chunks than max_tokens");
  if (chunks_ == 1) first_ = elapsed;
  if (chunks_ > 1) gaps_.push_back(static_cast<float>(elapsed - last_));
  last_ = elapsed;
  if (keeps_text_ && text_.size() + text.size() <= kTextAToken * static_cast<size_t>(max_tokens_ + 64))
    text_ += text;
}

void ReplyReader::fail(const std::string& reason) {
  if (!error_) error_ = reason;
  empty_buffer(data_);
}

void ReplyReader::finish(Seconds elapsed, RequestRow& row) {
  // A server may leave out the empty line after its last event.
  if (!error_ && !line_.empty()) read_line(line_, elapsed);
  if (!error_) read_event(elapsed);
  if (!has_ended_)
    fail(stray_.empty() ? "the stream ended before the reply did"
                        : "the reply is no event stream: " + excerpt_of(stray_));
  row.error = error_;
  row.chunks = chunks_;
  // Zeros are how some servers say that they do not count.
  if (prompt_tokens_ > 0) row.prompt_tokens = prompt_tokens_;
  if (output_tokens_ > 0 || chunks_ == 0) row.output_tokens = output_tokens_;
  row.cached_tokens = cached_tokens_;
  if (chunks_ == 0) return;
  row.ttft = to_microseconds(first_);
  row.e2el = to_microseconds(last_);
  if (chunks_ == 1) return;
  row.max_itl = to_microseconds(std::ranges::max(gaps_));
  if (row.output_tokens > 1)
    row.tpot = to_microseconds(1000 * (last_ - first_) / static_cast<double>(*row.output_tokens - 1)) / 1000;
}

}  // namespace nightbench
