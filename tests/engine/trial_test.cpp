#include "engine/measure/trial.h"

#include <sys/mman.h>

#include "base/digest.h"
#include "engine/cpu/cpu_backend.h"
#include "engine/cpu/workspace.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/warmup.h"
#include "engine/model/cost.h"
#include "engine/model/presets.h"
#include "engine/reference/reference.h"
#include "machine/placement.h"
#include "tests/support/allocations.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"
#include "tests/support/random_model.h"

namespace nightbench {

class Trial : public testing::Test {
 protected:
  Trial() { write_model(folder.path(), check_config(Architecture::qwen3, true)); }

  Workload workload(Params params) const {
    params.insert({{"prompt_len", 5}, {"new_tokens", 4}, {"warmup", 1}, {"repeats", 2}, {"threads", 2}});
    return {folder.path(), with_defaults(params)};
  }

  Result measure(const Params& params, const Calibration& calibration = {}) const {
    const Workload job = workload(params);
    Result result;
    result.status = Status::ok;
    result.params = job.params;
    run_trial(
        *backend, job, calibration, [&](const Event& event) { apply_events(event_line(event), result); },
        0.05);
    return result;
  }

  double figure(const Params& params, const std::string& metric) const {
    return measure(params).metrics.at(metric).values.at(0);
  }

  std::vector<double> logits(const Params& params) const {
    const Workload job = workload(params);
    return logits_after(*load_within_memory(*backend, job)->start(job.settings), job.settings,
                        seeded_tokens(1, 0, 7, 211));
  }

