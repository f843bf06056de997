#include "engine/measure/program.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdio>

#include "base/folders.h"
#include "base/json.h"
#include "engine/measure/check.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/native_scoring.h"
#include "engine/measure/python_trial.h"
#include "engine/measure/trial.h"
#include "engine/quality/scoring.h"
#include "machine/host.h"

namespace nightbench {
namespace {

void report_logits(Backend& backend, const Workload& workload, const Emit& emit) {
  std::vector<Token> tokens;
  for (const Value& token : param(workload.params, "tokens").list()) {
    if (token.integer() < 0 || std::cmp_greater_equal(token.integer(), workload.model.config.vocabulary)) {
      throw input_error("token {} is outside the vocabulary of {}", token.integer(),
                        workload.model.config.vocabulary);
    }
    tokens.push_back(static_cast<Token>(token.integer()));
  }
  const auto loaded = load_within_memory(backend, workload);
  emit(
      SamplesEvent{"logits", "", logits_after(*loaded->start(workload.settings), workload.settings, tokens)});
}

void report_check(Backend& backend, const Workload& workload, const Emit& emit) {
  const Agreement agreement = check_against_reference(backend, workload);
  emit(SamplesEvent{"check.tolerance", "", {agreement.tolerance}});
  if (std::isfinite(agreement.error)) emit(SamplesEvent{"check.error", "", {agreement.error}});
  if (agreement.error > agreement.tolerance) {
    emit(StatusEvent{Status::wrong_output,
                     fmt::format("logits differ from the reference's by {:.3g}; the tolerance is {:.3g}",
                                 agreement.error, agreement.tolerance)});
  } else if (!agreement.greedy) {
    emit(StatusEvent{Status::wrong_output, "a generated token is not the one with the largest logit"});
  }
}

void serve_request(EngineTask task, Backend& backend, const Emit& emit) {
  emit(CodeEvent{describe_engine(backend)});
  if (task == EngineTask::describe) return;
  const auto input = with_context("standard input", [] {
    return from_json_text<EngineInput>(read_file("/dev/stdin", size_t{64} << 20));
  });
  if (input.version != EngineInput{}.version)
    throw unsupported_error("this engine cannot read jobs of version {}", input.version);
  if (task == EngineTask::limits) {
    emit_limits(backend.measure_limits(static_cast<size_t>(allotted_cores())), emit);
    return;
  }
  if (!input.model_path) throw input_error("the job has no model_path");
  if (task == EngineTask::score) {
    const QualityScore score = score_natively(backend, *input.model_path, input.params, read_quality_order());
    return write_file(beside_events(kQualityScoreFile), to_json_text(score));
  }
  const Workload workload(*input.model_path, with_defaults(input.params));
  if (const Device device = workload.known.device;
      device != Device::automatic && device != backend.device()) {
    throw unsupported_error("this engine runs on {}, not {}", name_of(backend.device()), name_of(device));
  }
  switch (task) {
    case EngineTask::check: report_check(backend, workload, emit); break;
    case EngineTask::logits: report_logits(backend, workload, emit); break;
    case EngineTask::fingerprint:
      emit(OutputEvent{{std::nullopt, kFingerprintVersion, exact_fingerprint(workload)}});
      break;
    default: run_trial(backend, workload, input.calibration, emit);
  }
}

StatusEvent status_of_current_exception() {
  try {
    throw;
  } catch (const Error& error) {
    if (error.fault() == Fault::out_of_memory) return {Status::oom, error.what()};
    return {error.fault() == Fault::unsupported ? Status::unsupported : Status::failed, error.what()};
  } catch (const std::bad_alloc&) {
    return {Status::oom, "an allocation failed"};
  } catch (const std::exception& error) {
    return {Status::failed, error.what()};
  }
}

}  // namespace

int engine_main(int argc, char** argv, const std::function<std::unique_ptr<Backend>()>& make) try {
  const auto task = find_name<EngineTask>(argc == 2 ? argv[1] : "");
  const auto events_path = environment_variable("NIGHTBENCH_EVENTS");
  if (!events_path || !task) {
    std::fputs("This is an engine, which nightbench starts. Try: nightbench engine check\n", stderr);
    return 2;
  }
  const Descriptor events = open_file(*events_path, O_WRONLY | O_CREAT | O_APPEND);
  bool failed = false;
  const Emit emit = [&](const Event& event) {
    write_all(events, event_line(event) + "\n", *events_path);
    if (const auto* status = std::get_if<StatusEvent>(&event)) {
      fmt::print(stderr, "{}: {}\n", name_of(status->status), status->reason);
      failed = true;
    }
  };
  try {
    if (task == EngineTask::conduct) {
      conduct_python_trial(emit);
    } else if (task == EngineTask::conduct_scoring) {
      conduct_python_scoring();
    } else {
      serve_request(*task, *make(), emit);
    }
  } catch (const std::exception&) {
    emit(status_of_current_exception());
  }
  return failed ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 3;
}

}  // namespace nightbench
