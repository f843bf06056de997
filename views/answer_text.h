#pragma once

// A sweep's answer (analysis/answer.h), in the same words for the terminal and the dashboard.

#include "analysis/answer.h"
#include "analysis/brief.h"
#include "formats/table.h"

namespace nightbench {

struct AnswerText {
  std::string scope;                 // "amd-epyc-16c, model=a"
  std::string verdict;               // the setting, or that there is none
  std::string figure{};              // of the goal's metric, with its interval and its trials
  std::vector<std::string> lines{};  // its limits, what it gives up, and its rivals
  std::vector<std::string> caveats{};
  std::vector<std::string> recipe{};  // runs it without nightbench
};
AnswerText answer_text(const SweepAnswer& sweep, const Answer& answer);

// "The gate fails: ...".
std::string gate_verdict_text(const SweepAnswer& sweep);
// A row for each pair and metric. For people, those that fail come first.
Table gate_table(const SweepAnswer& sweep, TableFormat format);

// For a terminal, wrapped to `width` except for commands.
std::string answer_for_people(const SweepAnswer& sweep, size_t width);
// A row for each hardware class and value of `per`, or those of gate_table().
Table answer_table(const SweepAnswer& sweep, TableFormat format);

// The brief's one row, with the column `question`: null, or the answer's rows and what decides the sweep's
// exit code.
Table summary_for_programs(const Brief& brief, const std::optional<SweepAnswer>& sweep);

}  // namespace nightbench
