// What only the emulator can show of the CUDA back end.

#include "base/folders.h"
#include "engine/cuda/cuda_backend.h"
#include "engine/measure/trial.h"
#include "engine/model/cost.h"
#include "tests/engine/conformance/on_backend.h"
#include "tests/engine/cuda/emulator/emulator.h"

namespace nightbench {

std::unique_ptr<Backend> make_backend() {
  return make_cuda_backend(program_folder() / "fakes/libnvidia-ml.so.1");
}

class EmulatedCuda : public OnBackend {
 protected:
  EmulatedCuda() : OnBackend(Architecture::llama) {}
  void TearDown() override { emulator::state = {}; }

  // What the second of two generations does.
  emulator::State work_of(const Params& params) const {
    const Workload job = workload(params);
    const auto loaded = load_within_memory(*backend, job);
    const auto session = loaded->start(job.settings);
    Generation generation(job.new_tokens, job.settings.batch);
    for (int run = 0; run < 2; ++run) {
      emulator::state = {};
      session->generate(seeded_tokens(0, 0, job.settings.batch * job.settings.prompt_len, 211), generation);
    }
    return emulator::state;
  }

  bool conforms(const Params& params) const {
    bool holds = false;
    error_of([&] { holds = agreement(params).holds(); });
    emulator::state.fault.clear();
    return holds;
  }

  static Fault fault_of(const std::function<void()>& body) {
    try {
      body();
    } catch (const Error& error) {
      return error.fault();
    }
    return Fault::input;
  }
};

TEST_F(EmulatedCuda, FailsItsCheckWithoutAnyOneBarrier) {
#ifdef NIGHTBENCH_ADDRESS_SANITIZED
  GTEST_SKIP() << "one of these faults overruns an allocation, which would end the process";
#endif
  std::set<std::string> tried;
  const auto try_without_each = [&](const std::string& config, const Params& params) {
    use_model(config);
    emulator::state = {};
    ASSERT_TRUE(conforms(params));
    for (const std::string& barrier : std::set(emulator::state.barriers)) {
      if (!tried.insert(barrier).second) continue;
      emulator::state.removed_barrier = barrier;
      const auto conforms_in_order = [&](bool backwards) {
        emulator::state.backwards = backwards;
        return conforms(params);
      };
      EXPECT_FALSE(conforms_in_order(false) && conforms_in_order(true)) << barrier;
    }
  };
  try_without_each(
      R"({"model_type": "gpt2", "vocab_size": 1500, "n_embd": 264, "n_layer": 1, "n_head": 11, "n_inner": 8,
      "n_positions": 64, "refinement": {"expert_size": 3, "shared_size": 3, "num_experts": 2}})",
      {{"prompt_len", 34},
       {"new_tokens", 2},
       {"batch", 2},
       {"policy", "controller"},
       {"budget", 3},
       {"seed", 1}});
  try_without_each(check_config(Architecture::qwen3_5_text), {{"prompt_len", 18}, {"new_tokens", 1}});
  // Tensor cores: two tiles of keys, and an expert with more rows than one pass serves.
  try_without_each(
      R"({"model_type": "qwen3_moe", "vocab_size": 23, "hidden_size": 160, "num_hidden_layers": 2,
      "num_attention_heads": 1, "num_key_value_heads": 1, "head_dim": 8, "moe_intermediate_size": 16,
      "num_experts": 3, "num_experts_per_tok": 1})",
      {{"prompt_len", 96}, {"new_tokens", 1}, {"precision", "int8"}});
  EXPECT_EQ(tried.size(), 17);
}

TEST_F(EmulatedCuda, FailsItsCheckWithASwappedTranspose) {
  // Where no matrix has more rows than columns, cuBLAS cannot tell.
  use_model(R"({"model_type": "llama", "vocab_size": 32, "hidden_size": 32, "intermediate_size": 32,
      "num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 8})");
  ASSERT_TRUE(conforms({}));
  emulator::state.swaps_transposes = true;
  EXPECT_FALSE(conforms({}));
}

