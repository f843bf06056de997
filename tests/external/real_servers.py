"""Measures SmolLM2-135M-Instruct on real servers, in one sweep, through a coordinator and an agent.

real_servers.py NIGHTBENCH GGUF SERVER...    with each server's program on the PATH
"""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from hub_fleet import why_unreachable
from other_engines import expect
from smollm2_gguf import MODEL

PROMPT, REPLY = 64, 8
TAKES_GGUF = {"llama.cpp", "ollama"}
# These have no way to ignore the end of a text.
MAY_STOP_EARLY = {"ollama", "mlx-lm"}
SUMMARY = """
SELECT json_extract(params, '$.server'),
       json_extract(environment, '$."library ' || json_extract(params, '$.server') || '"'),
       count(DISTINCT result_id), min(prompt_tokens), max(prompt_tokens),
       min(output_tokens), max(output_tokens),
       round(1000 * avg(ttft)), round(1000 * avg(tpot), 1), group_concat(DISTINCT flags)
FROM results JOIN setups USING (result_id) JOIN requests USING (result_id) WHERE NOT warmup GROUP BY 1
"""


def run_sweep(program: str, folder: Path, sweep: dict[str, object]) -> None:
    environment = os.environ | {
        "NIGHTBENCH_DB": str(folder / "r.db"),
        "NIGHTBENCH_CACHE_DIR": str(folder / "cache"),
    }
    (folder / "s.yaml").write_text(json.dumps(sweep))
    with contextlib.ExitStack() as running:

        def start(*arguments: str) -> None:
            process = running.enter_context(subprocess.Popen([program, *arguments], env=environment))
            running.callback(process.terminate)

        start("coordinator", "--listen", "tcp://127.0.0.1:0")
        token = subprocess.check_output([program, "invite"], env=environment, text=True).strip()
        start("agent", "--join", token, "--state-dir", str(folder / "agent"))
        if subprocess.run(
            [program, "submit", str(folder / "s.yaml"), "--wait"], env=environment, timeout=3600
        ).returncode:
            subprocess.run([program, "logs", "last", "--failed"], env=environment)


def main(program: str, gguf: str, servers: list[str]) -> None:
    if reason := why_unreachable():
        print(f"SKIPPED: the real servers, since the hub cannot be reached: {reason}")
        return
    rows = [{"server": name, "model": gguf if name in TAKES_GGUF else f"hf:{MODEL}"} for name in servers]
    params = {"engine": "server", "device": "cpu", "prompt_len": PROMPT, "new_tokens": REPLY, "requests": 4}
    sweep = {"params": params, "zip": [rows], "matrix": {"concurrency": [1, 2]}, "trials": 1, "reruns": 0}
    with tempfile.TemporaryDirectory() as scratch:
        run_sweep(program, Path(scratch), sweep)
        with contextlib.closing(sqlite3.connect(Path(scratch, "r.db"))) as database:
            failures = database.execute(
                "SELECT params, status, error FROM results WHERE status != 'ok'"
            ).fetchall()
            starts = database.execute(
                "SELECT count(DISTINCT median) FROM metrics WHERE metric = 'startup.latency'"
            ).fetchone()
            summaries = database.execute(SUMMARY).fetchall()
    expect(not failures, failures)
    expect(starts == (len(servers),) and len(summaries) == len(servers), (starts, summaries))
    for summary in summaries:
        server, version, results, shortest, longest, fewest, most, ttft, tpot, flags = summary
        times = f"TTFT {ttft} ms, TPOT {tpot} ms"
        print(f"{server} {version}: prompts of {shortest} to {longest} tokens, {times}, {flags}")
        expect(version and results == 2 and "cached" not in flags, summary)
        expect(0.95 * PROMPT <= shortest <= longest <= 1.05 * PROMPT, summary)
        expect(most <= REPLY and (fewest == REPLY or server in MAY_STOP_EARLY), summary)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
