#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/serving/request_row.h"

namespace nightbench {

// Reads one streamed reply of the completions or chat API, as server-sent events, and times its chunks. Its
// memory is bounded, whatever it is given. It never throws: a fault becomes the request's error.
class ReplyReader {
 public:
  static constexpr size_t kLongestEvent = size_t{256} << 10;

  // The reply's text is kept only if `keeps_text`.
  ReplyReader(int64_t max_tokens, bool keeps_text) : max_tokens_(max_tokens), keeps_text_(keeps_text) {}

  // Takes the next bytes of the body, which arrived `elapsed` after the request was due. Returns false once
  // the reply is at fault, so that the rest need not be read.
  bool read(std::string_view bytes, Seconds elapsed);
  // Call it when the body has ended. Fills in the row's times, counts and error.
  void finish(Seconds elapsed, RequestRow& row);

  int64_t chunks() const { return chunks_; }
  size_t buffered_bytes() const { return line_.size() + data_.size(); }
  const std::vector<float>& gaps() const { return gaps_; }
  const std::string& text() const { return text_; }

 private:
  void read_line(std::string_view line, Seconds elapsed);
  void read_event(Seconds elapsed);
  void note_chunk(std::string_view text, Seconds elapsed);
  void fail(const std::string& reason);

  int64_t max_tokens_;
  bool keeps_text_;
  size_t bytes_ = 0;
  std::string line_;         // the part of a line that has come so far
  bool follows_cr_ = false;  // so a line feed that comes next ends no further line
  std::string data_;         // of the event so far
  bool is_error_event_ = false;
  std::string stray_;  // the start of what was no part of an event, for an error message
  bool has_ended_ = false;
  int64_t chunks_ = 0;
  Seconds first_ = 0, last_ = 0;
  std::vector<float> gaps_;
  std::string text_;
  std::optional<int64_t> prompt_tokens_, output_tokens_, cached_tokens_;
  std::optional<std::string> error_;
};

// The start of what a server said, for an error message. It is cut between words, since half of a key that
// the server has repeated would no longer be recognised and masked.
std::string excerpt_of(std::string_view text, size_t limit = 300);
// Finer times would only make the record longer.
Seconds to_microseconds(Seconds time);

}  // namespace nightbench
