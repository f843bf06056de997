"""Runs each `nightbench` line of the pages' sh blocks, in order, and checks what the pages show.

    manual.py PAGE...             docs/commits.md has to be among them
    manual.py --update PAGE...    only rewrites the generated tables

A page starts with the same small history, and has its placeholders filled from that. A model from the hub
becomes a tiny one, every address loopback, and `slurm` a dry run. Lines that need sudo are not run.

- A text block right after an sh block is what the last `nightbench` line printed, figures aside (see MASKS).
  Each line shown has to be printed, in that order. Other lines may come between, since a noisy machine adds
  warnings. `...` stands for any lines, or within a line for any text.
- A table right after `<!-- output of: nightbench ARGS -->` is exactly that command's standard output.
- A YAML block is a valid sweep or config file.
"""

import difflib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

CMAKE = """cmake_minimum_required(VERSION 3.22)
project(bench NONE)
configure_file(bench bench COPYONLY)
"""
BENCH = """#!/bin/sh
echo '{"event": "samples", "metric": "decode.throughput", "unit": "tokens/s", "values": [%d.'$$']}' \\
  >> "$NIGHTBENCH_EVENTS"
"""
# What a command that keeps running says once it is up.
READY = {"coordinator": "agents reach it", "agent": "connected to", "serve": "Ctrl-C"}
EXAMPLE = re.compile(r"^```sh\n((?:(?!```).*\n)*)```\n(?:\n*```text\n((?:(?!```).*\n)*)```$)?", re.MULTILINE)
GENERATED = re.compile(r"^(<!-- output of: (nightbench .*) -->\n+)((?:\|.*\n)*)", re.MULTILINE)
NUMBER = r"[-+]?\d+(?:[.,:]\d+)*(?:e[-+]?\d+)?(?: ?(?:[nuµm]?s|min|[hdx%]|[kKMGT]?i?B|[kMG])(?!\w))?"
# What differs from run to run or from machine to machine. It is replaced in the page and in the output.
MASKS = (
    (r"  (?:remarks|unsteady)$", ""),  # a column that a table has only after a noisy run
    (r"(?<![\w.:/])~?/[\w.@/-]*\w", "PATH"),
    (r"\b[a-z][\w.-]*-[0-9a-f]{8}\b", "#"),  # a hardware class
    (r"(?<!\d\.)\b[0-9a-f]{7,}\b(?:-dirty)?", "#"),
    (r"\d{4}-\d\d-\d\d(?:[T ][\d:.]+Z?)?", "#"),
    (rf"(?<![\w.]){NUMBER}", "#"),
    (r"# \[#, #\]", "#"),
    (r"[-=]{3,}|[─-▟]+", " "),  # rules and bars
    (r"\s+", " "),
)
# In a page these match any text: an ellipsis, a host called lab-N, and the name of a processor.
WILDCARD = re.compile(r"\.\.\.|\blab-\d+|\b(?:AMD|Intel|Apple M)[\w@. -]*?(?:\(.*?\)|(?=,|  |$))")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)


def sh(line, codes=(0,), stderr=subprocess.PIPE):
    done = subprocess.run(["bash", "-c", line], stdout=subprocess.PIPE, stderr=stderr, text=True, timeout=600)
    output = done.stdout + (done.stderr or "")
    assert done.returncode in codes, f"{line}\nexited with {done.returncode}:\n{output}"
    return done.stdout.strip()


def mask(line):
    for pattern, replacement in MASKS:
        line = re.sub(pattern, replacement, line)
    return line.strip()


def first_missing(shown, output):
    """The first line of `shown` that `output` does not have in its turn, or None."""
    printed = map(mask, output.splitlines())
    for line in shown.splitlines():
        parts = [re.escape(mask(part)) for part in WILDCARD.split(tiny(line))]
        if any(parts) and not any(re.fullmatch(".*".join(parts), candidate) for candidate in printed):
            return line
    return None


