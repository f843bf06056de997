"""The peak memory of the engine's whole process, against 1.15 times its weights, plus its cache, plus 64 MB.

peak_memory.py NIGHTBENCH PRESET [PROMPT_LEN]...
"""

import sys

from effects import Experiment, measure

WEIGHTS = {"smollm2-135m": 134_515_008, "llama-1b": 1_235_814_400}
BYTES_A_WEIGHT = {"fp32": 4, "fp16": 2, "bf16": 2, "int8": 34 / 32, "int4": 18 / 32}


def main(program: str, preset: str, prompts: list[int]) -> None:
    print(f"{preset}\n\n| prompt | precision | weights, MB | cache | peak | share of the allowance |")
    print("|---" * 6 + "|")
    for prompt in prompts:
        params = {"model": f"random:{preset}", "device": "cpu", "threads": 2, "prompt_len": prompt}
        params |= {"new_tokens": 4, "warmup": 0, "repeats": 1}
        for result in measure(program, Experiment(params, "precision", list(BYTES_A_WEIGHT), []), trials=1):
            precision = result["params"]["precision"]
            cache, peak = result["metrics"]["cache_bytes"], result["metrics"]["peak_memory_bytes"]
            weights = WEIGHTS[preset] * BYTES_A_WEIGHT[precision]
            share = peak / (1.15 * weights + cache + 64e6)
            sizes = " | ".join(f"{size / 1e6:.0f}" for size in (weights, cache, peak))
            print(
                f"| {prompt} | {precision} | {sizes} | {share:.0%}{', MISSES' if share > 1 else ''} |",
                flush=True,
            )
    print()


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], [int(word) for word in sys.argv[3:]] or [256])
