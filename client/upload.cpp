#include "client/upload.h"

#include <algorithm>

#include "checkpoints/stream.h"

namespace nightbench {

void upload_checkpoint(const Target& coordinator, const PinnedModel& model,
                       const std::function<void(int64_t done, int64_t total)>& progress) {
  constexpr Seconds kStall = 30;
  constexpr int kMostStalls = 10;
  const CheckpointFiles& files = model.checkpoint.value().files;
  const int64_t size = stream_size(files);
  auto link = std::make_unique<Connection>(coordinator);
  std::optional<int64_t> stored;  // none while it has to be asked
  int64_t sent = 0;
  int unanswered = 0;
  int stalls = 0;
  for (Seconds heard_at = steady_now(); stored != size;) {
    if (!stored && unanswered == 0 && link->send(message::Store{files})) ++unanswered;
    // With nothing on the way, whatever it has not stored has to go again.
    if (stored && unanswered == 0) sent = *stored;
    while (stored && sent < std::min(size, *stored + kWindowBytes) &&
           unanswered < kWindowBytes / kChunkBytes &&
           link->send(message::Store{files, sent, read_chunk(model.path, files, sent).bytes})) {
      sent = chunk_end(files, sent);
      ++unanswered;
    }
    const Connection::Activity activity = link->wait(0.5);
    if (activity.refused) throw refused_key(coordinator);
    for (const std::string& frame : activity.frames) {
      const Message answer = read_answer(frame);
      const auto* where = std::get_if<message::Stored>(&answer);
      if (where == nullptr) throw environment_error("the coordinator gave an answer of the wrong kind");
      stored = where->rereading ? std::nullopt : std::optional(where->offset);
      sent = std::max(sent, stored.value_or(0));
      unanswered = std::max(unanswered - 1, 0);
      heard_at = steady_now();
      stalls = 0;
    }
    if (stored) progress(*stored, size);
    const bool stalled = steady_now() > heard_at + kStall;
    if (stalled && ++stalls == kMostStalls)
      throw environment_error("the coordinator stopped answering; the same command goes on from here");
    if (stalled) {
      link = std::make_unique<Connection>(coordinator);
      heard_at = steady_now();
    }
    if (stalled || activity.cut) {
      stored.reset();
      unanswered = 0;
    }
  }
}

}  // namespace nightbench