  ScratchFolder folder;
  std::unique_ptr<Backend> backend = make_cpu_backend(cpu_kernels(), folder.path());
};

TEST_F(Trial, DecodesGreedilyFromTheSeededPrompt) {
  const Workload job = workload({{"batch", 2}, {"seed", 9}});
  const WeightFiles files(folder.path(), job.model);
  std::vector<Token> generated(8);
  for (size_t sequence = 0; sequence < 2; ++sequence) {
    std::vector<Token> tokens = seeded_tokens(9, sequence, 5, 211);
    for (size_t step = 0; step < 4; ++step) {
      const std::vector<double> logits =
          reference_logits(job.model, files, job.settings, tokens, tokens.size() - 1).at(0).logits;
      generated[step * 2 + sequence] = tokens.emplace_back(std::ranges::max_element(logits) - logits.begin());
    }
  }
  EXPECT_EQ(measure(job.params).output.sha256, sha256({reinterpret_cast<const char*>(generated.data()), 32}));
}

TEST_F(Trial, KeepsEveryGenerationAndSaysWhatItUsed) {
  const Result result = measure({{"precision", "bf16"}, {"batch", 3}, {"decode_steps", Value::List{2}}});
  EXPECT_EQ(result.status, Status::ok);
  EXPECT_EQ(result.metrics.at("generate.latency").values.size(), 3);
  EXPECT_THAT(result.metrics.at("generate.latency").warmups, ElementsAre(0));
  EXPECT_EQ(result.metrics.at("per_token.latency").measured().size(), 6);
  EXPECT_EQ(result.metrics.at("decode_2_steps.latency").values.size(), 2);
  EXPECT_THAT(result.metrics.at("cache_bytes").values, ElementsAre(2 * 2 * 2 * 18 * 2 * 3 * 9));
  EXPECT_EQ(result.types.weights, "bf16");
  EXPECT_EQ(result.types.activations, cpu_kernels().extensions.bf16.multiply != nullptr ? "bf16" : "fp32");
}

TEST_F(Trial, SaysWhetherItsThreadsSharedACore) {
  const size_t cores = allowed_cores().size();
  for (const size_t threads : {cores, cores + 1}) {
    if (cores == 0) break;  // macOS does not tell
    EXPECT_THAT(
        measure({{"threads", static_cast<int64_t>(threads)}}).metrics.at("cpu.threads_per_core").values,
        ElementsAre(
            testing::AllOf(testing::Ge(threads - cores + 1), testing::Le(threads == cores ? 1 : threads))));
  }
}

TEST_F(Trial, AFingerprintDependsOnTheComputationAndNotOnTheJobsSizes) {
  const auto fingerprint = measure({}).output.fingerprint.value();
  EXPECT_EQ(measure({{"batch", 3}, {"seed", 1}, {"prompt_len", 2}, {"threads", 1}}).output.fingerprint,
            fingerprint);
  EXPECT_THAT(measure({{"precision", "bf16"}}).output.fingerprint.value(),
              AllOf(testing::Ne(fingerprint), testing::Pointwise(testing::DoubleNear(0.1), fingerprint)));
}

TEST_F(Trial, TheTokenLoopAllocatesNothing) {
  for (const auto& [kernel, architecture] :
       {std::pair<std::string, Architecture>("flash", Architecture::gemma4_text),
        {"mem_efficient", Architecture::qwen3_5_moe_text},
        {"math", Architecture::qwen3}}) {
    write_model(folder.path(), check_config(architecture, true));
    const Workload job = workload({{"batch", 2},
                                   {"attn_backend", kernel},
                                   {"policy", "controller"},
                                   {"budget", 4},
                                   {"precision", kernel == "math" ? "int4" : "fp32"}});
    const auto loaded = load_within_memory(*backend, job);
    const size_t before_start = allocations_so_far();
    const auto session = loaded->start(job.settings);
    std::array<Token, 10> prompt{};
    Generation generation(4, 2);
    const size_t before = allocations_so_far();
    session->generate(prompt, generation);
    EXPECT_EQ(allocations_so_far(), before);
    EXPECT_GT(before, before_start) << "allocations are not being counted";
  }
}

TEST_F(Trial, CostIsCountedFromShapes) {
  const Workload job = workload({{"batch", 2}});
  const double layer = 54 * 180 + 108 * 54 + 54 * 202 + 101 * 54;
  const Cost cost = step_cost(job.model, job.settings, job.settings.shape(0, 5));
  EXPECT_EQ(cost.operations, 2 * (2 * layer * 10 + 211 * 54 * 2) + 2 * 4 * 108 * 2 * (1 + 2 + 3 + 4 + 5));
  EXPECT_EQ(cost.bytes, 4 * (2 * layer + 211 * 54 + 2 * 2 * 36 * 2 * 5));
}

// 32 tokens that each took 4 of 64 experts at random would visit 55.9 of them.
TEST_F(Trial, SeededMixturesRouteAboutEvenly) {
  for (const char* own :
       {R"("model_type": "qwen3_moe")", R"("model_type": "mixtral")", R"("model_type": "gpt_oss")",
        R"("model_type": "qwen3_5_moe_text", "linear_num_key_heads": 1, "linear_num_value_heads": 2,
        "linear_key_head_dim": 32, "linear_value_head_dim": 32, "shared_expert_intermediate_size": 16)",
        R"("model_type": "gemma4_text", "enable_moe_block": true, "top_k_experts": 4, "global_head_dim": 32,
        "hidden_size_per_layer_input": 0)"}) {
    write_model(folder.path(),
                fmt::format(R"({{{}, "vocab_size": 2000, "hidden_size": 128, "num_hidden_layers": 12,
        "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 32, "intermediate_size": 8,
        "moe_intermediate_size": 8, "num_experts": 64, "num_experts_per_tok": 4}})",
                            own));
    const Params once = {{"warmup", 0}, {"repeats", 1}};
    const auto with = [&](Params params) {
      params.insert(once.begin(), once.end());
      return params;
    };
    const auto is_even = AllOf(testing::Gt(0.85 * 55.9), testing::Lt(60));
    const Metrics alone = measure(with({{"prompt_len", 32}})).metrics;
    EXPECT_THAT(alone.at("prefill.distinct_experts").values, ElementsAre(is_even)) << own;
    EXPECT_THAT(alone.at("decode.distinct_experts").values, ElementsAre(4)) << own;
    EXPECT_THAT(figure(with({{"batch", 32}, {"new_tokens", 8}}), "decode.distinct_experts"), is_even) << own;
  }
}

