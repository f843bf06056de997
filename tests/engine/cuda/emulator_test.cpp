// The emulator refuses what a GPU would refuse, or would get wrong only now and then.

#include "tests/engine/cuda/emulator/emulator.h"
#include "engine/cuda/kernels/tensor_cores.cuh"
#include "engine/cuda/runtime.h"
#include "tests/support/expect.h"

namespace nightbench::cuda {

class Emulator : public testing::Test {
 protected:
  // The fault that `body` meets, by the time that its work has run and its memory is freed.
  static std::string fault_of(const std::function<void(const Gpu&, float*)>& body) {
    error_of([&] {
      const Gpu gpu;
      Memory memory(Memory::Mode::allocates);
      body(gpu, memory.take<float>({1024}));
      gpu.wait();
    });
    return std::exchange(emulator::state, {}).fault;
  }

  static std::string fault_of(const Grid& grid, void (*kernel)(float*)) {
    return fault_of(
        [&](const Gpu& gpu, float* data) { check(launch(gpu.queue(), grid, kernel, data), "launch"); });
  }

  static float first_of(const Gpu& gpu, const float* data) {
    float value = 0;
    gpu.download(std::as_writable_bytes(std::span(&value, 1)), data);
    return value;
  }
};

TEST_F(Emulator, HoldsALaunchToTheLimitsOfAGpu) {
  const auto idle = [](float*) {};
  EXPECT_EQ(fault_of({blocks(2, 3), 1024, 4096}, idle), "");
  EXPECT_THAT(fault_of({blocks(1), 1056}, idle), HasSubstr("a block"));
  EXPECT_THAT(fault_of({blocks(0)}, idle), HasSubstr("a grid"));
  EXPECT_THAT(fault_of({blocks(1, 65536)}, idle), HasSubstr("a grid"));
  EXPECT_THAT(fault_of({blocks(1), 32, 4097}, idle), HasSubstr("more shared memory"));
}

TEST_F(Emulator, RefusesThreadsThatDoNotAllMeet) {
  EXPECT_THAT(fault_of({blocks(1)},
                       [](float*) {
                         if (thread_index() != 40) __syncthreads();
                       }),
              HasSubstr("not every thread"));
  EXPECT_THAT(fault_of({blocks(1)},
                       [](float*) {
                         if (thread_index() != 40) warp_sum(1);
                       }),
              HasSubstr("not every lane"));
  EXPECT_THAT(fault_of({blocks(1)}, [](float*) { __shfl_xor_sync(0xFFFF, 1, 1); }), HasSubstr("mask"));
}

TEST_F(Emulator, RefusesStrayAndMisalignedAccess) {
  EXPECT_THAT(fault_of({blocks(1)}, [](float* data) { __ldg(data + 1024); }),
              HasSubstr("outside every allocation"));
  EXPECT_THAT(fault_of({blocks(1)}, [](float* data) { __ldg(reinterpret_cast<float4*>(data + 2)); }),
              HasSubstr("misaligned"));
  const auto past_global = [] { return fault_of({blocks(1)}, [](float* data) { data[1024] = 0; }); };
  const auto past_shared = [] {
    return fault_of({blocks(1), 32, 1}, [](float*) { shared_chunks[1].x = 0; });
  };
#ifdef NIGHTBENCH_ADDRESS_SANITIZED
  EXPECT_DEATH(past_global(), "AddressSanitizer");
  EXPECT_DEATH(past_shared(), "AddressSanitizer");
#else
  EXPECT_THAT(past_global(), HasSubstr("past the end"));
  EXPECT_THAT(past_shared(), HasSubstr("past its shared memory"));
#endif
}

TEST_F(Emulator, KeepsTheHostOutAndStartsMemoryAsNaN) {
  EXPECT_DEATH(fault_of([](const Gpu&, float* data) { fmt::print("{}", *data); }), "");
  fault_of([](const Gpu& gpu, float* data) {
    EXPECT_TRUE(std::isnan(first_of(gpu, data)));
    gpu.zero(data, 4);
    check(launch(
              gpu.queue(), {blocks(1), 32, 1},
              +[](float* out) { *out = __uint_as_float(shared_chunks[0].x); }, data),
          "launch");
    EXPECT_TRUE(std::isnan(first_of(gpu, data)));
  });
}

TEST_F(Emulator, HoldsTensorCoresToTheirRules) {
  const auto multiply = [](float*) {
    int sums[4] = {};
    if (thread_index() != 40) ptx::mma_m16n8k16_s8(sums, 0, 0, 0);
  };
  EXPECT_EQ(fault_of({blocks(1), 32}, multiply), "");
  EXPECT_THAT(fault_of({blocks(1), 64}, multiply), HasSubstr("not every lane"));
  emulator::state.major = 7;
  EXPECT_THAT(fault_of({blocks(1), 32}, multiply), HasSubstr("needs sm_80"));
  EXPECT_THAT(fault_of({blocks(1), 32, 31},
                       [](float*) {
                         unsigned words[4];
                         ptx::ldmatrix_x4(words, shared_chunks + lane_index());
                       }),
              HasSubstr("no chunk of shared memory"));
}

TEST_F(Emulator, CompletesACopyOnlyWhenItIsWaitedFor) {
  const auto copy = +[](float* data, bool waits) {
    uint4* own = shared_chunks + lane_index();
    start_copy(own, reinterpret_cast<uint4*>(data) + 1, true);
    if (waits) finish_copies();
    *data = __uint_as_float(own->x);
    finish_copies();
  };
  for (const bool waits : {false, true}) {
    fault_of([&](const Gpu& gpu, float* data) {
      gpu.zero(data, 32);
      check(launch(gpu.queue(), {blocks(1), 32, 32}, copy, data, waits), "launch");
      EXPECT_EQ(std::isnan(first_of(gpu, data)), !waits);
    });
  }
}

TEST_F(Emulator, GivesNoTimeBeforeTheHostHasWaited) {
  EXPECT_THAT(fault_of([](const Gpu& gpu, float*) {
                const Timeline timeline(gpu, 2);
                timeline.mark(0);
                timeline.mark(1);
                timeline.gap_after(0);
              }),
              HasSubstr("not been reached"));
}

TEST_F(Emulator, FreezesACaptureAndRefusesWhatItCannotHold) {
  EXPECT_EQ(fault_of([](const Gpu& gpu, float* data) {
              float amount = 1;
              const auto add = +[](float* sum, float more) { *sum += more; };
              gpu.zero(data, 4);
              const Graph graph(
                  gpu, [&] { check(launch(gpu.queue(), {blocks(1), 32}, add, data, amount), "launch"); });
              EXPECT_EQ(first_of(gpu, data), 0);
              amount = 5;
              graph.launch(gpu);
              graph.launch(gpu);
              EXPECT_EQ(first_of(gpu, data), 64);
            }),
            "");
  for (const auto& illegal : std::vector<std::function<void(const Gpu&, float*)>>{
           [](const Gpu& gpu, float*) { gpu.wait(); }, first_of,
           [](const Gpu&, float*) { Memory(Memory::Mode::allocates).take<int>({1}); },
           [](const Gpu& gpu, float*) { Timeline(gpu, 1).mark(0); }}) {
    EXPECT_THAT(
        fault_of([&](const Gpu& gpu, float* data) { const Graph graph(gpu, [&] { illegal(gpu, data); }); }),
        HasSubstr("during a capture"));
  }
}

TEST_F(Emulator, HoldsAProductToItsLeadingDimensionsAndAlignment) {
  const auto product = [](int offset, int outputs, int depth, int stride) {
    return fault_of([=](const Gpu& gpu, float* data) {
      gpu.multiply(Format::f32, data + offset, data, outputs, depth, {data + 512, 2, outputs, stride}, false);
    });
  };
  EXPECT_EQ(product(0, 8, 4, 8), "");
  for (const std::string& fault :
       {product(0, 8, 4, 4), product(1, 8, 4, 8), product(0, 8, 3, 8), product(0, 8, 256, 8)})
    EXPECT_THAT(fault, HasSubstr("a matrix is"));
}

}  // namespace nightbench::cuda
