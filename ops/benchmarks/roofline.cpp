// A back end against its device's limits. Each round measures the limits and then the engine, so that a
// machine whose speed drifts moves both; the figures are medians of the rounds' ratios.
//
//   nightbench-roofline-BACKEND [PRESET [PRECISION [ROUNDS]]]
//
// In place of a preset it takes a config.json to seed, or a checkpoint. With `serve` for the rounds, another
// program can take turns with it, in lines of JSON. It prints the model's folder. Then it answers each
// Request with its Speeds.

#include <unistd.h>

#include <cstdio>
#include <iostream>
#include <map>

#include "base/clock.h"
#include "base/json.h"
#include "base/statistics/estimates.h"
#include "core/gguf_names.h"
#include "engine/measure/workload.h"
#include "engine/model/cost.h"
#include "engine/model/presets.h"
#include "engine/model/random_weights.h"
#include "tests/support/random_model.h"

namespace nightbench {
namespace {

// Of one generation, each a second.
struct Speeds {
  double prefill_tokens = 0;
  double prefill_operations = 0;
  double decode_tokens = 0;
  double decode_bytes = 0;
  NIGHTBENCH_FIELDS(prefill_tokens, prefill_operations, decode_tokens, decode_bytes)
};

// One generation. If it `resumes`, it only decodes, from where the last such request ended, which spares a
// long prompt. The context then grows a little with each.
struct Request {
  Params params;
  bool resumes = false;
  NIGHTBENCH_FIELDS(params, resumes)
};

class Benchmark {
 public:
  Benchmark(const std::string& model, const std::string& precision) : precision_(precision) {
    if (names_gguf(model) || (model.starts_with('/') && std::filesystem::is_directory(model))) {
      path_ = model;
      return;
    }
    if (!presets().contains(model) && !model.ends_with(".json"))
      throw input_error("there is no preset '{}'", model);
    write_model(path_, presets().contains(model) ? presets().at(model) : read_file(model, kMaxConfigBytes));
    ::sync();
  }

  const Path& folder() const { return path_; }
  Backend& backend() const { return *backend_; }
  Settings settings() const { return workload({}).settings; }

  // The first call with these parameters warms up first.
  Speeds speeds(const Params& params, bool resumes = false) {
    const std::string key = to_json_text(params);
    if (!runs_.contains(key)) {
      const Workload wanted = workload(params);
      if (!loaded_for_ || loaded_for_->settings.precision != wanted.settings.precision ||
          loaded_for_->settings.threads != wanted.settings.threads) {
        runs_.clear();
        loaded_.reset();
        loaded_ = load_within_memory(*backend_, loaded_for_.emplace(wanted));
      }
      generate(runs_.emplace(key, Run{wanted, loaded_->start(wanted.settings)}).first->second);
    }
    return resumes ? resume(runs_.at(key)) : generate(runs_.at(key));
  }

 private:
  struct Run {
    Workload workload;
    std::unique_ptr<Session> session;
    size_t filled = workload.settings.prompt_len + workload.new_tokens - 1;
  };

  Workload workload(Params params) const {
    params.emplace("precision", precision_);
    return {folder(), with_defaults(params)};
  }

  static Speeds generate(const Run& run) {
    const Settings& settings = run.workload.settings;
    const size_t prompt = settings.batch * settings.prompt_len;
    Generation generation(run.workload.new_tokens, settings.batch);
    run.session->generate(seeded_tokens(0, 0, prompt, run.workload.model.config.vocabulary), generation);
    const GenerationCost cost = generation_cost(run.workload.model, settings, generation.work);
    const Seconds prefill = generation.token_times.front();
    const Seconds decode = generation.token_times.back() - prefill;
    Speeds speeds{static_cast<double>(prompt) / prefill, cost.prefill.operations / prefill};
    if (decode > 0) {
      speeds.decode_tokens = static_cast<double>(generation.tokens.size() - settings.batch) / decode;
      speeds.decode_bytes = cost.decode.bytes / decode;
    }
    return speeds;
  }

