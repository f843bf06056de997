#pragma once

#include <string>

namespace nightbench {

struct Option {
  enum class Count { optional, required, repeated, one_or_more };

  std::string name;  // "--flag", or a positional argument's "NAME"
  // The value's name in the help, or empty for a switch; remote users cannot give a FILE or PATH.
  std::string value;
  std::string help;
  Count count = Count::optional;

  bool is_required() const { return count == Count::required || count == Count::one_or_more; }
  bool repeats() const { return count == Count::repeated || count == Count::one_or_more; }
};

// Every command has this option.
Option database_option();
// Options that mean the same in every command that has them.
Option tag_option();
Option cache_dir_option();
Option idle_for_option();
Option allow_commands_option();
Option secret_option();
Option sweep_file_option();
Option set_option();
Option format_option();
Option output_option();
Option force_option();
Option margin_option();
Option better_option();
Option python_option();
Option llama_bench_option();
Option slots_option();
Option sweep_option();
Option until_option();
Option cache_limit_option();
Option on_finish_option();
Option webhook_option();
inline constexpr int kMostSlotsADevice = 256;

}  // namespace nightbench
