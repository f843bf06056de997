// The Apple back end on MLX's CPU device, which is all that MLX has on Linux.

#include <mlx/scheduler.h>

#include <future>

#include "engine/apple/mlx_backend.h"
#include "engine/apple/mlx_session.h"
#include "engine/apple/mlx_timing.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

std::unique_ptr<Backend> make_backend() { return make_mlx_backend(Device::cpu); }

using MlxOnCpu = OnBackend;

TEST_F(MlxOnCpu, NeverPassesForMetal) {
  EXPECT_EQ(backend->device(), Device::cpu);
  EXPECT_EQ(describe_engine(*backend).libraries.at("mlx"), mlx::core::version());
  if (!mlx::core::metal::is_available()) {
    EXPECT_THAT(error_of([] { make_mlx_backend(Device::metal); }), HasSubstr("no Metal GPU"));
  }
}

TEST_F(MlxOnCpu, HoldsOnlyABlockOfScoresWhereMetalHasNoFusedKernel) {
  use_model(
      R"({"model_type": "gpt_oss", "vocab_size": 23, "hidden_size": 4, "intermediate_size": 4, "head_dim": 2,
      "num_hidden_layers": 2, "num_attention_heads": 33, "num_key_value_heads": 1, "num_local_experts": 4,
      "sliding_window": 300})");
  expect_agreement({{"prompt_len", 600}, {"new_tokens", 2}});
  const auto peak = [&](const char* kernel) {
    const Workload job = workload({{"prompt_len", 1500}, {"attn_backend", kernel}});
    backend->take_memory_peaks();
    load_within_memory(*backend, job)->start(job.settings)->feed(seeded_tokens(0, 0, 1500, 23));
    return backend->take_memory_peaks().allocated.value();
  };
  EXPECT_LT(peak("flash"), peak("math") / 2);
}

TEST_F(MlxOnCpu, WritesToItsCacheInPlace) {
  for (const bool compile : {false, true}) {
    const Workload job =
        workload({{"max_sequence_len", 20'000}, {"compile", compile}, {"dynamic_length_multiplier", 8}});
    const auto loaded = load_within_memory(*backend, job);
    const auto session = loaded->start(job.settings);
    backend->take_memory_peaks();
    const double held = backend->take_memory_peaks().allocated.value();
    Generation generation(6, 1);
    session->generate(seeded_tokens(0, 0, 13, 211), generation);
    constexpr double kOneLayersKeys = 20'000.0 * 2 * 64 * sizeof(float);
    EXPECT_LT(backend->take_memory_peaks().allocated.value(), held + kOneLayersKeys / 2);
  }
}

TEST_F(MlxOnCpu, MeasuresItsLimits) {
  const DeviceLimits limits = backend->measure_limits(1);
  for (const double limit :
       {limits.bytes_a_second, limits.operations_a_second, limits.half_operations_a_second.value()})
    EXPECT_TRUE(std::isnormal(limit));
}

class MlxTiming : public testing::Test {
 protected:
  // Work that cannot end until `gate` opens.
  static mlx::core::array queue_behind(std::promise<void>& gate) {
    namespace mx = mlx::core;
    const mx::Stream stream = mx::default_stream(mx::Device::cpu);
    mx::scheduler::enqueue(
        stream, [opened = gate.get_future().share()] { opened.wait_for(std::chrono::seconds(20)); });
    mx::array sum = mx::add(mx::array(1), mx::array(2), stream);
    mx::async_eval({sum});
    return sum;
  }
};

TEST_F(MlxTiming, QueuesAStepWhileTheLastRunsAndTimesThatOneWhenItEnds) {
  std::array<std::promise<void>, 2> gates;
  std::array<Seconds, 2> times{};
  const volatile Seconds& first_time = times[0];
  Seconds called = 0, opened = 0, seen = 0;
  const Seconds before = steady_now();
  apple::time_steps(times, [&] {
    if (called == 0) {
      called = steady_now();
      return queue_behind(gates[0]);
    }
    mlx::core::array second = queue_behind(gates[1]);
    EXPECT_EQ(+first_time, 0);
    opened = steady_now();
    gates[0].set_value();
    // The host is still busy with this step.
    EXPECT_TRUE(eventually([&] { return first_time != 0; }));
    seen = steady_now();
    gates[1].set_value();
    return second;
  });
  EXPECT_GE(times[0], opened - called);
  EXPECT_LE(times[0], seen - before);
  EXPECT_GE(times[1], seen - called);
}

TEST_F(MlxTiming, EndsWithTheErrorOfAStep) {
  std::array<Seconds, 3> times{};
  const auto failing = []() -> mlx::core::array { throw input_error("no room"); };
  EXPECT_EQ(error_of([&] { apple::time_steps(times, failing); }), "no room");
}

// The messages are those of MLX's Metal allocator and of a failed command buffer.
TEST(MlxErrors, AFailedAllocationIsOutOfMemory) {
  const auto is_out_of_memory = [](const char* message) {
    try {
      apple::within_memory([&] { throw std::runtime_error(message); });
    } catch (const Error& error) {
      return error.fault() == Fault::out_of_memory;
    } catch (const std::runtime_error&) {
      return false;
    }
    return false;
  };
  EXPECT_TRUE(is_out_of_memory("[malloc] Unable to allocate 9 bytes."));
  EXPECT_TRUE(is_out_of_memory("[metal::malloc] Attempting to allocate 9 bytes"));
  EXPECT_TRUE(is_out_of_memory("[METAL] Command buffer execution failed: Insufficient Memory"));
  EXPECT_FALSE(is_out_of_memory("[metal::Device] Unable to load kernel"));
}

}  // namespace nightbench
