#include "engine/cpu/units/extensions.h"

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/cpu/units/amx.h"
#include "engine/cpu/units/pair_dots.h"
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>

#include "engine/cpu/units/arm_encoding.h"
#include "engine/cpu/units/mmla.h"
#endif

namespace nightbench {
namespace {

#if defined(__x86_64__) && defined(__linux__)

constexpr const char* kDotsName = "avx_vnni";

// In assembly, since g++'s intrinsics take no template's argument as a tile, and hide what memory they read.
struct RealAmx {
  static void configure(const TileShapes& shapes) { asm volatile("ldtilecfg %0" : : "m"(shapes)); }
  static void release() { asm volatile("tilerelease"); }
  template <int Tile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(Tile));
  }
  template <int Tile>
  static void load(const void* rows, size_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" : : "r"(rows), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Tile>
  static void store(void* rows, size_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" : : "r"(rows), "r"(stride), "i"(Tile) : "memory");
  }
  template <int Sums, int Inputs, int Weights>
  static void dot_bf16() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
  }
  template <int Sums, int Inputs, int Weights>
  static void dot_bytes() {
    asm volatile("tdpbsud %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
  }
};

struct RealPairDots {
  [[gnu::target("avx512f")]] static void add(PanelSums& sums, const int32_t* weights, int32_t pair) {
    using Words = int32_t __attribute__((vector_size(kLineBytes)));
    Words line;
    std::memcpy(&line, weights, sizeof line);
    const Words pairs = Words{} + pair;
    PanelSums held = sums;  // g++ would keep an operand that is a reference in memory
    asm("vdpbf16ps %2, %1, %0" : "+v"(held) : "v"(line), "v"(pairs));
    sums = held;
  }
};

[[gnu::flatten, gnu::target("avx512f")]] void amx_bf16(const UnitProduct& product) {
  AmxProduct<RealAmx>(product).multiply_bf16();
}
[[gnu::flatten, gnu::target("avx512f")]] void amx_int8(const UnitProduct& product) {
  AmxProduct<RealAmx>(product).multiply_bytes();
}
[[gnu::flatten, gnu::target("avx512f")]] void avx512_bf16(const UnitProduct& product) {
  multiply_by_pair_dots<RealPairDots>(product);
}

// Linux saves the tile registers only for a process that has asked.
bool may_use_tiles() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

// Whether the system saves the vector registers is Highway's to check, as it chooses its target.
Extensions find_extensions() {
  const auto has = [](unsigned subleaf, size_t word, unsigned bit) {
    std::array<unsigned, 4> words{};  // EAX to EDX
    __get_cpuid_count(7, 0, words.data(), &words[1], &words[2], &words[3]);
    if (subleaf > words[0]) return false;
    __get_cpuid_count(7, subleaf, words.data(), &words[1], &words[2], &words[3]);
    return (words[word] >> bit & 1) != 0;
  };
  Extensions found{.has_dots = has(1, 0, 4)};
  // On Intel's CPUs it does no more multiplications a cycle than fp32 does.
  if (has(1, 0, 5) && __builtin_cpu_is("amd")) found.bf16 = {"avx512_bf16", avx512_bf16};
  if (has(0, 3, 22) && has(0, 3, 24) && has(0, 3, 25) && may_use_tiles()) {
    found.bf16 = {"amx_bf16", amx_bf16};
    found.bytes = {"amx_int8", amx_int8};
  }
  return found;
}

#elif defined(__aarch64__) && defined(__linux__)

constexpr const char* kDotsName = "dotprod";

struct RealMmla {
  static void add(FourWords& sums, FourWords inputs, FourWords weights) {
    FourWords held = sums;  // g++ would keep an operand that is a reference in memory
    asm(NIGHTBENCH_SMMLA : "+w"(held) : "w"(inputs), "w"(weights));
    sums = held;
  }
  static void add(FourFloats& sums, FourWords inputs, FourWords weights) {
    FourFloats held = sums;
    asm(NIGHTBENCH_BFMMLA : "+w"(held) : "w"(inputs), "w"(weights));
    sums = held;
  }
};

[[gnu::flatten]] void mmla_bf16(const UnitProduct& product) {
  MmlaProduct<RealMmla>(product).multiply_bf16();
}
[[gnu::flatten]] void mmla_bytes(const UnitProduct& product) {
  MmlaProduct<RealMmla>(product).multiply_bytes();
}

Extensions find_extensions() {
  Extensions found{.has_dots = (::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0, .bytes_take_single_runs = true};
  // By number, since older C libraries lack these names.
  if ((::getauxval(AT_HWCAP2) >> 13 & 1) != 0) found.bytes = {"i8mm", mmla_bytes};
  if ((::getauxval(AT_HWCAP2) >> 14 & 1) != 0) found.bf16 = {"bf16", mmla_bf16};
  return found;
}

#else

constexpr const char* kDotsName = "";
Extensions find_extensions() { return {}; }

#endif

}  // namespace

std::string Extensions::suffix() const {
  std::string text;
  for (const char* name : {has_dots ? kDotsName : nullptr, bf16.name, bytes.name}) {
    if (name != nullptr) text.append("+").append(name);
  }
  return text;
}

const Extensions& cpu_extensions() {
  static const Extensions found = find_extensions();
  return found;
}

}  // namespace nightbench
