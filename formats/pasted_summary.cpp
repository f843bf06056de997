// The summaries that vLLM, SGLang and mlx-lm print, among other text.

#include <algorithm>
#include <cctype>
#include <map>
#include <utility>

#include "formats/cells.h"
#include "formats/pasted.h"

namespace nightbench {
namespace {

// A figure is printed with a fixed number of decimals, so one with fewer has lost its end.
bool ends_with_decimals(std::string_view line, size_t decimals) {
  const size_t point = line.rfind('.');
  return point != std::string_view::npos && line.size() - point > decimals &&
         is_all_digits(line.substr(point + 1));
}

class SummaryFinder {
 public:
  SummaryFinder(const std::vector<std::string>& lines, PasteSearch& search)
      : lines_(lines), search_(search) {}

  std::vector<Document> all() && {
    while (at_ < lines_.size()) {
      if (starts_serving_summary(line())) {
        read_serving_summary();
      } else if (line().starts_with(kMlxStart)) {
        read_mlx_trials();
      } else {
        note_load();
        ++at_;
      }
    }
    return std::move(documents_);
  }

 private:
  static constexpr std::string_view kMlxStart = "Timing with prompt_tokens=";

  // A progress bar may have run into it.
  static bool starts_serving_summary(std::string_view line) {
    return line.find("= Serving Benchmark Result =") != std::string_view::npos && line.ends_with('=');
  }

  // Unlike a line of a log, which has a time, a path or brackets before its colon.
  static bool is_label(std::string_view text) {
    return !text.empty() && text.size() <= 60 &&
           std::isupper(static_cast<unsigned char>(text.front())) != 0 &&
           lowercase(text).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789 ()%/.-") ==
               std::string::npos;
  }

  std::string_view line() const {
    const std::string_view whole = trim(lines_[at_]);
    return trim(whole.substr(whole.starts_with(prefix_) ? prefix_.size() : 0));
  }
  int line_number() const { return static_cast<int>(at_) + 1; }
  Document start(Document::Kind kind) {
    ++search_.lines_taken;
    return {Json::object(), line_number(), kind, false, line_number()};
  }

  // vLLM prints its load before the run, and its older releases leave that out of the summary.
  void note_load() {
    for (const auto& [printed, label] :
         {std::pair("Traffic request rate: ", "Request rate configured (RPS)"),
          std::pair("Burstiness factor: ", "Burstiness factor"),
          std::pair("Maximum request concurrency: ", "Maximum request concurrency")}) {
      const size_t at = line().find(printed);
      if (at == std::string_view::npos) continue;
      const std::string value = split(line().substr(at + std::string_view(printed).size()), ' ').front();
      load_[label] = value == "None" ? "not set" : value;
    }
  }

  void read_serving_summary() {
    Document summary = start(Document::Kind::serving_summary);
    prefix_ = line().substr(0, line().rfind(' ', line().find("= Serving")) + 1);
    bool is_closed = false;
    std::string doubtful;  // the last label, if its figure may have lost digits
    for (++at_;
         at_ < lines_.size() && !is_closed && !starts_serving_summary(line()) && !line().starts_with("```");
         ++at_) {
      is_closed = line().size() > 2 && line().find_first_not_of('=') == std::string_view::npos;
      const size_t colon = line().find(':');
      const std::string label(line().substr(0, colon));
      if (is_closed || line().starts_with("--")) {
        ++search_.lines_taken;
      } else if (colon != std::string_view::npos && is_label(label)) {
        // It has lost its end, and the next has lost its title.
        if (label == "Successful requests" && summary.value.contains(label)) break;
        const bool is_new = summary.value.emplace(label, trim(line().substr(colon + 1))).second;
        doubtful = is_new && !ends_with_decimals(line(), 2) ? label : "";
        ++search_.lines_taken;
      }
    }
    prefix_.clear();
    for (const auto& [label, value] : std::exchange(load_, {})) summary.value.emplace(label, value);
    if (!is_closed) {
      search_.report_damage(summary.line, "the summary that starts here has no closing line; is it cut off?");
      summary.value.erase(doubtful);
    }
    if (summary.value.contains("Benchmark duration (s)")) {
      documents_.push_back(std::move(summary));
    } else if (is_closed) {
      search_.report_damage(summary.line, "the summary that starts here has no benchmark duration");
    }
  }

  void read_mlx_trials() {
    Document run = start(Document::Kind::mlx_trials);
    run.value["settings"] = assignments_in(line().substr(kMlxStart.rfind(' ')));
    for (++at_; at_ < lines_.size() && !run.value.contains("averages") && !line().starts_with(kMlxStart);
         ++at_) {
      const bool is_trial = line().starts_with("Trial ");
      if ((!is_trial && !line().starts_with("Averages:")) || !ends_with_decimals(line(), 3)) continue;
      // It has lost its end, and the next has lost its start.
      if (line().starts_with("Trial 1:") && run.value.contains("trials")) break;
      Json figures = assignments_in(line().substr(line().find(':') + 1));
      if (!figures.contains("peak_memory")) {
        search_.report_damage(line_number(), "this line of figures is cut off or garbled");
        continue;
      }
      (is_trial ? run.value["trials"].emplace_back() : run.value["averages"]) = std::move(figures);
      ++search_.lines_taken;
    }
    if (!run.value.contains("averages"))
      search_.report_damage(run.line,
                            "the trials that start here have no line of averages; are they cut off?");
    if (run.value.size() > 1) documents_.push_back(std::move(run));
  }

  const std::vector<std::string>& lines_;
  PasteSearch& search_;
  size_t at_ = 0;
  std::string prefix_;  // that a container or a logger has put before each line of this summary
  std::map<std::string, std::string> load_;  // by the labels of a summary
  std::vector<Document> documents_;
};

}  // namespace

std::vector<Document> find_summaries(const std::vector<std::string>& lines, PasteSearch& search) {
  return SummaryFinder(lines, search).all();
}

}  // namespace nightbench
