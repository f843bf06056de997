"""Has commands write real tools' result files, imports others, and holds each outcome to what the file says.

    written_files.py NIGHTBENCH FOLDER

The files in FOLDER are not part of this repository.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

# For each file, a metric and its figure at each point.
IMPORTED = {
    "llama-bench-two-gpus-one-paste.md": ("decode.throughput", [20, 100]),
    "sglang-three-repeats.jsonl": ("e2el", [0.49]),
    "llama-bench-then-other-table.md": ("decode.throughput", [50]),
    "llama-bench-ot-regex-with-bar.md": ("decode.throughput", [20]),
    "llama-bench-json-died-after-first-test.json": ("prefill.throughput", [1000]),
    "llama-batched-bench.md": ("decode.throughput", [50, 80]),
    "vllm-serve-printed-summary.txt": ("ttft", [0.048]),
    "mlx-lm-benchmark.txt": ("decode.throughput", [50]),
}


def main():
    program, folder = sys.argv[1], Path(sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:

        def run(*arguments):
            command = [program, *arguments, "--db", "r.db"]
            return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)

        def sweep(name, command, **more):
            params = {"engine": "command", "command": command}
            Path(scratch, f"{name}.yaml").write_text(json.dumps({"params": params, "reruns": 0} | more))
            return run("run", f"{name}.yaml")

        def rows(*arguments):
            return json.loads(run(*arguments, "--format", "json").stdout)

        files = {"run": ["40-of-40", "39-of-40-failed"]}
        served = sweep(
            "served", ["cp", f"{folder}/vllm-serve-{{run}}.json", "out"], matrix=files, results="out"
        )
        statuses = {row["params"]["run"]: row["statuses"] for row in rows("query", "sweep=served")}
        gate = run("compare", *(f"run='{name}'" for name in files["run"]), "--fail-if-slower", "5%")
        sweep("progress", ["cat", f"{folder}/llama-bench-json-with-progress.log"], trials=1)
        speeds = {row["metric"]: row["median"] for row in rows("query", "sweep=progress")}

        def imports_as(name, metric, figures):
            run("import", folder / name)
            points = rows("query", f"sweep={Path(name).stem}", "--metric", metric)
            return sorted(row["median"] for row in points if row["median"] is not None) == figures

        imports = {f"{name} imports": imports_as(name, *known) for name, known in IMPORTED.items()}

    checks = {
        "39 failed requests fail the job": statuses
        == {"40-of-40": {"ok": 6}, "39-of-40-failed": {"failed": 6}},
        "that run is not the best": "run=39" not in served.stderr.split("Not ok")[0],
        "it fires the gate": gate.returncode == 1,
        "progress lines hide no figure": speeds == {"prefill.throughput": 1000, "decode.throughput": 50},
    }
    checks |= imports
    for name, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED'}: {name}")
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
