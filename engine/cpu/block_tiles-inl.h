// Exact products with unpacked runs of blocks: a whole row, or one tile of several rows.
#if defined(NIGHTBENCH_BLOCK_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_BLOCK_TILES_INL
#undef NIGHTBENCH_BLOCK_TILES_INL
#else
#define NIGHTBENCH_BLOCK_TILES_INL
#endif

#include <array>
#include <cstring>

#include "engine/cpu/block_runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

constexpr size_t kStrips = 2;  // in a tile

// Two strips of a product. A last strip with no partner is taken twice.
struct StripPair {
  std::array<const std::byte*, kStrips> panels;
  std::array<size_t, kStrips> columns;

  // With a strip for each panel, the two come from the halves of the matrix, which are then two long streams.
  StripPair(const Product& product, size_t pair) {
    const size_t strips = product.panels * kVectorsAPanel;
    for (size_t s = 0; s < kStrips; ++s) {
      const size_t strip = kVectorsAPanel > 1 ? pair * kStrips + s : pair + s * divide_up(strips, kStrips);
      columns[s] = (strip < strips ? strip : pair) * kLanes;
      panels[s] = product.weights.from(columns[s] / kPanelWidth).data;
    }
  }
  size_t lane(size_t strip) const { return kVectorsAPanel == 1 ? 0 : columns[strip] % kPanelWidth; }
};

inline size_t strip_pairs(const Product& product) {
  return divide_up(product.panels * kVectorsAPanel, kStrips);
}

HWY_INLINE Quads group_of(const InputBlock& in, size_t group) {
  int32_t quad = 0;
  std::memcpy(&quad, &in.values[4 * group], sizeof quad);
  return hn::Set(Counts(), quad);
}

template <class Coded>
HWY_INLINE Vector add_part(Vector total, typename Coded::Bytes::Sums sums, Vector scale, Vector offset,
                           const InputBlock& in, size_t part) {
  if constexpr (Coded::kHasOffsets) total = hn::NegMulAdd(offset, splat(Coded::scaled_sum(in, part)), total);
  return hn::MulAdd(hn::ConvertTo(Floats(), Coded::Bytes::end(sums, Coded::correction(in, part))),
                    hn::Mul(scale, splat(in.scale)), total);
}

// Adds to what is there unless this is the first slice of a product that does not accumulate.
HWY_INLINE void write_row(const Vector (&totals)[kStrips], const Product& product, const StripPair& pair,
                          size_t row, bool is_first) {
  float* out = product.out.row(row);
  Vector sums[kStrips];
  HWY_UNROLL(2) for (size_t s = 0; s < kStrips; ++s) {
    sums[s] = totals[s];
    if (is_first && product.bias != nullptr) sums[s] = hn::Add(sums[s], load(product.bias + pair.columns[s]));
    if (!is_first || product.accumulate) sums[s] = hn::Add(sums[s], load(out + pair.columns[s]));
  }
  HWY_UNROLL(2) for (size_t s = 0; s < kStrips; ++s) store(sums[s], out + pair.columns[s]);
}

// Prefetches into the second-level cache, once `sums` is known. g++ would move all of a block's plain
// prefetches to its start, where they wait for each other.
HWY_INLINE void prefetch_after([[maybe_unused]] Quads& sums, const std::byte* line) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
  asm volatile("prefetcht1 %1" : "+v"(sums.raw) : "m"(line[kPrefetchBytes]));
#else
  prefetch_past(line);
#endif
}