def with_fresh_tables(page):
    return GENERATED.sub(lambda table: f"{table[1]}{sh(table[2])}\n", page.read_text())


def check_tables(page):
    fresh = with_fresh_tables(page).splitlines()
    changes = "\n".join(difflib.unified_diff(page.read_text().splitlines(), fresh, n=0, lineterm=""))
    assert not changes, f"{page.name} has a stale table; run manual.py --update {page}\n{changes}"


def tiny(text):
    return re.sub(r"hf:[\w./-]+", "SmolLM2", text)


def make_history(nightly):
    """In the working folder. Returns what the placeholders stand for."""
    sh("git init -q -b main && git config user.name test && git config user.email test@example.org")
    Path("CMakeLists.txt").write_text(CMAKE)
    for speed, day in ((1000, "2020-01-01"), (1001, "2020-01-02"), (500, time.strftime("%F"))):
        Path("bench").write_text(BENCH % speed)
        sh(f"chmod +x bench && git add . && GIT_COMMITTER_DATE='{day} 00:00' git commit -qm {speed}")
    sh("git tag v1.2 main~2 && git tag baseline v1.2 && git remote add origin . && git fetch -q origin")
    Path("nightly.yaml").write_text(nightly + "reruns: 0\n")
    sh("nightbench run nightly.yaml")
    sh("nightbench engine logits --model random:tiny --tokens 1")
    shutil.copytree(next(Path(os.environ["NIGHTBENCH_CACHE_DIR"]).rglob("config.json")).parent, "SmolLM2")
    params = {"model": "SmolLM2", "prompt_len": 4, "new_tokens": 4}
    sweep = {"params": params, "matrix": {"precision": ["fp32", "bf16"], "batch": [1, 2]}, "reruns": 0}
    Path("prepared.yaml").write_text(json.dumps(sweep))
    sh("nightbench run prepared.yaml && nightbench export sweep=last --as steps-json -o results.json")
    sh("nightbench export 'sweep=last and batch=1' --as steps-ms-json -o times.txt")
    Path("llama-bench.md").write_text(
        "| model | size | params | backend | threads | test | t/s |\n|---|---|---|---|---|---|---|\n"
        "| llama 1B Q8_0 | 1.22 GiB | 1.24 B | CPU | 2 | tg128 | 20.50 ± 0.10 |\n"
    )
    result = json.loads(sh("nightbench show last --record"))
    return {
        "RESULT": result["result_id"],
        "13693608": result["checkpoint"]["sha256"][:8],
        "path/to/model": "SmolLM2",
        "1a2b": sh("git rev-parse main~1"),
        "3c4d": sh("git rev-parse main"),
        "HASH": "$(head -1 table1.jsonl | sha256sum | cut -c1-64)",
        "tcp://0.0.0.0:7700": "tcp://127.0.0.1:0",
        "--bind 0.0.0.0": "--bind 127.0.0.1",
        "| mail -s done me@example.org": "",
        "openssl rand -hex 24": "echo 0123456789abcdef",
    }


def keep_running(line, stack, shown=""):
    """Returns what the command has printed once it is up, and has had time to print `shown`."""
    log = Path(f"{line.split()[1]}.log")
    with log.open("w") as output:
        process = subprocess.Popen(["bash", "-c", "exec " + line], stdout=output, stderr=output)
    stack.callback(process.wait)
    stack.callback(process.send_signal, signal.SIGINT)
    while READY[line.split()[1]] not in log.read_text():
        assert process.poll() is None, f"{line}\n{log.read_text()}"
        time.sleep(0.05)
    deadline = time.monotonic() + 20
    while first_missing(shown, log.read_text()) and time.monotonic() < deadline:
        time.sleep(0.05)
    return log.read_text()


