#!/usr/bin/env bash
# shellcheck disable=SC2154  # `run` reads this file, and has set those variables
# The kit's steps. Each is a function whose output is its log. Lines that start with "> " go into the summary too.

python=${PYTHON:-python3}
llama_bench=${LLAMA_BENCH:-${NIGHTBENCH_LLAMA_BENCH:-llama-bench}}
device=${backend/apple/metal}
paths=LD_LIBRARY_PATH
[[ $(uname) != Darwin ]] || paths=DYLD_LIBRARY_PATH
libraries=$work/lib${!paths:+:${!paths}}

# The user's own database, settings, login and caches stay as they are.
unset NIGHTBENCH_TOKEN NIGHTBENCH_WEBHOOK "${!GTEST_@}"
echo "version: 1" >"$work/config.yaml"
export TMPDIR=$work/tmp XDG_DATA_HOME=$work/data NIGHTBENCH_CACHE_DIR=$work/cache NIGHTBENCH_CONFIG=$work/config.yaml
export NIGHTBENCH_DB=$work/sweep.db

ours() { env "$paths=$libraries" "$work/bin/$1" "${@:2}"; }
# Marks each line, or each that has that text, for the summary. sed would lose its buffer when a step is stopped.
shown() {
  local line
  while IFS= read -r line; do
    if [[ $line == *"${1:-}"* && $line != SKIPPED* ]]; then echo "> $line"; else echo "$line"; fi
  done
}
has_program() { command -v "$1" >/dev/null; }
# Runs a probe for up to 10 seconds. A stuck driver may not even let it be killed, so it is not waited for.
briefly() {
  local out=$work/probe-$RANDOM tenths
  "$@" >"$out" 2>/dev/null </dev/null &
  for ((tenths = 0; tenths < 100; ++tenths)); do
    kill -0 $! 2>/dev/null || { wait $! && cat "$out"; return; }
    sleep 0.1
  done
  kill -KILL $!
  return 1
}
# The folder that holds that package. Importing it could take many seconds.
site_of() {
  briefly "$python" -c 'import importlib.util, pathlib, sys
print(pathlib.Path(importlib.util.find_spec(sys.argv[1]).origin).parents[1])' "$1"
}

# Prints a script that starts another's program without the kit's libraries, which may be older than its own.
launcher_of() {
  local script=$work/start-${1##*/}
  printf '#!/usr/bin/env bash\nexec env %q %q "$@"\n' "$paths=${!paths:-}" "$(command -v "$1")" >"$script"
  chmod +x "$script"
  echo "$script"
}

# `step NAME SHARE FUNCTION...` adds a step, and `skip NAME WHY` says why there is none.
plan_steps() {
  local precision tool site
  step machine 15 describe_machine
  step conformance 110 check_conformance
  if [[ $backend == cuda ]]; then
    # One GPU for all steps, by a name that CUDA and NVML agree on.
    gpu=${CUDA_VISIBLE_DEVICES:-0}
    gpu=$(briefly nvidia-smi -i "${gpu%%,*}" --query-gpu=uuid --format=csv,noheader) && export CUDA_VISIBLE_DEVICES=$gpu
    # PyTorch brings its own cuBLAS, which will do where there is no other.
    if site=$(site_of torch) && [[ $(ldd "$work/bin/nightbench-roofline-cuda" | grep libcublas) == *"not found"* ]]; then
      libraries+=:$site/nvidia/cublas/lib:$site/nvidia/cu13/lib
    fi
    if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin:/opt/cuda/bin command -v compute-sanitizer); then
      for tool in memcheck racecheck synccheck initcheck; do step "$tool" 25 sanitize "$tool"; done
    else
      skip compute-sanitizer "since it is not on the PATH or in CUDA_HOME"
    fi
  fi
  step sweep 100 sweep_through_an_agent "$@"
  if [[ $backend == cuda ]]; then step sensors 5 check_sensors; fi
  for precision in "$@"; do step "roofline-$precision" 40 roofline "$precision"; done
  step shapes 40 time_shapes "${*: -1}"
  if site_of torch >/dev/null; then
    for precision in "$@"; do step "pytorch-$precision" 45 versus_pytorch "$precision"; done
  else
    skip pytorch "since $python does not have it"
  fi
  if has_program "$llama_bench" && has_program "$python"; then
    step llama.cpp 70 versus_llama_cpp
  else
    skip llama.cpp "since it needs $llama_bench, and $python to write a model"
  fi
  if [[ $backend == cuda ]]; then
    return
  elif site_of mlx_lm >/dev/null; then
    step mlx-lm 90 versus_mlx_lm "${*: -1}"
  else
    skip mlx-lm "since $python does not have it"
  fi
}

describe_machine() {
  uname -srm | shown
  if [[ $backend == cuda ]]; then
    nvidia-smi --query-gpu=name,driver_version,compute_cap,memory.total,enforced.power.limit --format=csv,noheader | shown
  fi
  # Its advice is no fault of the engine's.
  ours nightbench doctor || true
}

check_conformance() { ours "nightbench-conformance-$backend" "--gtest_filter=${KIT_TESTS:-*}" | shown PASSED; }

sanitize() {
  env "$paths=$libraries" "$sanitizer" --tool "$1" --error-exitcode 1 --print-limit 50 \
    "$work/bin/nightbench-conformance-cuda" "--gtest_filter=$(grep -v '^#' "$kit/sanitized_tests" | tr '\n' :)" | shown SUMMARY
}

