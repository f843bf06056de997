"""The CPU engine against llama.cpp on the same GGUF: speed, memory, and the error that quantizing causes.

The engine runs at its default settings, and llama.cpp at its best, as in versus_llama_cpp.py. llama.cpp's own
converter and quantizer make the files, which are kept until the shape or llama.cpp changes.
"""

import argparse
import ctypes
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import llama_cpp
import llama_cpp_peer
from effects import Experiment, measure
from quantization_error import (
    downloaded,
    error_cells,
    our_logits,
    peer_context,
    sample_text,
    text_errors,
    their_logits,
)
from turns import CASES, THREADS, Server
from versus_llama_cpp import Benchmark

CONVERTER = Path(__file__).resolve().parents[2] / "tests" / "external" / "convert_to_gguf.py"
CONFIGS = {
    # An eighth of Qwen3-30B-A3B's layers and of its vocabulary, so each part keeps its share of the work.
    "moe": {"model_type": "qwen3_moe", "architectures": ["Qwen3MoeForCausalLM"], "vocab_size": 18992}
    | {"hidden_size": 2048, "intermediate_size": 6144, "moe_intermediate_size": 768, "num_hidden_layers": 6}
    | {"num_attention_heads": 32, "num_key_value_heads": 4, "head_dim": 128, "num_experts": 128}
    | {"num_experts_per_tok": 8, "norm_topk_prob": True},
    # Every width is a multiple of 256, so no tensor falls back from a K-quant.
    "wide": {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": 4096}
    | {"hidden_size": 512, "intermediate_size": 1536, "num_hidden_layers": 8, "num_attention_heads": 8},
}
COMMON = {"rms_norm_eps": 1e-6, "rope_theta": 1e6, "max_position_embeddings": 4096, "dtype": "bfloat16"}
# The ratios that decode and prefill are to reach.
TARGETS = {"smollm2-135m": (1.5, 3.0), "llama-1b": (1.5, 3.0), "moe": (1.2, 1.2), "qwen3.5-0.8b": (1.2, 1.2)}
SMALL, WIDENED = "HuggingFaceTB/SmolLM2-135M-Instruct", "SmolLM2-135M-Instruct, widened"
# With K-quants, a CPU's prefill takes a way of its own.
SCORED = {SMALL: ["decode"], "HuggingFaceTB/SmolLM2-360M-Instruct": ["decode"]}
SCORED |= {name: ["decode", "prefill"] for name in ("wide", WIDENED)}
TYPES = ["Q8_0", "Q4_K_M", "Q5_K_M", "IQ4_XS"]
TEXTS = 60


@contextmanager
def checkpoint(options: argparse.Namespace, name: str) -> Iterator[Path]:
    if "/" in name:
        yield downloaded(str(options.programs / "nightbench"), name)
        return
    if name == WIDENED:
        with checkpoint(options, SMALL) as source, tempfile.TemporaryDirectory() as folder:
            script = Path(__file__).with_name("widen_checkpoint.py")
            subprocess.run([options.torch_python, script, source, folder], check=True)
            yield Path(folder)
        return
    with tempfile.NamedTemporaryFile("w", suffix=".json") as config:
        json.dump(COMMON | CONFIGS.get(name, {}), config)
        config.flush()
        seeder = Server(
            options.programs / "nightbench-roofline-cpu",
            config.name if name in CONFIGS else name,
            "fp32",
            "serve",
        )
        with seeder:
            yield Path(seeder.answer()["folder"])


def convert(options: argparse.Namespace, folder: Path, file: Path) -> None:
    subprocess.run(
        [options.torch_python, CONVERTER, options.llama_cpp_source, folder, file, "BF16"], check=True
    )


def timed_file(options: argparse.Namespace, name: str) -> Path:
    """The peer's own library quantizes it, since an older llama-quantize may not know all its tensors."""
    file: Path = options.files / f"{name}-Q4_K_M.gguf"
    plain, partial, noted = (file.with_suffix(suffix) for suffix in (".bf16", ".partial", ".origin"))
    with checkpoint(options, name) as folder:
        origin = f"{llama_cpp.__version__}\n{(folder / 'config.json').read_text()}"
        if file.exists() and noted.exists() and noted.read_text() == origin:
            return file
        noted.unlink(missing_ok=True)
        convert(options, folder, plain)
    params = llama_cpp.llama_model_quantize_default_params()
    params.ftype, params.nthread = llama_cpp.LLAMA_FTYPE_MOSTLY_Q4_K_M, THREADS
    if llama_cpp.llama_model_quantize(bytes(plain), bytes(partial), ctypes.byref(params)):
        raise SystemExit(f"llama.cpp cannot quantize {plain}")
    plain.unlink()
    partial.rename(file)
    noted.write_text(origin)
    os.sync()
    return file


def print_speeds(options: argparse.Namespace) -> None:
    print(
        "| model | case | tokens/s | limit | share | llama.cpp | its setting | ratio |\n" + "|---" * 8 + "|"
    )
    probe = Server(options.programs / "nightbench-cpu-probe", str(THREADS))
    with probe:
        for name in options.shapes:
            file = timed_file(options, name)
            engine = Server(options.programs / "nightbench-roofline-cpu", file, "int4", "serve")
            models = {form: llama_cpp_peer.Model(file, form) for form in ("mapped", "copied", "repacked")}
            with engine:
                engine.answer()
                for phase, target in zip(("decode", "prefill"), TARGETS[name], strict=True):
                    case = replace(
                        CASES[phase],
                        ratios={"int4": target},
                        shares={"int4": 0.85} if phase == "decode" else {},
                    )
                    row = Benchmark(engine, probe, options).row(case, "int4", models)
                    print("|", " | ".join([name, phase, *row]), "|", flush=True)
            for model in models.values():
                model.close()


def print_memory(options: argparse.Namespace) -> None:
    print(
        "| model | file, MB | cache | peak | share of the allowance | distinct experts, prefill |\n"
        + "|---" * 6
        + "|"
    )
    for name in options.shapes:
        file = timed_file(options, name)
        params = {"model": str(file), "engine": "native", "device": "cpu", "warmup": 0, "repeats": 1}
        (result,) = measure(
            str(options.programs / "nightbench"), Experiment(params, "threads", [THREADS], []), trials=1
        )
        metrics, size = result["metrics"], file.stat().st_size
        cache, peak = metrics["cache_bytes"], metrics["peak_memory_bytes"]
        share = peak / (1.15 * size + cache + 64e6)
        cells = [name, *(f"{value / 1e6:.0f}" for value in (size, cache, peak))]
        cells += [
            f"{share:.0%}{', MISSES' if share > 1 else ''}",
            str(metrics.get("prefill.distinct_experts", "")),
        ]
        print("|", " | ".join(cells), "|", flush=True)


def print_errors(options: argparse.Namespace) -> None:
    print(
        "| model | type | phase | KL divergence | llama.cpp's | ratio (95% bootstrap interval) |\n"
        + "|---" * 6
        + "|"
    )
    for name, phases in SCORED.items():
        with checkpoint(options, name) as folder, tempfile.TemporaryDirectory() as scratch:
            plain, file = Path(scratch, "plain.gguf"), Path(scratch, "quantized.gguf")
            convert(options, folder, plain)
            with peer_context(plain) as context:
                texts = [sample_text(context, seed) for seed in range(TEXTS)]
            exact = our_logits(options.programs, folder, texts)
            for kind in TYPES:
                subprocess.run([options.llama_quantize, plain, file, kind], check=True, capture_output=True)
                for phase in phases if kind == "Q4_K_M" else phases[:1]:
                    with peer_context(file) as context:
                        theirs = [their_logits(context, text, phase) for text in texts]
                    ours = our_logits(options.programs, file, texts, phase)
                    cells = error_cells(text_errors(exact, ours), text_errors(exact, theirs), 1.05)
                    print("|", " | ".join([name.split("/")[-1], kind, phase, *cells]), "|", flush=True)


def main() -> None:
    tables = {"speed": print_speeds, "memory": print_memory, "error": print_errors}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="the folder of the built programs")
    parser.add_argument("files", type=Path, help="where to keep the files")
    parser.add_argument("--torch-python", required=True, help="for the converter")
    parser.add_argument("--llama-cpp-source", required=True)
    parser.add_argument("--llama-quantize", required=True)
    parser.add_argument("--tables", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--shapes", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    options.files.mkdir(parents=True, exist_ok=True)
    print(llama_cpp_peer.describe_build(), end="\n\n")
    for table in options.tables:
        tables[table](options)
        print()


if __name__ == "__main__":
    main()
