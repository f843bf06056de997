// nightbench-load: the load generator of `engine: server`. It reads an EngineInput on standard input and a
// LoadOrder from the file that its argument names, and writes events to the file that NIGHTBENCH_EVENTS
// names.

#include <fcntl.h>

#include <csignal>
#include <cstdio>

#include "base/files.h"
#include "base/folders.h"
#include "base/json.h"
#include "engine/load/serving_trial.h"

int main(int argc, char** argv) try {
  using namespace nightbench;
  constexpr size_t kLongestInput = size_t{64} << 20;
  const auto events_path = environment_variable("NIGHTBENCH_EVENTS");
  if (!events_path || argc != 2) {
    std::fputs("This is a load generator, which nightbench starts. Try: nightbench init --serving\n", stderr);
    return 2;
  }
  std::signal(SIGPIPE, SIG_IGN);
  allow_many_descriptors();
  const Descriptor events = open_file(*events_path, O_WRONLY | O_CREAT | O_APPEND);
  const auto emit = [&](const Event& event) { write_all(events, event_line(event) + "\n", *events_path); };
  try {
    run_serving_trial(from_json_text<EngineInput>(read_file("/dev/stdin", kLongestInput)),
                      from_json_text<LoadOrder>(read_file(argv[1], kLongestInput)), emit);
  } catch (const Error& error) {
    emit(StatusEvent{Status::failed, error.what()});
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 3;
}
