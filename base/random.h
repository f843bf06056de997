#pragma once

// Seeded randomness that gives the same numbers on every platform, which <random>'s distributions do not.

#include <bit>
#include <cstdint>
#include <string_view>

namespace nightbench {

// SplitMix64.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  static uint64_t mix(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL;
    return x ^ (x >> 31);
  }
  uint64_t next() { return mix(state_ += 0x9E3779B97F4A7C15ULL); }
  uint64_t below(uint64_t bound) { return next() % bound; }
  // Between 0 and 1, and never either.
  double fraction() { return (static_cast<double>(next() >> 12) + 0.5) * 0x1p-52; }

 private:
  uint64_t state_;
};

// FNV-1a.
inline uint64_t seed_from(std::string_view text) {
  uint64_t seed = 0xCBF29CE484222325ULL;
  for (const char c : text) seed = (seed ^ static_cast<unsigned char>(c)) * 0x100000001B3ULL;
  return seed;
}

// The item at `position` in a seeded shuffle of 0..size-1, in constant memory: a Feistel network over the
// next power of four, repeated until it lands inside the range.
inline uint64_t shuffled(uint64_t position, uint64_t size, uint64_t seed) {
  const int half = (static_cast<int>(std::bit_width(size)) + 1) / 2;
  const uint64_t mask = (uint64_t{1} << half) - 1;
  do {
    Random keys(seed);
    uint64_t left = position >> half;
    uint64_t right = position & mask;
    for (int round = 0; round < 12; ++round) {  // halves of one or two bits need this many to mix evenly
      const uint64_t next = (left + Random::mix(keys.next() ^ right)) & mask;
      left = right;
      right = next;
    }
    position = left << half | right;
  } while (position >= size);
  return position;
}

}  // namespace nightbench
