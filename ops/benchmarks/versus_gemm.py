"""The CPU engine's matrix product against oneDNN's, with prepacked weights, and NumPy's OpenBLAS.

    OMP_NUM_THREADS=1 versus_gemm.py PROGRAMS

The shapes are those of a prefill of 256 tokens in fp32. It needs peers/requirements.txt.
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from turns import Server, figure, print_header, print_row, take_turns

ROWS, ROUNDS, LONG_ENOUGH = 256, 15, 0.1
# The outputs and the depth of an MLP's two kinds of matrix, in SmolLM2-135M and in llama-1b.
SHAPES = [(1536, 576), (576, 1536), (8192, 2048), (2048, 8192)]


def operations_a_second(operations: int, multiply: Callable[[], object]) -> float:
    products, start = 0, time.perf_counter()
    while time.perf_counter() < start + LONG_ENOUGH:
        multiply()
        products += 1
    return products * operations / (time.perf_counter() - start)


def print_shape(engine: Server, outputs: int, depth: int) -> None:
    inputs, weights = torch.full((ROWS, depth), 0.5), torch.full((outputs, depth), 0.5)
    packed = torch.ops.mkldnn._reorder_linear_weight(weights, ROWS)
    out = np.zeros((ROWS, outputs), np.float32)
    peers = {
        "oneDNN": partial(torch.ops.mkldnn._linear_pointwise, inputs, packed, None, "none", [], ""),
        "OpenBLAS": partial(np.matmul, inputs.numpy(), weights.numpy().T, out=out),
    }
    timed = partial(operations_a_second, 2 * ROWS * outputs * depth)
    runs: dict[str, Callable[[], float]] = {name: partial(timed, peer) for name, peer in peers.items()}
    found = take_turns(runs | {"ours": partial(engine.ask, [ROWS, outputs, depth])}, ROUNDS)
    ratios = [[a / b for a, b in zip(found["ours"], found[name], strict=True)] for name in peers]
    speed = f"{statistics.median(found['ours']) / 1e9:.0f}"
    print_row(f"{outputs} by {depth}", speed, *(figure(ratio, "{:.2f}x", 1) for ratio in ratios))


def main(programs: Path) -> None:
    print_header("outputs by depth", "GFLOP/s", "against oneDNN", "against OpenBLAS")
    with Server(programs / "nightbench-products") as engine:
        for outputs, depth in SHAPES:
            print_shape(engine, outputs, depth)
    print()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