def commands_of(page):
    """Each line of the sh blocks, with the output that the page shows for it, or ""."""
    for block, shown in EXAMPLE.findall(page.read_text()):
        lines = [tiny(line.split("  #")[0].strip()) for line in block.splitlines()]
        ours = [index for index, line in enumerate(lines) if line.startswith("nightbench ")]
        assert ours or not shown, f"{page.name} shows output, but no nightbench line to check, in:\n{block}"
        for index, line in enumerate(lines):
            yield line, shown if [index] == ours[-1:] else ""


def run_page(page, placeholders, stack):
    commands = list(commands_of(page))
    lines = [line for line, _ in commands]
    if "nightbench init" not in lines:
        shutil.copy("prepared.yaml", "sweep.yaml")
    if any("gpu-box" in line for line in lines):
        keep_running("nightbench coordinator --listen tcp://127.0.0.1:0", stack)
        keep_running("nightbench agent --name gpu-box --join $(nightbench invite)", stack)
    count = 0
    for line, shown in commands:
        for placeholder, value in placeholders.items():
            line = line.replace(placeholder, value)
        if not line.startswith(("nightbench ", "echo ")):
            continue
        count += 1
        command = line.split()[1]
        if command in READY:
            port = " --port 0" if command == "serve" else ""
            output = keep_running(line.removesuffix("&") + port, stack, shown)
        elif command == "invite":
            placeholders = placeholders | {"TOKEN": sh(f"{line} 2> invite.log")}
            output = f"{placeholders['TOKEN']}\n{Path('invite.log').read_text()}"
        else:
            line += " --dry-run" if command == "slurm" else ""
            output = sh(line, (1,) if "--fail-if" in line else (0,), subprocess.STDOUT)
        missing = first_missing(shown, output)
        assert not missing, f"{page.name} shows the line\n{missing}\nbut `{line}` printed:\n{output}"
    return count


def check_yaml(text):
    file = Path("block.yaml")
    if text.startswith("version: 1\ndb:"):
        file.write_text(text)
        sh("NIGHTBENCH_CONFIG=block.yaml nightbench slurm --dry-run")
        return
    file.write_text(tiny(text) + ("" if "params" in text else "params: {model: SmolLM2}\n"))
    Path("engine.py").touch()
    for gguf in map(Path, re.findall(r"models/[\w.-]+\.gguf", text)):
        gguf.parent.mkdir(exist_ok=True)
        gguf.touch()
    sh("nightbench plan block.yaml")
    if "hf:" in text and "engine" not in text:
        sh("nightbench run block.yaml --set trials=1 --set reruns=0 --set new_tokens=4")


def main(pages):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name, "home")
        for variable in [key for key in os.environ if key.startswith(("NIGHTBENCH_", "XDG_"))]:
            del os.environ[variable]
        os.environ.update(HOME=str(home), NIGHTBENCH_CACHE_DIR=f"{name}/cache", HF_HUB_OFFLINE="1")
        os.environ.update(NIGHTBENCH_LOCK_DIR=name, NIGHTBENCH_SYSTEM_ROOT=name, CUDA_VISIBLE_DEVICES="")
        (home / "work").mkdir(parents=True)
        os.chdir(home / "work")
        placeholders = make_history(blocks(next(page for page in pages if page.stem == "commits"), "yaml")[0])
        shutil.copytree(home, f"{name}/start", ignore=shutil.ignore_patterns("socket"))
        for page in pages:
            shutil.rmtree(home)
            shutil.copytree(f"{name}/start", home)
            os.chdir(home / "work")
            check_tables(page)
            with ExitStack() as stack:
                commands = run_page(page, placeholders, stack)
            for text in blocks(page, "yaml"):
                check_yaml(text)
            print(f"ok: {page.name}: {commands} commands, {len(blocks(page, 'yaml'))} files", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--update":
        for path in map(Path, sys.argv[2:]):
            path.write_text(with_fresh_tables(path))
    else:
        main([Path(page).resolve() for page in sys.argv[1:]])
