#include "agent/job/fetcher.h"

#include <algorithm>

#include "base/units.h"

namespace nightbench {

void Fetcher::fetch(const Job& job, Payload payload, StreamWriter& writer, const Wakeup& cancel,
                    const Notice& progress) {
  constexpr Seconds kFirstPatience = 15;
  constexpr Seconds kMostPatience = 120;  // on a slow link, a chunk may really take this long
  const CheckpointFiles& files = job.payload(payload)->checkpoint.value().files;
  const std::string key = stream_key(files);
  const int64_t size = stream_size(files);
  auto link = std::make_unique<Connection>(coordinator_);
  int64_t asked = 0;
  Seconds patience = kFirstPatience;
  for (Seconds heard_at = steady_now(); !writer.is_complete();) {
    if (cancel.raised()) throw environment_error("stopped while fetching the checkpoint");
    if (writer.reread() || writer.is_complete()) {
      heard_at = steady_now();
      continue;
    }
    progress(
        fmt::format("fetching {} of {}, {}%", payload == Payload::model ? "a checkpoint" : name_of(payload),
                    format_quantity(static_cast<double>(size), "B"), writer.offset() / (size / 100 + 1)));
    asked = std::max(asked, writer.offset());
    while (asked < std::min(size, writer.offset() + kWindowBytes) &&
           link->send(message::Fetch{job.identity.id, asked, payload}))
      asked = chunk_end(files, asked);

    const Connection::Activity activity = link->wait(0.5, {cancel.fd()});
    if (activity.refused) throw refused_key(coordinator_);
    if (activity.cut) asked = 0;
    for (const std::string& frame : activity.frames) {
      const Message answer = decode_message(frame);
      // A coordinator whose disk is full will be back.
      if (const auto* refusal = std::get_if<message::Refusal>(&answer);
          refusal != nullptr && refusal->fault != Fault::disk_full)
        throw environment_error("the checkpoint cannot be fetched: {}", refusal->reason);
      const auto* chunk = std::get_if<message::Chunk>(&answer);
      if (chunk == nullptr || chunk->offset != writer.offset() || writer.is_complete()) continue;
      write_chunk(*chunk, key, writer);
      if (writer.offset() <= chunk->offset) asked = 0;  // it has gone back
      heard_at = steady_now();
    }
    if (steady_now() > heard_at + patience) {
      link = std::make_unique<Connection>(coordinator_);
      asked = 0;
      heard_at = steady_now();
      patience = std::min(2 * patience, kMostPatience);
    }
  }
}

void Fetcher::write_chunk(const message::Chunk& chunk, const std::string& key, StreamWriter& writer) {
  if (const std::scoped_lock lock(mutex_); wrong_.contains(key + chunk.version))
    throw Error(Fault::input, wrong_.at(key + chunk.version));
  try {
    writer.append(chunk.bytes);
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    if (error.fault() == Fault::input) wrong_[key + chunk.version] = error.what();
    throw;
  }
}

}  // namespace nightbench