// Neighbouring runs of both strips go side by side: they share words, and no sum waits for the last.
template <WeightType Type, class Dots>
HWY_NOINLINE void multiply_row(const Product& product) {
  using Coded = CodingOf<Type, Dots>;
  using Bytes = typename Coded::Bytes;
  using Unpacker = StripRun<Type>;
  constexpr size_t kRuns = Unpacker::kRunsABlock;
  constexpr size_t kTogether = kRuns > 1 && kSums > 12 ? 2 : 1;
  constexpr size_t kChains = kTogether * kStrips;
  constexpr size_t kGroups = 8 / Coded::kScales;
  constexpr size_t kLines = Unpacker::kLayout.words() + 1;
  constexpr size_t kSteps = 8 * kRuns / kTogether;  // of a block, over which its prefetches are spread
  const size_t blocks = product.depth / Unpacker::kLayout.weights;
  for (size_t index = 0; index < strip_pairs(product); ++index) {
    const StripPair pair(product, index);
    const InputBlock* in = product.quantized;
    Vector totals[kStrips] = {splat(0), splat(0)};
    for (size_t block = 0; block < blocks; ++block, in += kRuns) {
      const Unpacker strips[kStrips] = {{pair.panels[0], pair.lane(0), block},
                                        {pair.panels[1], pair.lane(1), block}};
      HWY_UNROLL(16) for (size_t stage = 0; stage < kSteps / kGroups; ++stage) {
        const size_t first = stage / Coded::kScales * kTogether;
        const size_t part = stage % Coded::kScales;
        typename Bytes::Sums sums[kChains];
        HWY_UNROLL(4)
        for (size_t i = 0; i < kChains; ++i)
          sums[i] = Bytes::begin(Coded::correction(in[first + i / kStrips], part));
        HWY_UNROLL(8) for (size_t step = stage * kGroups; step < (stage + 1) * kGroups; ++step) {
          HWY_UNROLL(2)
          for (size_t line = step * kLines / kSteps; line < (step + 1) * kLines / kSteps; ++line) {
            prefetch_after(Bytes::latest(sums[0], step % kGroups), strips[0].line(line));
            if (kVectorsAPanel == 1)
              prefetch_after(Bytes::latest(sums[1], step % kGroups), strips[1].line(line));
          }
          HWY_UNROLL(4) for (size_t i = 0; i < kChains; ++i) {
            const size_t run = first + i / kStrips;
            sums[i] = Bytes::add(
                sums[i], Bytes::prepare(strips[i % kStrips].at(run).codes(static_cast<int>(step % 8))),
                group_of(in[run], step % 8), step % kGroups);
          }
        }
        HWY_UNROLL(4) for (size_t i = 0; i < kChains; ++i) {
          const Unpacker own = strips[i % kStrips].at(first + i / kStrips);
          const auto half = static_cast<int>(part);
          totals[i % kStrips] = add_part<Coded>(totals[i % kStrips], sums[i], own.scale(half),
                                                Coded::kHasOffsets ? own.offset(half) : splat(0),
                                                in[first + i / kStrips], part);
        }
      }
    }
    write_row(totals, product, pair, 0, true);
  }
}

template <class Coded>
struct UnpackedRun {
  UnpackedRun() {}  // g++ would compile an implicit one for another target than its members'

  typename Coded::Bytes::Weights codes[8][kStrips];
  Vector scales[Coded::kScales][kStrips];
  Vector offsets[Coded::kScales][kStrips];
};

// The runs of a pair of strips from `first` on, which is the start of a block.
template <class Coded>
struct Slice {
  static constexpr size_t kRows = kSums / kStrips / 2;  // of a tile
  static constexpr size_t kFewestRows = 2;

  UnpackedRun<Coded> runs[kSliceRuns];
  size_t first = 0;
  size_t count = 0;
};

