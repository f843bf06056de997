#include "workflows/answers.h"

#include <algorithm>

#include "base/folders.h"

namespace nightbench {
namespace {

constexpr Seconds kLongestCommand = 600;
constexpr std::ptrdiff_t kMostCommandsAtOnce = 4;
constexpr size_t kMostAnswersKept = 64;
constexpr size_t kAnswerPiece = size_t{1} << 20;

}  // namespace

Answers::Answers(const DatabasePath& database)
    : database_(database.file()), folder_(database.state_folder() / "answers") {
  std::filesystem::remove_all(folder_);
}

message::Answer Answers::answer(const std::string& asker, const message::Ask& ask) {
  const std::string key = asker + ask.id;
  if (!running_.contains(key)) {
    // Run again, it might print something else.
    if (ask.offset != 0)
      throw environment_error(
          "the rest of the answer is gone, since the coordinator restarted or was kept waiting; ask again");
    if (running_.size() == kMostAnswersKept)
      std::erase_if(running_, [](const auto& entry) { return entry.second->fetched; });
    const auto busy =
        std::ranges::count_if(running_, [](const auto& entry) { return !entry.second->has_ended(); });
    if (busy >= kMostCommandsAtOnce || running_.size() == kMostAnswersKept) return {};
    auto started = std::make_unique<Running>(folder_);
    const Path& scratch = started->folder.path();
    const ProcessRequest request{
        {program_folder() / "nightbench", std::string(kAnswerFlag), database_, scratch / "output"},
        scratch,
        scratch / "ask",
        {},
        kLongestCommand};
    write_file(request.input, encode_message(ask));
    write_file(scratch / "output", "");
    started->outcome = std::async(
        std::launch::async, [request, &cancel = started->cancel] { return run_process(request, cancel); });
    running_[key] = std::move(started);
  }
  Running& running = *running_.at(key);
  running.asked_at = steady_now();
  if (!running.has_ended()) return {};
  const ProcessOutcome& outcome = running.outcome.get();
  if (outcome.report.ending != SupervisorReport::Ending::exited) {
    running.fetched = true;
    throw environment_error("the command {}", outcome.report.ending == SupervisorReport::Ending::timed_out
                                                  ? "took longer than the limit of 10 minutes"
                                                  : "was killed, or could not start");
  }
  const Path output = running.folder.path() / "output";
  message::Answer answer{outcome.report.code, outcome.log,
                         static_cast<int64_t>(std::filesystem::file_size(output)), ask.offset,
                         read_at(output, ask.offset, kAnswerPiece)};
  running.fetched = answer.offset + std::ssize(answer.bytes) >= answer.size;
  return answer;
}

void Answers::forget_abandoned() {
  std::erase_if(running_, [](const auto& entry) {
    return steady_now() >
           entry.second->asked_at + (entry.second->has_ended() && !entry.second->fetched ? 600 : 60);
  });
}

}  // namespace nightbench
