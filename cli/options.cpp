#include "cli/options.h"

namespace nightbench {

Option database_option() {
  return {"--db", "FILE",
          "The database (default: NIGHTBENCH_DB, else the login's, else the config file's, else in the "
          "user's data folder)"};
}

Option tag_option() { return {"--tag", "TAG", "A tag for run_on to ask for", Option::Count::repeated}; }

Option cache_dir_option() { return {"--cache-dir", "DIR", "For checkpoints and remembered hashes"}; }

Option idle_for_option() {
  return {"--idle-for", "DURATION", "How long an agent with --exit-when-idle waits for a job (default: 1m)"};
}

Option allow_commands_option() {
  return {"--allow-commands", "", "Run sweeps' own commands, builds and Python, as this user"};
}

Option secret_option() {
  return {"--secret", "NAME", "A variable that jobs get if their sweep lists it under secrets",
          Option::Count::repeated};
}

Option sweep_file_option() { return {"SWEEP_FILE", "", "The sweep's YAML file", Option::Count::required}; }

Option set_option() {
  return {"--set", "KEY=VALUE", "Fix a parameter (a [list] is an axis), or a key such as trials",
          Option::Count::repeated};
}

Option format_option() { return {"--format", "FORMAT", "table (the default), json, csv or markdown"}; }

Option output_option() { return {"-o", "FILE", "Where to write it (default: standard output)"}; }

Option force_option() { return {"--force", "", "Replace that file even if nightbench did not write it"}; }

Option margin_option() { return {"--margin", "PERCENT", "A difference too small to matter (default: 2%)"}; }

Option better_option() {
  return {"--better", "WAY", "higher or lower, for a metric of your own whose unit does not tell"};
}

Option python_option() {
  return {"--python", "PROGRAM", "For engine: pytorch (default: NIGHTBENCH_PYTHON, else python3)"};
}

Option llama_bench_option() {
  return {"--llama-bench", "PROGRAM",
          "For engine: llama.cpp (default: NIGHTBENCH_LLAMA_BENCH, else on the PATH)"};
}

Option sweep_option() { return {"SWEEP", "", "An id, a name or last (the default)"}; }

Option until_option() {
  return {"--until", "TIME", "Stop by then, such as 07:00 here, or after 8h; what is left ends skipped"};
}

Option cache_limit_option() {
  return {"--cache-limit", "SIZE", "For checkpoints that are fetched, made or uploaded (default: 200GiB)"};
}

Option on_finish_option() {
  return {"--on-finish", "COMMAND",
          "A shell line to run when a sweep ends, with its summary as JSON on standard input"};
}

Option webhook_option() {
  return {"--webhook", "URL", "Where to POST that JSON (default: NIGHTBENCH_WEBHOOK)"};
}

Option slots_option() {
  return {"--slots", "N", "Run N jobs at once on a device; those that overlap are flagged shared"};
}

}  // namespace nightbench