TEST_F(EmulatedCuda, DecodesInSixLaunchesALayerAndNeverWaitsForAToken) {
  const emulator::State one = work_of({{"new_tokens", 1}});
  const emulator::State five = work_of({{"new_tokens", 5}});
  EXPECT_EQ(five.kernels - one.kernels, 4 * (2 * 6 + 4));
  EXPECT_EQ(five.products, one.products);
  EXPECT_EQ(five.waits, one.waits);
  EXPECT_EQ(work_of({{"new_tokens", 5}, {"policy", "controller"}, {"budget", 4}}).waits, one.waits + 1);
}

TEST_F(EmulatedCuda, LeavesToCublasWhatItWouldReadTwice) {
  use_model(R"({"model_type": "llama", "vocab_size": 211, "hidden_size": 2, "intermediate_size": 4301,
      "num_hidden_layers": 1, "num_attention_heads": 1})");
  EXPECT_EQ(work_of({{"batch", 3}, {"prompt_len", 1}, {"new_tokens", 1}}).products, 0);
  EXPECT_EQ(work_of({{"batch", 4}, {"prompt_len", 1}, {"new_tokens", 1}}).products, 1);
}

TEST_F(EmulatedCuda, ReplaysOneGraphAToken) {
  const emulator::State work = work_of({{"compile", true}, {"policy", "controller"}, {"budget", 2}});
  EXPECT_EQ(work.graph_launches, 6);
  EXPECT_EQ(work.kernels + work.products, 0);
}

// The emulator refuses a wait, a copy or an allocation during a capture, so all of a step is in its graph.
TEST_F(EmulatedCuda, RoutesExpertsWithinThatGraph) {
  for (const Architecture architecture : {Architecture::gpt_oss, Architecture::qwen3_5_moe_text}) {
    use_model(check_config(architecture));
    for (const int batch : {1, 5}) {
      const auto work = [&](int new_tokens) {
        return work_of({{"compile", true},
                        {"precision", "int4"},
                        {"batch", batch},
                        {"prompt_len", 1},
                        {"new_tokens", new_tokens}});
      };
      const emulator::State three = work(3);
      EXPECT_EQ(three.graph_launches, 3);
      EXPECT_EQ(three.kernels + three.products, 0);
      EXPECT_EQ(three.waits, work(1).waits);
    }
  }
}

TEST_F(EmulatedCuda, AttendsOverAPromptOnTensorCoresExceptInFp32) {
  const auto instructions = [&](const std::string& precision, const std::string& kernel) {
    return work_of({{"precision", precision}, {"attn_backend", kernel}, {"new_tokens", 1}}).float_mmas;
  };
  for (const std::string& precision : precisions())
    EXPECT_EQ(instructions(precision, "flash") > 0, precision != "fp32") << precision;
  for (const char* kernel : {"math", "mem_efficient"})
    EXPECT_EQ(instructions("fp16", kernel), instructions("fp16", "flash"));
}

// cuBLAS is the only reader of an expanded matrix.
TEST_F(EmulatedCuda, ExpandsAQuantizedMatrixOnlyPast64Rows) {
  const auto work = [&](int batch) {
    return work_of({{"precision", "int4"}, {"batch", batch}, {"prompt_len", 1}, {"new_tokens", 1}});
  };
  for (const int batch : {4, 5, 16, 64, 65}) {
    const emulator::State done = work(batch);
    EXPECT_EQ(done.integer_mmas > 0, batch > 4 && batch <= 64) << batch;
    EXPECT_EQ(done.products > 0, batch > 64) << batch;
  }
}

TEST_F(EmulatedCuda, EverySettingChangesWhatIsRead) {
  const auto read = [&](Params params) {
    params.insert({{"prompt_len", 1}, {"new_tokens", 2}, {"max_sequence_len", 200}, {"budget", 6}});
    return work_of(params).loaded_bytes;
  };
  for (const std::string& kernel : all_names<AttentionKernel>()) {
    const size_t bucketed = read({{"attn_backend", kernel}, {"dynamic_length_multiplier", 64}});
    EXPECT_LT(read({{"attn_backend", kernel}}), bucketed);
    EXPECT_LT(bucketed, read({{"attn_backend", kernel}, {"dynamic", false}}));
  }
  const size_t single = read({{"policy", "forced_single"}});
  const size_t expert = read({{"policy", "forced_pair"}}) - single;
  EXPECT_GT(expert, 0);
  EXPECT_NEAR(static_cast<double>(read({{"policy", "dense_forced"}}) - single) / static_cast<double>(expert),
              15, 0.2);
  EXPECT_LT(read({{"policy", "controller"}}), single + expert);
  EXPECT_LT(read({{"precision", "int4"}}), read({{"precision", "int8"}}));
}

