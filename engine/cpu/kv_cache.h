#pragma once

#include "engine/cpu/kernels.h"
#include "engine/cpu/memory.h"
#include "engine/model/settings.h"

namespace nightbench {

struct CacheHead {
  size_t cache;
  size_t sequence;
  size_t head;
};

// `count` caches of one kind, of `positions` each. Keys and values lie head by head, as the panels (see
// kernels.h) that attention multiplies by:
//   keys   [positions / 16][head_size][16]    queries * keys gives one score per position
//   values [head_size / 16][positions][16]    scores * values gives the head's output
class KvCache {
 public:
  KvCache(const AttentionConfig& kind, const Settings& settings, size_t count, size_t positions);
  static double bytes_needed(const AttentionConfig& kind, const Settings& settings, size_t count,
                             size_t positions);

  Panels keys(const CacheHead& head) const {
    return {weight_type_of(layout_.type), start_of(head), layout_.key_stride};
  }
  Panels values(const CacheHead& head) const {
    return {weight_type_of(layout_.type), start_of(head) + layout_.key_bytes, layout_.value_stride};
  }
  void write(const Kernels& kernels, const CacheHead& head, size_t position, const float* key,
             const float* value);

 private:
  struct Layout {
    Layout(const AttentionConfig& kind, const Settings& settings, size_t positions);
    FloatType type;
    size_t key_stride, key_bytes, value_stride, head_bytes;
  };

  std::byte* start_of(const CacheHead& head) const {
    return memory_.bytes() +
           ((head.cache * batch_ + head.sequence) * heads_ + head.head) * layout_.head_bytes;
  }

  Layout layout_;
  size_t batch_;
  size_t heads_;
  size_t head_size_;
  Block memory_;
};

}  // namespace nightbench
