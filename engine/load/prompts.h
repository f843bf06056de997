#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/serving/load_params.h"
#include "engine/serving/workload_file.h"

namespace nightbench {

// How words turn into a server's tokens.
struct PromptScale {
  // Common English words of four letters. Each is one token, with a space before it, in most vocabularies.
  static std::vector<std::string> all_words();

  std::vector<std::string> words = all_words();  // those that prompts are made of
  double tokens_a_word = 1;
  double overhead = 0;  // what the server adds to a prompt: a chat template, or a first token
};

// Makes a point's conversations on demand. Their lengths and nearly all their text follow from the seed. Only
// their first words follow from a `salt`, which keeps one run's prompts out of the prefix cache for the next.
class Prompts {
 public:
  static constexpr size_t kSaltWords = 4;

  // `file` is empty for random prompts. `job_salt` is for `shared_prefix`, which warm-ups share too. Throws
  // an input error if random prompts would be too short for what the server adds.
  Prompts(const LoadParams& load, const std::optional<WorkloadFile>& file, PromptScale scale, uint64_t seed,
          uint64_t job_salt);

  // Every turn has its messages and max_tokens. A file that has run out starts again, with other first words.
  Conversation conversation(size_t index, uint64_t salt) const;
  size_t turns(size_t index) const;

  // What a server should report of a conversation's first request.
  struct Expected {
    std::optional<double> prompt_tokens;  // unknown for a file's own text
    double fewest_tokens = 0;             // that such text can come to in any vocabulary
    std::optional<double> most_cached;    // unknown for a file's own text
  };
  // Call it for the conversations of a run in order. `blocks` gathers those of a trace that have been sent.
  Expected expected(size_t index, std::set<std::pair<size_t, int64_t>>& blocks) const;

 private:
  size_t prompt_tokens(size_t index) const { return spread(load_.prompt_len, index, 1); }
  size_t spread(size_t length, size_t index, uint64_t stream) const;
  size_t words_for(double tokens) const;
  void add_words(std::string& text, size_t count, uint64_t salt, uint64_t seed) const;
  std::string traced_prompt(const TracedRequest& traced, size_t index, uint64_t salt) const;

  const LoadParams& load_;
  const std::optional<WorkloadFile>& file_;
  PromptScale scale_;
  uint64_t seed_;
  uint64_t job_salt_;
};

}  // namespace nightbench
