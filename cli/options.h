#pragma once

#include <string>

namespace nightbench {

struct Option {
  enum class Count { optional, required, repeated, one_or_more, two_values };

  std::string name;  // "--flag", or a positional argument's "NAME"
  // The value's name in the help, or empty for a switch; remote users cannot give a FILE or PATH.
  std::string value;
  std::string help;
  Count count = Count::optional;

  bool is_required() const { return count == Count::required || count == Count::one_or_more; }
  bool repeats() const { return count == Count::repeated || count == Count::one_or_more; }
};

// Every command has this option.
inline const Option kDatabaseOption{
    "--db", "FILE",
    "The database (default: NIGHTBENCH_DB, else the login's, else the config file's, else in the "
    "user's data folder)"};

// Options that mean the same in every command that has them.
inline const Option kTagOption{"--tag", "TAG", "A tag for run_on to ask for", Option::Count::repeated};
inline const Option kCacheDirOption{"--cache-dir", "DIR", "For checkpoints and remembered hashes"};
inline const Option kIdleForOption{"--idle-for", "DURATION",
                                   "How long an agent with --exit-when-idle waits for a job (default: 1m)"};
inline const Option kAllowCommandsOption{"--allow-commands", "",
                                         "Run sweeps' own commands, builds and Python, as this user"};
inline const Option kSecretOption{"--secret", "NAME",
                                  "A variable that jobs get if their sweep lists it under secrets",
                                  Option::Count::repeated};
inline const Option kSetOption{"--set", "KEY=VALUE",
                               "Fix a parameter (a [list] is an axis), or a key such as trials",
                               Option::Count::repeated};
inline const Option kFormatOption{"--format", "FORMAT", "table (the default), json, csv or markdown"};
inline const Option kOutputOption{"-o", "FILE", "Where to write it (default: standard output)"};
inline const Option kForceOption{"--force", "", "Replace that file even if nightbench did not write it"};
inline const Option kMarginOption{"--margin", "PERCENT", "A difference too small to matter (default: 2%)"};
inline const Option kBetterOption{"--better", "WAY",
                                  "higher or lower, for a metric of your own whose unit does not tell"};
inline const Option kPythonOption{
    "--python", "PROGRAM",
    "For engine: pytorch (default: NIGHTBENCH_PYTHON, else the one it is installed in, or python3)"};
inline const Option kLlamaBenchOption{
    "--llama-bench", "PROGRAM",
    "For engine: llama.cpp (default: NIGHTBENCH_LLAMA_BENCH, else its environment's, or the PATH's)"};
inline const Option kPriceOption{
    "--price", "AMOUNT",
    "What this machine costs for an hour, in any currency; results then have a cost for a million tokens"};
inline const Option kSweepOption{"SWEEP", "", "An id, a name or last (the default)"};
inline const Option kUntilOption{"--until", "TIME",
                                 "Stop by then, such as 07:00 here, or after 8h; what is left ends skipped"};
inline const Option kCacheLimitOption{"--cache-limit", "SIZE",
                                      "For checkpoints that are fetched, made or uploaded (default: 200GiB)"};
inline const Option kOnFinishOption{
    "--on-finish", "COMMAND",
    "A shell line to run when a sweep ends, with its summary as JSON on standard input"};
inline const Option kWebhookOption{"--webhook", "URL",
                                   "Where to POST that JSON (default: NIGHTBENCH_WEBHOOK)"};
inline const Option kSlotsOption{"--slots", "N",
                                 "Run N jobs at once on a device; those that overlap are flagged shared"};

inline constexpr int kMostSlotsADevice = 256;

}  // namespace nightbench
