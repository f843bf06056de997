#include "coordinator/payload_store.h"

namespace nightbench {

message::Stored PayloadStore::store(const message::Store& piece, Seconds now) {
  const std::string key = stream_key(piece.files);
  Upload& upload = uploads_.try_emplace(key, cache_, piece.files).first->second;
  upload.touched_at = now;
  try {
    if (upload.writer.reread()) return {0, true};
    if (!piece.bytes.empty() && piece.offset == upload.writer.offset()) upload.writer.append(piece.bytes);
    return {upload.writer.offset(), false};
  } catch (const std::exception&) {
    uploads_.erase(key);  // a write may have gone halfway; the next writer starts from what the disk holds
    throw;
  }
}

message::Chunk PayloadStore::fetch(const Submission& sweep, const PinnedModel& model, int64_t offset) const {
  const CheckpointFiles& files = model.checkpoint.value().files;
  // A remote submitter's path must never choose what is read here.
  const Path path = sweep.uploaded ? kept_.at(sweep.id).at(stream_key(files)).files() : Path(model.path);
  StreamChunk chunk = read_chunk(path, files, offset);
  return {offset, std::move(chunk.version), std::move(chunk.bytes)};
}

bool PayloadStore::keep_for(const Submission& sweep) {
  bool complete = true;
  for (const auto& [name, model] : sweep.payloads()) {
    if (!sweep.uploaded) {
      in_place_[sweep.id][name] = CheckpointCache::hold_entry_of(model->path);
      continue;
    }
    const std::string key = stream_key(model->checkpoint->files);
    const auto& entry = kept_[sweep.id].insert_or_assign(key, cache_.hold(key)).first->second;
    if (has_all_files(entry, model->checkpoint->files)) {
      uploads_.erase(key);
    } else {
      complete = false;
    }
  }
  return complete;
}

void PayloadStore::let_go(const SweepId& sweep) {
  kept_.erase(sweep);
  in_place_.erase(sweep);
}

void PayloadStore::forget_idle_uploads(Seconds now) {
  constexpr Seconds kIdle = 3600;  // its submitter may have further checkpoints to send before the sweep
  std::erase_if(uploads_, [&](const auto& entry) { return now > entry.second.touched_at + kIdle; });
}

}  // namespace nightbench