# Also those of a step that ran out of time. It fails for a database with no result.
export_results() {
  local database name status=0
  for database in "$work"/*.db; do
    name=${database##*/}
    [[ ! -f $database ]] || ours nightbench export --db "$database" --as jsonl -o "$logs/${name%.db}.jsonl" || status=$?
  done
  return "$status"
}

# Fails unless all are ok.
report_results() {
  ours nightbench query sweep=last | shown
  ours nightbench sql --format csv "SELECT engine, status, error FROM results WHERE status != 'ok' GROUP BY 1, 2" |
    awk 'NR > 1 { print; bad = 1 } END { exit bad }'
}

# What nvidia-smi reads meanwhile, in the order that check_sensors.awk expects.
watch_gpu() {
  local fields=name,driver_version,memory.total,enforced.power.limit,clocks.sm,clocks.mem,memory.used,power.draw,utilization.gpu
  while nvidia-smi -i "$gpu" --query-gpu=$fields --format=csv,noheader,nounits; do sleep 0.25; done
}

# The coordinator listens only on loopback. `run` ends it, and the agent, with the step.
sweep_through_an_agent() {
  local token model=smollm2-135m precisions status=0
  [[ $preset != tiny ]] || model=tiny
  precisions=$(IFS=, && echo "$*")
  if [[ $backend == cuda ]]; then watch_gpu >"$logs/nvidia-smi.csv" & fi
  ours nightbench coordinator --listen tcp://127.0.0.1:0 >"$logs/coordinator.log" 2>&1 &
  until token=$(ours nightbench invite --uses 1 2>/dev/null); do
    kill -0 $! || { cat "$logs/coordinator.log" && return 1; }
    sleep 0.2
  done
  NIGHTBENCH_TOKEN=$token ours nightbench agent --name kit --state-dir "$work/agent" >"$logs/agent.log" 2>&1 &
  ours nightbench submit "random:$model" "device=$device" "precision=$precisions" compile=false,true prompt_len=128 \
    new_tokens=64 trials=1 reruns=0 quality=false --set run_on.wait=15s --wait || status=$?
  ours nightbench verify || status=$?
  report_results
  return $status
}

check_sensors() {
  figure() { echo "(SELECT $2 FROM metrics m WHERE m.result_id = r.result_id AND metric = '$1')"; }
  ours nightbench sql --format csv "SELECT json_extract(hardware, '\$.name'), json_extract(hardware, '\$.driver'),
      json_extract(hardware, '\$.memory') / 1048576.0, json_extract(hardware, '\$.power_limit'),
      $(figure gpu.core_clock median), $(figure gpu.memory_clock median), $(figure decode.max_vram max) / 1048576.0,
      ($(figure prefill.energy mean) + $(figure decode.energy mean)) / $(figure generate.latency mean),
      $(figure decode.max_allocated max) / 1048576.0
    FROM results r WHERE status = 'ok'" | tail -n +2 >"$logs/recorded.csv"
  awk -f "$kit/check_sensors.awk" "$logs/nvidia-smi.csv" "$logs/recorded.csv" | shown
}

roofline() { ours "nightbench-roofline-$backend" "$preset" "$1" "$rounds" | shown; }

# On each side of where the engine changes kernels, and with graphs.
time_shapes() {
  local batch tokens
  {
    for batch in 1 4 5 16 64 65; do echo "{\"batch\": $batch, \"prompt_len\": 1, \"new_tokens\": 33}"; done
    echo '{"batch": 1, "prompt_len": 1, "new_tokens": 33, "compile": true}'
    for tokens in 64 65 2048; do echo "{\"prompt_len\": $tokens, \"new_tokens\": 2}"; done
  } >"$work/shapes"
  sed 's/.*/{"params": &}/' "$work/shapes" | ours "nightbench-roofline-$backend" "$preset" "$1" serve | {
    read -r _ || return 0
    while read -r shape <&3 && read -r speeds; do
      sed -E 's/.*"decode_tokens":([0-9]*).*"prefill_tokens":([0-9]*).*/prefill \2, decode \1 tokens\/s/' <<<"$speeds" |
        sed "s/^/> $1 $shape: /"
    done 3<"$work/shapes"
  }
}

versus_pytorch() {
  "$python" "$kit/versus_pytorch.py" "$backend" "$1" "$rounds" \
    env "$paths=$libraries" "$work/bin/nightbench-roofline-$backend" "$preset" "$1" serve | shown
}

# Takes the peer's engine, and then the rest of a sweep.
versus_engine() {
  local peer=$1 status=0
  shift
  export NIGHTBENCH_DB=$work/$peer.db
  ours nightbench run "$@" "engine=native,$peer" "device=$device" prompt_len=256 new_tokens=65 pair_on=engine trials=2 \
    reruns=0 quality=false || status=$?
  report_results
  return $status
}

versus_llama_cpp() {
  local size=1b
  [[ $preset != tiny ]] || size=tiny
  "$python" "$kit/seeded_gguf.py" $size "$work/seeded-Q4_K_M.gguf"
  versus_engine llama.cpp "$work/seeded-Q4_K_M.gguf" --llama-bench "$(launcher_of "$llama_bench")"
}

versus_mlx_lm() { versus_engine mlx-lm "random:$preset" "precision=$1" --python "$(launcher_of "$python")"; }
