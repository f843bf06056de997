"""Has commands write real tools' result files, and holds each job's outcome to what the file says.

    written_files.py NIGHTBENCH FOLDER

The files in FOLDER are not part of this repository.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path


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

    checks = {
        "39 failed requests fail the job": statuses
        == {"40-of-40": {"ok": 6}, "39-of-40-failed": {"failed": 6}},
        "that run is not the best": "run=39" not in served.stderr.split("Not ok")[0],
        "it fires the gate": gate.returncode == 1,
        "progress lines hide no figure": speeds == {"prefill.throughput": 1000, "decode.throughput": 50},
    }
    for name, holds in checks.items():
        print(f"{'ok' if holds else 'FAILED'}: {name}")
    return not all(checks.values())


if __name__ == "__main__":
    sys.exit(main())
