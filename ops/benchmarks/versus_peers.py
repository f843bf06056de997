"""The CPU engine's speed against OpenVINO GenAI, ONNX Runtime GenAI and PyTorch, on the same weights.

Each peer runs in a process of its own (see peers/serve.py), in the fastest of its forms for that case. It and
the engine take turns, and a figure is the median of the rounds' ratios.
"""

import argparse
import statistics
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from turns import (
    CASES,
    FLOATS,
    QUANTIZED,
    SPARE_POSITIONS,
    THREADS,
    Server,
    fastest,
    figure,
    print_header,
    print_row,
    take_turns,
)

# A peer may meet a row of 16 bits with wider weights. quantization_error.py measures what each quantized form
# loses.
FORMS = {
    "openvino": {
        "fp32": ["fp32 PA f32", "fp32 SDPA f32"],
        "fp16": ["fp16 PA f16", "fp16 SDPA f16"],
        "bf16": ["bf16 PA f16", "bf16 SDPA f16"],
        "int8": ["int8 PA", "int8 SDPA"],
        "int4": ["int4 PA", "int4 SDPA"],
    },
    "onnxruntime": {"fp32": ["fp32"], "fp16": ["fp32"], "bf16": ["fp32"], "int8": ["int8"], "int4": ["int4"]},
    "pytorch": {
        "fp32": ["fp32 plain", "fp32 onednn"],
        "fp16": ["fp16 plain", "fp32 onednn"],
        "bf16": ["bf16 plain", "fp32 onednn"],
        "int8": ["int8 packed"],
        "int4": ["int4 packed"],
    },
}
# The further forms at a long context, where the cache's type counts.
LONG_FORMS = {
    "openvino": {"int4": ["int4 PA f16"]},
    "pytorch": {"fp16": ["fp16 plain fp32"], "int4": ["int4 packed fp32"]},
}
CPU_FLAGS = set(Path("/proc/cpuinfo").read_text().split()) if Path("/proc/cpuinfo").exists() else set()
for kind, flags in {"bf16": {"avx512_bf16", "bf16"}, "fp16": {"avx512_fp16"}}.items():
    if CPU_FLAGS & flags:
        FORMS["pytorch"][kind].append(f"{kind} onednn")


def add_peer_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("--python", required=True, help="one that has peers/requirements.txt")
    parser.add_argument("--files", type=Path, required=True, help="where to keep the peers' converted models")
    parser.add_argument("--peers", nargs="*", choices=list(FORMS), default=list(FORMS))


def start_peer(
    options: argparse.Namespace, peer: str, form: str, checkpoint: Path, name: str = "real"
) -> Server:
    script = Path(__file__).parent / "peers" / "serve.py"
    server = Server(options.python, script, peer, form, checkpoint, options.files / name, str(THREADS))
    server.answer()
    return server


def print_rows(
    options: argparse.Namespace, engine: Server, checkpoint: Path, peer: str, precision: str
) -> None:
    names = [name for name in options.cases if precision in CASES[name].ratios]
    if not names:
        return
    forms = FORMS[peer][precision]
    if any(CASES[name].resumes for name in names):
        forms = forms + LONG_FORMS.get(peer, {}).get(precision, [])
    with ExitStack() as stack:
        servers = [
            stack.enter_context(start_peer(options, peer, form, checkpoint, options.preset)) for form in forms
        ]
        for name in names:
            case = replace(CASES[name], steps=min(CASES[name].steps, options.steps))
            request = {"batch": case.batch, "prompt": case.prompt, "steps": case.steps}
            request["spare"] = SPARE_POSITIONS if case.resumes else 0
            theirs = [partial(server.ask, request) for server in servers]
            ours = partial(engine.ask, case.request(precision))
            for run in *theirs, ours:
                run()
            best = fastest(list(theirs), 3)
            found = take_turns({"theirs": theirs[best], "ours": ours}, options.rounds)
            ratios = [
                a[f"{case.phase}_tokens"] / b for a, b in zip(found["ours"], found["theirs"], strict=True)
            ]
            speed = f"{statistics.median(found['theirs']):.1f}"
            print_row(
                name,
                precision,
                f"{peer}, {forms[best]}",
                speed,
                figure(ratios, "{:.2f}x", case.ratios[precision]),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_peer_arguments(parser)
    parser.add_argument("preset")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--steps", type=int, default=32, help="of decoding, at most 32")
    parser.add_argument("--precisions", nargs="+", choices=FLOATS + QUANTIZED, default=FLOATS + QUANTIZED)
    parser.add_argument("--cases", nargs="+", choices=list(CASES), default=list(CASES))
    options = parser.parse_args()
    with Server(options.programs / "nightbench-roofline-cpu", options.preset, "fp32", "serve") as engine:
        greeting = engine.answer()
        print(
            f"{options.preset}, {THREADS} threads, {greeting['instruction_set']}, {options.rounds} rounds\n"
        )
        print_header("case", "precision", "peer", "its tokens/s", "ratio")
        for precision in options.precisions:
            for peer in options.peers:
                print_rows(options, engine, Path(greeting["folder"]), peer, precision)
    print()


if __name__ == "__main__":
    main()
