#include "engine/cpu/kv_cache.h"

#include <algorithm>
#include <array>

namespace nightbench {

KvCache::Layout::Layout(const AttentionConfig& kind, const Settings& settings, size_t positions)
    : type(float_type_of(settings.precision)),
      key_stride(kind.head_size * kPanelWidth * size_of(type)),
      key_bytes(round_up(divide_up(positions, kPanelWidth) * key_stride, 64)),
      // The two spare positions keep a capacity that is a power of two from aliasing in the CPU's cache.
      value_stride((round_up(positions, kPanelWidth) + 2) * kPanelWidth * size_of(type)),
      head_bytes(key_bytes + divide_up(kind.head_size, kPanelWidth) * value_stride) {}

double KvCache::bytes_needed(const AttentionConfig& kind, const Settings& settings, size_t count,
                             size_t positions) {
  return static_cast<double>(Layout(kind, settings, positions).head_bytes) *
         static_cast<double>(count * kind.kv_heads) * static_cast<double>(settings.batch);
}

KvCache::KvCache(const AttentionConfig& kind, const Settings& settings, size_t count, size_t positions)
    : layout_(kind, settings, positions),
      batch_(settings.batch),
      heads_(kind.kv_heads),
      head_size_(kind.head_size),
      memory_(static_cast<size_t>(bytes_needed(kind, settings, count, positions))) {}

void KvCache::write(const Kernels& kernels, const CacheHead& head, size_t position, const float* key,
                    const float* value) {
  std::byte* start = start_of(head);
  with_float_type(layout_.type, [&]<class T>(T) {
    T* lane =
        reinterpret_cast<T*>(start + position / kPanelWidth * layout_.key_stride) + position % kPanelWidth;
    for (size_t d = 0; d < head_size_; d += kPanelWidth) {
      const size_t count = std::min(kPanelWidth, head_size_ - d);
      std::array<T, kPanelWidth> rounded{};
      kernels.convert(key + d, count, layout_.type, reinterpret_cast<std::byte*>(rounded.data()));
      for (size_t i = 0; i < count; ++i) lane[(d + i) * kPanelWidth] = rounded[i];
      kernels.convert(
          value + d, count, layout_.type,
          start + layout_.key_bytes + d / kPanelWidth * layout_.value_stride + position * sizeof rounded);
    }
  });
}

}  // namespace nightbench
