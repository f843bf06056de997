#include "formats/repeats.h"

#include <algorithm>
#include <cmath>

#include "core/metrics.h"

namespace nightbench {
namespace {

using Namesakes = std::vector<Measurement*>;

std::map<std::string, Namesakes> by_circumstances(std::vector<Measurement>& measurements) {
  std::map<std::string, Namesakes> groups;
  for (Measurement& measurement : measurements) {
    const Result& result = measurement.result;
    groups[canonical_json({result.origin->format, encode(result.params), encode(result.origin->hardware),
                           encode(result.machine_name), encode(result.code.commit),
                           encode(result.checkpoint)})]
        .push_back(&measurement);
  }
  return groups;
}

// vLLM does not record the lengths that were asked for, nor SGLang the number of requests, so only the counts
// show that they were changed.
bool has_same_lengths(const Result& a, const Result& b) {
  constexpr double kMostChange = 0.1;
  return std::ranges::all_of(
      std::array{"prompt_tokens", "output_tokens", "completed"}, [&](std::string_view metric) {
        if (metric == "completed" && (a.params.contains("requests") || a.params.contains("duration")))
          return true;
        const auto ours = trial_value(a, std::string(metric));
        const auto theirs = trial_value(b, std::string(metric));
        return !ours || !theirs || std::abs(*ours - *theirs) <= kMostChange * std::max(*ours, *theirs);
      });
}

// Returns whether the namesakes, all of one section, are of more than one benchmark.
bool number_occurrences(const Namesakes& namesakes) {
  struct Benchmark {
    const Result* first;
    size_t number;
  };
  std::map<size_t, size_t> entries;                   // how many each document has had so far
  std::map<size_t, std::vector<Benchmark>> by_entry;  // by their place among the namesakes in a document
  std::vector<size_t> numbers;
  size_t count = 0;
  for (const Measurement* measurement : namesakes) {
    std::vector<Benchmark>& known = by_entry[entries[measurement->document]++];
    const auto same = std::ranges::find_if(known, [&](const Benchmark& benchmark) {
      return has_same_lengths(*benchmark.first, measurement->result);
    });
    numbers.push_back(same != known.end()
                          ? same->number
                          : known.emplace_back(Benchmark{&measurement->result, ++count}).number);
  }
  for (size_t i = 0; i < namesakes.size() && count > 1; ++i)
    namesakes[i]->set_parameter("occurrence", numbers[i]);
  return count > 1;
}

}  // namespace

void keep_apart(std::vector<Measurement>& measurements, Notes& notes) {
  std::map<int, size_t> section_numbers;
  for (const Measurement& measurement : measurements)
    section_numbers.try_emplace(measurement.section, section_numbers.size() + 1);
  for (const auto& entry : by_circumstances(measurements)) {
    std::map<int, Namesakes> by_section;
    for (Measurement* measurement : entry.second) by_section[measurement->section].push_back(measurement);
    for (const auto& [section, namesakes] : by_section) {
      if (number_occurrences(namesakes))
        notes.insert(
            "some rows have the same settings and may not be repeats, so occurrence=1, 2... keeps them "
            "apart");
      if (by_section.size() == 1) continue;
      for (Measurement* measurement : namesakes)
        measurement->set_parameter("section", section_numbers.at(section));
      notes.insert(
          "parts of the file have the same settings and may not be repeats, so section=1, 2... keeps them "
          "apart");
    }
  }
}

}  // namespace nightbench
