"""A database of real and imported results, and `serve` over it."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HOSTILE = "<script>alert(1)</script>"
TINY = {"model": "random:tiny", "prompt_len": 4, "new_tokens": 12, "warmup": 1, "repeats": 2}
GRID = {"name": "grid", "params": TINY, "matrix": {"batch": [1, 2, 4], "precision": ["fp32", "bf16"]}}
BUCKETS = {
    "name": "buckets",
    "params": TINY | {"compile": True, "max_sequence_len": 16},
    "matrix": {"dynamic_length_multiplier": [2, 8]},
}
ADAPTIVE = {
    "model_type": "llama",
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "refinement": {"expert_size": 32, "shared_size": 32},
}
POLICIES = {
    "name": "policies",
    "params": TINY | {"model": "random:adaptive"},
    "matrix": {"policy": ["forced_single", "dense_forced"], "budget": [1, 2]},
}
TROUBLE = {
    "name": HOSTILE,
    "params": {"engine": "command", "command": ["sh", "-c", 'echo "$0" >&2; test "$0" = a', "{word}"]},
    "matrix": {"word": ["a", HOSTILE]},
}

NIGHTLY_BENCH = """
import json, os, random, sys
with open(f"runs{sys.argv[1]}", "a") as runs:
    runs.write(".")
    random.seed(f"{sys.argv[1]} {runs.tell()}")
time = random.gauss(100, 1) * (float(open("slowdown").read()) if sys.argv[1] == "2" else 1)
with open(os.environ["NIGHTBENCH_EVENTS"], "a") as events:
    print(json.dumps({"event": "samples", "metric": "time", "unit": "ms", "values": [time]}), file=events)
"""


class Night:
    def __init__(self, folder: Path):
        self.folder = folder
        self.environment = os.environ | {
            "NIGHTBENCH_DB": str(folder / "results.db"),
            "NIGHTBENCH_CACHE_DIR": str(folder / "cache"),
            "NIGHTBENCH_LOCK_DIR": str(folder),
        }

    def start(self, *words):
        return subprocess.Popen(
            [os.environ["NIGHTBENCH"], *words],
            cwd=self.folder,
            env=self.environment,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def call(self, *words, code=0):
        with self.start(*words) as process:
            out, err = process.communicate()
        assert process.returncode == code, err
        return out

    def sweep_file(self, sweep):
        (self.folder / "sweep.yaml").write_text(json.dumps({"trials": 2, "reruns": 0} | sweep))
        return "sweep.yaml"

    def fill(self):
        (self.folder / "adaptive").mkdir()
        (self.folder / "adaptive/config.json").write_text(json.dumps(ADAPTIVE))
        for sweep, layout in ((BUCKETS, "steps-json"), (POLICIES, "policy-json")):
            self.call("run", self.sweep_file(sweep))
            file = f"imported-{sweep['name']}.json"
            self.call("export", "sweep=last", "--as", layout, "-o", file)
            self.call("import", file)
        self.call("run", self.sweep_file(TROUBLE), code=1)
        self.call("run", self.sweep_file(GRID))
        self.call("run", self.sweep_file(GRID | {"trials": 6}))

    def run_nightly(self, slowdown):
        """Of three points with 1% of seeded noise, the second of which is slowed."""
        (self.folder / "bench.py").write_text(NIGHTLY_BENCH)
        (self.folder / "slowdown").write_text(str(slowdown))
        params = {"engine": "command", "command": [sys.executable, "bench.py", "{x}"]}
        self.call(
            "run",
            self.sweep_file({"name": "nightly", "params": params, "matrix": {"x": [1, 2, 3]}, "trials": 6}),
        )

    @contextmanager
    def running(self, *words):
        with self.start(*words) as process:
            try:
                yield process
            finally:
                process.send_signal(signal.SIGINT)
                process.communicate()

    @contextmanager
    def served(self, *options):
        """Its URL, with no slash at the end."""
        with self.running("serve", "--port", "0", *(options or ["--no-token"])) as server:
            said = server.stderr.readline()
            found = re.search(r"(http://\S+)/$", said)
            assert found, said
            yield found[1]