  static Speeds resume(Run& run) {
    const Workload& job = run.workload;
    const size_t steps = job.new_tokens - 1;
    const std::vector<Token> tokens = seeded_tokens(0, 0, job.settings.batch, job.model.config.vocabulary);
    double bytes = 0;
    for (size_t step = 0; step < steps; ++step)
      bytes += step_cost(job.model, job.settings, job.settings.shape(run.filled++, 1)).bytes;
    const Seconds start = steady_now();
    for (size_t step = 0; step < steps; ++step) run.session->feed(tokens);
    run.session->logits(0);  // a GPU finishes first
    const Seconds taken = steady_now() - start;
    return {.decode_tokens = static_cast<double>(steps * tokens.size()) / taken,
            .decode_bytes = bytes / taken};
  }

  std::string precision_;
  std::unique_ptr<Backend> backend_ = make_backend();
  ScratchFolder folder_;
  Path path_ = folder_.path();
  std::optional<Workload> loaded_for_;
  std::unique_ptr<LoadedModel> loaded_;
  std::map<std::string, Run> runs_;
};

void print_share(const char* name, const std::vector<double>& speeds, const std::vector<double>& shares,
                 const char* limit) {
  const Summary share = summarize(shares);
  fmt::print("{}: {:.1f} tokens/s, {:.1f}% of {} (rounds: {:.1f}% to {:.1f}%)\n", name, median(speeds),
             100 * share.median, limit, 100 * share.min, 100 * share.max);
}

void print_shares(Benchmark& benchmark, int64_t rounds) {
  const Settings settings = benchmark.settings();
  std::vector<double> prefill_speeds, prefill_shares, decode_speeds, decode_shares, bandwidths, peaks;
  for (int64_t round = 0; round < rounds; ++round) {
    const DeviceLimits limits = benchmark.backend().measure_limits(settings.threads);
    const Speeds prefill = benchmark.speeds({{"prompt_len", 256}, {"new_tokens", 1}});
    const Speeds decode = benchmark.speeds({{"prompt_len", 16}, {"new_tokens", 65}});
    bandwidths.push_back(limits.bytes_a_second);
    peaks.push_back(limits.compute_limit(settings.precision));
    prefill_speeds.push_back(prefill.prefill_tokens);
    prefill_shares.push_back(prefill.prefill_operations / peaks.back());
    decode_speeds.push_back(decode.decode_tokens);
    decode_shares.push_back(decode.decode_bytes / bandwidths.back());
  }
  fmt::print("{} on {} ({}), {} rounds\n", name_of(settings.precision), name_of(benchmark.backend().device()),
             describe_engine(benchmark.backend()).instruction_set.value_or(""), rounds);
  fmt::print("limits: {:.1f} GB/s read, {:.1f} GFLOP/s\n", median(bandwidths) / 1e9, median(peaks) / 1e9);
  print_share("prefill", prefill_speeds, prefill_shares, "the compute peak");
  print_share("decode", decode_speeds, decode_shares, "the read bandwidth");
}

void serve(Benchmark& benchmark) {
  const auto answer = [](const Json& value) { std::cout << canonical_json(value) << '\n' << std::flush; };
  answer({{"folder", benchmark.folder().native()},
          {"instruction_set", describe_engine(benchmark.backend()).instruction_set.value_or("")}});
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = from_json_text<Request>(line);
    answer(encode(benchmark.speeds(request.params, request.resumes)));
  }
}

void benchmark(const std::string& preset, const std::string& precision, const std::string& rounds) {
  const int64_t count = rounds == "serve" ? 0 : find_parameter("repeats")->read(rounds).integer();
  Benchmark benchmark(preset, find_parameter("precision")->read(precision).text());
  if (count == 0) return serve(benchmark);
  fmt::print("{} in ", preset);
  print_shares(benchmark, count);
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) try {
  const auto argument = [&](int index, const char* fallback) {
    return index < argc ? argv[index] : fallback;
  };
  nightbench::benchmark(argument(1, "smollm2-135m"), argument(2, "fp32"), argument(3, "11"));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