TEST_F(Trial, TheCacheModeDecidesWhatIsAttended) {
  const auto attended = [&](Params params, size_t filled) {
    params["max_sequence_len"] = 40;
    return workload(params).settings.shape(filled, 1).attended;
  };
  EXPECT_EQ(attended({}, 16), 17);
  EXPECT_EQ(attended({{"dynamic", false}}, 16), 40);
  EXPECT_EQ(attended({{"dynamic_length_multiplier", 16}}, 15), 16);
  EXPECT_EQ(attended({{"dynamic_length_multiplier", 16}}, 16), 32);
  EXPECT_EQ(attended({{"dynamic_length_multiplier", 16}}, 32), 40);
}

TEST_F(Trial, ReportsPlansOnlyWhenItCompiles) {
  EXPECT_EQ(figure({{"compile", true}, {"dynamic", false}}, "compile.plans"), 2);
  EXPECT_FALSE(measure({}).metrics.contains("compile.latency"));
}

// The kernels' own count of multiply-adds, which no setting can fake.
TEST_F(Trial, EverySettingChangesTheWorkThatIsDone) {
  static size_t products = 0;
  static size_t calls = 0;
  Kernels counting = cpu_kernels();
  counting.multiply = [](const Product& product) {
    products += product.rows * product.panels * product.depth;
    cpu_kernels().multiply(product);
  };
  counting.quantize = [](const float* in, size_t count, InputBlock* out) {
    ++calls;
    cpu_kernels().quantize(in, count, out);
  };
  backend = make_cpu_backend(counting, folder.path());
  const auto work = [&](Params params) {
    params.insert({{"threads", 1}, {"max_sequence_len", 200}, {"budget", 4}});
    products = calls = 0;
    measure(params);
    return products;
  };
  for (const std::string& kernel : all_names<AttentionKernel>()) {
    const size_t bucketed = work({{"attn_backend", kernel}, {"dynamic_length_multiplier", 64}});
    EXPECT_LT(work({{"attn_backend", kernel}}), bucketed);
    EXPECT_LT(bucketed, work({{"attn_backend", kernel}, {"dynamic", false}}));
  }
  const size_t single = work({{"policy", "forced_single"}});
  const size_t expert = work({{"policy", "forced_pair"}}) - single;
  EXPECT_GT(expert, 0);
  EXPECT_EQ(work({{"policy", "dense_forced"}}), single + 15 * expert);
  EXPECT_LT(work({{"policy", "forced_single"}, {"budget", 3}}), single);
  EXPECT_LT(work({{"policy", "controller"}}), single + expert);
  EXPECT_EQ(calls, 0);
  work({{"precision", "int8"}});
  EXPECT_GT(calls, 0);
}

TEST_F(Trial, DenseGivesWhatSparseDoesWithTheSameK) {
  for (const auto& [k, sparse] : std::map<int, std::string>{{1, "forced_single"}, {2, "forced_pair"}}) {
    const Output dense =
        measure({{"policy", "dense_forced"}, {"forced_k", k}, {"budget", 4}, {"batch", 8}}).output;
    const Output same = measure({{"policy", sparse}, {"budget", 4}, {"batch", 8}}).output;
    EXPECT_EQ(dense.sha256, same.sha256);
    const std::vector<double> refined = logits({{"policy", "dense_forced"}, {"forced_k", k}, {"budget", 4}});
    EXPECT_EQ(refined, logits({{"policy", sparse}, {"budget", 4}}));
    EXPECT_NE(refined, logits({{"policy", sparse}, {"budget", 3}}));
    EXPECT_EQ(dense.fingerprint, measure({}).output.fingerprint);
  }
}

TEST_F(Trial, TheControllerHaltsRowByRow) {
  const Params params = {{"policy", "controller"}, {"budget", 8}, {"batch", 8}};
  const double mean = figure(params, "refinement.mean_steps");
  EXPECT_GE(mean, 1);
  EXPECT_LT(mean, figure(params, "refinement.max_steps"));
  EXPECT_EQ(figure({{"policy", "forced_pair"}, {"budget", 3}}, "refinement.mean_steps"), 3);
}