TEST_F(EmulatedCuda, AllocatesWhatItSaidItWould) {
  const Workload job = workload({{"precision", "int4"},
                                 {"batch", 3},
                                 {"attn_backend", "math"},
                                 {"policy", "controller"},
                                 {"budget", 2}});
  backend->take_memory_peaks();
  const double before = backend->take_memory_peaks().allocated.value();
  load_within_memory(*backend, job)->start(job.settings);
  EXPECT_EQ(backend->take_memory_peaks().allocated.value() - before,
            backend->memory_needed(job.model, job.settings));
}

TEST_F(EmulatedCuda, RunningOutOfMemoryAllTheSameIsOomAndLeaksNothing) {
  const Workload job = workload({});
  const auto loaded = load_within_memory(*backend, job);
  const double free = backend->memory_free();
  EXPECT_EQ(fault_of([&] { loaded->start(workload({{"max_sequence_len", 500'000}}).settings); }),
            Fault::out_of_memory);
  EXPECT_EQ(backend->memory_free(), free);
}

TEST_F(EmulatedCuda, SaysWhatTheMachineLacks) {
  for (const auto& [state, reason] : std::vector<std::pair<emulator::State, std::string>>{
           {{.driver = cudaErrorInsufficientDriver}, "no NVIDIA driver"},
           {{.driver = cudaErrorNoDevice}, "finds no GPU"},
           {{.major = 7, .minor = 0}, "needs 7.5"},
           {{.major = 7, .minor = 5}, "bf16 needs"}}) {
    emulator::state = state;
    const auto start = [&] { load_within_memory(*make_backend(), workload({{"precision", "bf16"}})); };
    EXPECT_THAT(error_of(start), HasSubstr(reason));
    EXPECT_EQ(fault_of(start), Fault::unsupported);
  }
}

TEST_F(EmulatedCuda, AnIntegratedGpusPageCacheIsNeitherLackOfMemoryNorItsUse) {
  emulator::state.is_integrated = true;
  const auto integrated = make_backend();
  const Workload job = workload({});
  EXPECT_NE(load_within_memory(*integrated, job), nullptr);
  EXPECT_EQ(integrated->take_memory_peaks().vram, std::nullopt);
}

// To CUDA it is the first GPU, and to the fake NVML the third, which is too hot.
TEST_F(EmulatedCuda, ReadsTheSensorsOfItsOwnGpu) {
  const Workload job = workload({{"precision", "fp16"}, {"warmup", 1}, {"repeats", 2}, {"new_tokens", 2}});
  const DeviceLimits limits = backend->measure_limits(1);
  Result result;
  result.params = job.params;
  run_trial(
      *backend, job, {limits}, [&](const Event& event) { apply_events(event_line(event), result); }, 0.01);
  const auto figure = [&](const char* metric) { return result.metrics.at(metric).values.back(); };
  EXPECT_THAT(result.metrics.at("gpu.core_clock").measured(), ElementsAre(1202, 1202));
  EXPECT_EQ(figure("gpu.memory_clock"), 9002);
  EXPECT_EQ(figure("gpu.at_power_limit"), 1);
  EXPECT_TRUE(result.flags.contains(Flag::throttled));
  EXPECT_EQ(result.disturbance, "the GPU's clock was held down by heat");
  EXPECT_GT(figure("prefill.energy"), 0);
  EXPECT_GT(figure("decode.max_vram"), figure("decode.max_allocated"));
  const double operations = step_cost(job.model, job.settings, job.settings.shape(0, 13)).operations;
  EXPECT_DOUBLE_EQ(figure("prefill.compute_share"),
                   operations / figure("prefill.latency") / figure("limit.compute_16bit"));
}

}  // namespace nightbench
