#include "engine/measure/native_scoring.h"

#include "engine/model/cost.h"
#include "engine/quality/scoring.h"

namespace nightbench {
namespace {

// Of as many sequences as keep the cache small beside the model.
Workload scoring_workload(const Path& model, Params params, const WindowShape& shape) {
  constexpr double kMostCacheBytes = 100e6;
  params["prompt_len"] = static_cast<int64_t>(shape.context);
  params["new_tokens"] = static_cast<int64_t>(shape.steps);
  for (int batch = 8;; batch /= 2) {
    params["batch"] = batch;
    Workload workload(model, with_defaults(params));
    if (batch == 1 || cache_bytes(workload.model.config, workload.settings) <= kMostCacheBytes)
      return workload;
  }
}

}  // namespace

QualityScore score_natively(Backend& backend, const Path& model, Params params, const QualityOrder& order) {
  params = numerics_of(with_defaults(params));
  if (!order.distributions) {
    const FloatType own = read_config(model).dtype;
    params["precision"] = own == FloatType::f32 ? "fp32" : own == FloatType::f16 ? "fp16" : "bf16";
  }
  std::optional<Workload> workload;
  std::unique_ptr<LoadedModel> loaded;
  std::unique_ptr<Session> session;
  const auto follow = [&](std::vector<Token> tokens, size_t steps, const ChooseTokens& choose) {
    session->reset();
    for (size_t step = 0; step < steps && !tokens.empty(); ++step) {
      session->feed(tokens);
      std::vector<float> logits;
      for (size_t row = 0; row < workload.value().settings.batch; ++row)
        std::ranges::copy(session->logits(row), std::back_inserter(logits));
      tokens = choose(logits);
    }
  };
  return score_logits(order, [&](const WindowShape& shape) {
    workload = scoring_workload(model, params, shape);
    loaded = load_within_memory(backend, *workload);
    session = loaded->start(workload->settings);
    return LogitSource{workload->model.config.vocabulary, workload->settings.batch, follow};
  });
}

}  // namespace nightbench