TEST_F(Trial, TheAdaptivePresetHasThePublishedCosts) {
  const Model model = describe_model(parse_config(presets().at("adaptive-103m"), "c"));
  const std::vector<std::tuple<std::string, size_t, double>> published = {{"budget0", 0, 209622528},
                                                                          {"forced_single", 4, 339414528},
                                                                          {"forced_pair", 4, 355540480},
                                                                          {"forced_pair", 8, 435656192},
                                                                          {"dense_forced", 8, 887182848}};
  for (const auto& [policy, budget, operations] : published) {
    const Settings settings = settings_for(
        KnownParams({{"prompt_len", 256}, {"policy", policy}, {"budget", static_cast<int>(budget)}}),
        model.config);
    EXPECT_EQ(cache_bytes(model.config, settings), 5898240);
    const std::vector<StepWork> steps(32, {budget, budget, 0});
    EXPECT_NEAR(generation_cost(model, settings, steps).decode.operations / 31 / operations, 1, 0.05)
        << policy;
  }
}

TEST_F(Trial, QuantizingComesWithItsError) {
  const auto error = [&](const char* precision) {
    const Result result = measure({{"precision", precision}},
                                  {std::nullopt, exact_fingerprint(workload({{"precision", precision}}))});
    EXPECT_EQ(result.types.quantization, std::string(precision) + "-symmetric-group32");
    return result.metrics.at("quality.logit_error").values.at(0);
  };
  EXPECT_THAT(error("int8"), AllOf(testing::Gt(1e-3), testing::Lt(0.05)));
  EXPECT_THAT(error("int4"), AllOf(testing::Gt(0.05), testing::Lt(0.5)));
}

TEST_F(Trial, MathHoldsTheWholeScoreMatrixAndMemEfficientAChunk) {
  const auto allocated = [&](const char* kernel) {
    return figure(
        {{"attn_backend", kernel}, {"prompt_len", 300}, {"new_tokens", 1}, {"warmup", 0}, {"repeats", 1}},
        "prefill.max_allocated");
  };
  const double chunked = allocated("mem_efficient");
  EXPECT_LT(allocated("flash"), chunked);
  EXPECT_GT(allocated("math") - chunked, 0.9 * 6 * 300 * 300 * sizeof(float));
}

TEST_F(Trial, EachPhaseHasOnlyTheScratchThatItNeeds) {
  const auto memory = [&](int capacity) {
    return measure({{"attn_backend", "math"},
                    {"prompt_len", 300},
                    {"max_sequence_len", capacity},
                    {"compile", true},
                    {"warmup", 0},
                    {"repeats", 1}})
        .metrics;
  };
  const auto of = [](const Metrics& metrics, const char* name) { return metrics.at(name).values.at(0); };
  constexpr double kScores = 6 * 300 * 300 * sizeof(float);
  const Metrics tight = memory(304);
  const Metrics roomy = memory(3000);
  EXPECT_GT(of(tight, "prefill.max_allocated") - of(tight, "decode.max_allocated"), 0.9 * kScores);
  EXPECT_LT(of(roomy, "prefill.max_allocated") - of(tight, "prefill.max_allocated"),
            of(roomy, "decode.max_allocated") - of(tight, "decode.max_allocated") + 1);
}

TEST_F(Trial, MathIsCreditedWithTheWholeSquare) {
  const auto operations = [&](const char* kernel) {
    const Metrics metrics = measure({{"attn_backend", kernel}}, {DeviceLimits{1, 1}}).metrics;
    return metrics.at("prefill.compute_share").values.at(0) * metrics.at("prefill.latency").values.at(0);
  };
  const ModelConfig config = workload({}).model.config;
  EXPECT_NEAR(operations("math") - operations("flash"),
              static_cast<double>(4 * config.attention[0].head_size * config.attention[0].heads *
                                  config.layers.size() * (25 - 15)),
              0.01);
}

