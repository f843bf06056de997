"""One form of one peer, answering lines of JSON.

    serve.py PEER FORM CHECKPOINT FILES THREADS

It prints a line when it has loaded. {batch, prompt, steps, spare} is answered with the tokens a second of
decode, or with no steps of prefill. With `spare` positions, the context is filled once and then kept.
{texts, prompt, file} saves the logits of each text, from the prompt's last token on.
"""

import importlib
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

# No peer may report its use, or ask the hub.
QUIET = [
    "OPENVINO_TELEMETRY_OPTOUT",
    "NNCF_CI",
    "ORT_DISABLE_TELEMETRY",
    "HF_HUB_OFFLINE",
    "HF_HUB_DISABLE_PROGRESS_BARS",
]


def main(name: str, form: str, checkpoint: Path, files: Path, threads: int) -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    files.mkdir(parents=True, exist_ok=True)
    os.dup2(os.open(files / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 1)
    os.environ |= dict.fromkeys(QUIET, "1") | {"TORCHINDUCTOR_CACHE_DIR": str(files / "inductor")}
    peer = importlib.import_module(f"{name}_peer").Peer(checkpoint, files, threads, *form.split())
    vocabulary = json.loads((checkpoint / "config.json").read_text())["vocab_size"]
    os.sync()  # or a new file would be written back while something is timed
    print("null", file=answers)
    contexts: dict[str, Callable[[int], float]] = {}
    for index, line in enumerate(sys.stdin):
        request = json.loads(line)
        if "texts" in request:
            np.save(request["file"], [peer.logits(text, request["prompt"]) for text in request["texts"]])
            print("null", file=answers)
            continue
        batch, length, steps = request["batch"], request["prompt"], request["steps"]
        # A prompt that is timed is new, so no cache has it. One that is not may be kept.
        prompts = np.random.default_rng(0 if steps else index).integers(3, vocabulary, size=(batch, length))
        if request["spare"] and line not in contexts:
            contexts = {line: peer.filled(prompts, request["spare"])}
        seconds = contexts[line](steps) if request["spare"] else peer.seconds(prompts, steps)
        print(batch * (steps or length) / seconds, file=answers)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4]), int(sys.argv[5]))