template <WeightType Type, class Coded>
HWY_NOINLINE void unpack(const StripPair& pair, Slice<Coded>& slice) {
  constexpr size_t kRuns = StripRun<Type>::kRunsABlock;
  for (size_t s = 0; s < kStrips; ++s) {
    const std::byte* panel = pair.panels[s];
    const size_t lane = pair.lane(s);
    for (size_t done = 0, first = slice.first, count = slice.count; done < count; done += kRuns) {
      HWY_UNROLL(8) for (size_t run = 0; run < kRuns; ++run) {
        const StripRun<Type> unpacker(panel, lane, (first + done) / kRuns, run);
        UnpackedRun<Coded>& out = slice.runs[done + run];
        HWY_UNROLL(8)
        for (int group = 0; group < 8; ++group)
          out.codes[group][s] = Coded::Bytes::prepare(unpacker.codes(group));
        HWY_UNROLL(2) for (int part = 0; part < static_cast<int>(Coded::kScales); ++part) {
          out.scales[part][s] = unpacker.scale(part);
          if constexpr (Coded::kHasOffsets) out.offsets[part][s] = unpacker.offset(part);
        }
      }
    }
  }
}

// The weights of the next slice, which the tiles fetch bit by bit while they work on this one.
struct Upcoming {
  std::array<const std::byte*, kStrips> next;
  size_t step;  // in bytes, for each run of each tile

  HWY_INLINE void fetch() {
    HWY_UNROLL(2) for (const std::byte*& line : next) {
      __builtin_prefetch(line, 0, 2);
      for (size_t at = kLineBytes; at < step; at += kLineBytes) __builtin_prefetch(line + at, 0, 2);
      line += step;
    }
  }
};

template <size_t RowCount>
HWY_INLINE void begin_tile(Vector (&totals)[RowCount][kStrips], const Product& product, const StripPair& pair,
                           size_t row) {
  HWY_UNROLL(12) for (size_t i = 0; i < RowCount * kStrips; ++i) {
    totals[i / kStrips][i % kStrips] = splat(0);
    __builtin_prefetch(product.out.row(row + i / kStrips) + pair.columns[i % kStrips], 1);
  }
}

template <size_t RowCount, class Coded>
HWY_NOINLINE void multiply_tile(const Product& product, const StripPair& pair, const Slice<Coded>& slice,
                                size_t row, Upcoming& upcoming) {
  using Bytes = typename Coded::Bytes;
  constexpr size_t kGroups = 8 / Coded::kScales;
  const size_t stride = input_stride(product.depth);
  const InputBlock* in = product.quantized + row * stride + slice.first;
  Upcoming ahead = upcoming;
  Vector totals[RowCount][kStrips];
  begin_tile(totals, product, pair, row);
  for (const UnpackedRun<Coded>*run = slice.runs, *end = run + slice.count; run != end; ++run, ++in) {
    ahead.fetch();
    HWY_UNROLL(2) for (size_t part = 0; part < Coded::kScales; ++part) {
      typename Bytes::Sums sums[RowCount][kStrips];
      HWY_UNROLL(12)
      for (size_t i = 0; i < RowCount * kStrips; ++i)
        sums[i / kStrips][i % kStrips] = Bytes::begin(Coded::correction(in[i / kStrips * stride], part));
      HWY_UNROLL(8) for (size_t group = part * kGroups; group < (part + 1) * kGroups; ++group) {
        const typename Bytes::Weights codes[kStrips] = {run->codes[group][0], run->codes[group][1]};
        HWY_UNROLL(6) for (size_t r = 0; r < RowCount; ++r) {
          const Quads inputs = group_of(in[r * stride], group);
          HWY_UNROLL(2)
          for (size_t s = 0; s < kStrips; ++s)
            sums[r][s] = Bytes::add(sums[r][s], codes[s], inputs, group % kGroups);
        }
      }
      HWY_UNROLL(12) for (size_t i = 0; i < RowCount * kStrips; ++i) {
        const size_t r = i / kStrips;
        const size_t s = i % kStrips;
        totals[r][s] =
            add_part<Coded>(totals[r][s], sums[r][s], run->scales[part][s],
                            Coded::kHasOffsets ? run->offsets[part][s] : splat(0), in[r * stride], part);
      }
    }
  }
  upcoming = ahead;
  HWY_UNROLL(6)
  for (size_t r = 0; r < RowCount; ++r) write_row(totals[r], product, pair, row + r, slice.first == 0);
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