TEST_F(Trial, AStepIsFusedIntoFewerTasksWithOrWithoutCompiling) {
  const auto tasks = [&](bool compile) {
    const Workload job = workload({{"compile", compile}});
    ThreadPool pool(1);
    const PackedWeights weights(job.model, WeightFiles(folder.path(), job.model), job.settings.precision,
                                pool);
    std::vector<Task> lowered;
    lower(Workspace(job.model, weights, job.settings, cpu_kernels()), job.model.step,
          job.settings.shape(5, 1), lowered);
    return lowered.size();
  };
  const Model model = workload({}).model;
  EXPECT_LE(tasks(false) + 5 * model.config.layers.size(), model.step.size());
  EXPECT_EQ(tasks(true), tasks(false));
}

TEST_F(Trial, MeasuredRunsThatScatterAreFlagged) {
  EXPECT_FALSE(are_scattered(std::vector<Seconds>{1, 1.4, 1.1}));
  // The second generation stalls.
  static Seconds delay = 0;
  Kernels slowing = cpu_kernels();
  slowing.argmax = [](const float* values, size_t count) {
    std::this_thread::sleep_for(std::chrono::duration<double>(std::exchange(delay, delay == 0 ? 1 : 0)));
    return cpu_kernels().argmax(values, count);
  };
  backend = make_cpu_backend(slowing, folder.path());
  EXPECT_THAT(measure({{"warmup", 0}, {"new_tokens", 1}}).flags, ElementsAre(Flag::unsteady));
}

#ifdef __linux__
TEST_F(Trial, APhasesPeakLeavesOutWhatCameBefore) {
  constexpr size_t kBallast = size_t{200} << 20;
  void* ballast =
      ::mmap(nullptr, kBallast, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  ::munmap(ballast, kBallast);
  const Metrics metrics = measure({}).metrics;
  EXPECT_GT(metrics.at("peak_memory_bytes").values.at(0) - metrics.at("decode.max_ram").values.at(0),
            kBallast / 2);
}
#endif

TEST_F(Trial, EnergyIsPerGenerationAndAbsentWhereItCannotBeRead) {
  EXPECT_FALSE(measure({}).metrics.contains("prefill.energy"));
  // A machine that uses one joule for each token that it chooses.
  static int64_t joules = 0;
  static const Path* root = nullptr;
  root = &folder.path();
  write_rapl_zone(*root, "intel-rapl:0", "package-0", joules = 64'990);
  Kernels metered = cpu_kernels();
  metered.argmax = [](const float* values, size_t count) {
    write_rapl_zone(*root, "intel-rapl:0", "package-0", ++joules * 1'000'000 % kFakeRaplRange);
    return cpu_kernels().argmax(values, count);
  };
  backend = make_cpu_backend(metered, *root);
  const Metrics metrics = measure({}).metrics;
  EXPECT_THAT(metrics.at("prefill.energy").values, ElementsAre(1));
  EXPECT_THAT(metrics.at("prefill.efficiency").values, ElementsAre(5));
  EXPECT_THAT(metrics.at("decode.energy").values, ElementsAre(3));
  EXPECT_THAT(metrics.at("decode.efficiency").values, ElementsAre(1));
}

TEST(WarmUp, GoesOnUntilTwoRunsAgreeAndThenNoLonger) {
  const auto verdict = [](const std::vector<Seconds>& times) { return judge_warmup(times); };
  EXPECT_EQ(verdict({5}), WarmupState::warming);
  EXPECT_EQ(verdict({500, 100}), WarmupState::warming);
  EXPECT_EQ(verdict({5, 2, 1}), WarmupState::warming);
  EXPECT_EQ(verdict({5, 2, 1, 1.02}), WarmupState::steady);
  EXPECT_EQ(verdict({1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2}), WarmupState::gave_up);
  EXPECT_EQ(verdict({90, 50, 30}), WarmupState::gave_up);
}

}  // namespace nightbench
