"""Compares the native engine's fp32 logits with transformers', through prefill and through decode.

    compare_transformers.py NIGHTBENCH LLAMA_CPP_SOURCE [--write-fixtures]

The models are real checkpoints, and tiny random ones of each architecture. transformers saves those,
llama.cpp's converter makes GGUFs of them, and each back end that runs here is given both. --write-fixtures
renews what the offline tests hold the reference implementation and the block types to.
"""

import hashlib
import importlib
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tiny_models
import torch
import transformers
from convert_to_gguf import convert

TOLERANCE = 1e-4
FIXTURE = Path(__file__).resolve().parent.parent / "engine" / "transformers_logits.json"
REAL_MODELS = ["distilbert/distilgpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]

BLOCKS_FIXTURE = FIXTURE.with_name("dequantized_blocks.json")
BACK_ENDS = ["cpu", "emulated-cuda", "mlx-on-cpu"]


def engine_logits(program: str, model: str, tokens: list[int], prefill: int, cache: Path) -> Any:
    command = [program, "engine", "logits", "--model", model, "--prefill", str(prefill)]
    command += ["--tokens", ",".join(map(str, tokens))]
    environment = os.environ | {"NIGHTBENCH_CACHE_DIR": str(cache)}
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True, env=environment).stdout
    return torch.tensor(json.loads(printed), dtype=torch.float64)


def load(source: str | Path) -> Any:
    model, report = tiny_models.auto_class(transformers.AutoConfig.from_pretrained(source)).from_pretrained(
        source,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
    )
    if report["missing_keys"]:
        raise ValueError(f"{source} lacks {report['missing_keys']}")
    return model.eval()


def expected_logits(model: Any, tokens: list[int]) -> Any:
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0, -1].double()


def relative_error(actual: Any, expected: Any) -> float:
    """The larger of the errors in the Euclidean and the maximum norm."""
    difference = actual - expected
    return float(max(difference.norm() / expected.norm(), difference.abs().max() / expected.abs().max()))


def agrees(program: str, name: str, spelled: str, model: Any, cache: Path) -> bool:
    tokens = random.Random(name).choices(range(model.config.get_text_config().vocab_size), k=150)
    expected = expected_logits(model, tokens)
    # All at once; a prompt and then 20 decode steps; and decoding from the first token on.
    errors = [
        relative_error(engine_logits(program, spelled, tokens, prefill, cache), expected)
        for prefill in (150, 130, 1)
    ]
    passed = all(error <= TOLERANCE for error in errors)
    print(
        f"{'ok' if passed else 'FAILED':6} prefill {errors[0]:.1e}  decode {max(errors[1:]):.1e}  {name}",
        flush=True,
    )
    return passed


def expectation(name: str, models: list[Path], model: Any) -> dict[str, Any]:
    """For the conformance suite's test of checkpoints: three sequences, past any window and chunk."""
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randint(3, model.config.get_text_config().vocab_size, (3, 70), generator=generator)
    with torch.no_grad():
        logits = model(tokens).logits
    return {
        "name": name,
        "models": list(map(str, models)),
        "tokens": tokens.tolist(),
        "logits": logits.tolist(),
    }


def back_ends_agree(program: str, source: Path, scratch: Path) -> list[bool]:
    verdicts, expectations = [], []
    for index, (name, tiny) in enumerate(tiny_models.TINY.items()):
        folder = scratch / f"tiny-{index}"
        tiny_models.save(tiny, folder)
        if tiny.gguf is not None:
            convert(source, folder, scratch / f"tiny-{index}-f32.gguf", "F32", **tiny.gguf)
        models, model = [folder, *sorted(scratch.glob(f"tiny-{index}-f32*.gguf"))[:1]], load(folder)
        expectations.append(expectation(name, models, model))
        verdicts.append(agrees(program, f"{name} ({models[-1].name})", str(models[-1]), model, scratch))

    published, plain = scratch / "mxfp4", scratch / "mxfp4-dequantized"
    tiny_models.save_with_mxfp4_experts(published, plain)
    convert(source, published, scratch / "mxfp4.gguf", "F32")
    expectations.append(expectation("gpt_oss, MXFP4", [published, scratch / "mxfp4.gguf"], load(plain)))

    listing = scratch / "checkpoints.json"
    listing.write_text(json.dumps(expectations), encoding="utf-8")
    for back_end in BACK_ENDS:
        suite = Path(program).with_name(f"nightbench-conformance-{back_end}")
        if not suite.exists():
            print(f"SKIPPED: {suite.name}, which was not built")
            continue
        command = [
            str(suite),
            "--gtest_also_run_disabled_tests",
            "--gtest_filter=Checkpoints.*",
            "--gtest_brief=1",
        ]
        ended = subprocess.run(command, env=os.environ | {"NIGHTBENCH_CHECKPOINTS": str(listing)})
        verdicts.append(ended.returncode == 0)
    return verdicts


def blocks_fixture_holds(write: bool) -> bool:
    """The hash of what the gguf package makes of each type's blocks of arbitrary bytes."""
    gguf, numpy = importlib.import_module("gguf"), importlib.import_module("numpy")
    fixture = json.loads(BLOCKS_FIXTURE.read_text(encoding="utf-8"))
    found = {}
    for name in fixture:
        kind = gguf.GGMLQuantizationType[name]
        size = 4096 * gguf.GGML_QUANT_SIZES[kind][1]
        digits = "".join(hashlib.sha256(str(index).encode()).hexdigest() for index in range(size // 32))
        with numpy.errstate(all="ignore"):
            values = gguf.dequantize(numpy.frombuffer(bytes.fromhex(digits), numpy.uint8), kind)
        values = numpy.where(numpy.isnan(values), numpy.float32(1), values)
        found[name] = hashlib.sha256(values.tobytes()).hexdigest()
    if write:
        BLOCKS_FIXTURE.write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")
    print(f"{'ok' if write or found == fixture else 'FAILED':6} fixture of {len(found)} block types")
    return write or found == fixture


def fixture_holds(program: str, scratch: Path, write: bool) -> bool:
    """Gives transformers the engine's own seeded checkpoints, whose configs have the older spellings."""
    fixture = json.loads(FIXTURE.read_text(encoding="utf-8"))
    passed = True
    for index, case in enumerate(fixture):
        folder = scratch / f"seeded-{index}"
        folder.mkdir()
        (folder / "config.json").write_text(json.dumps(case["config"]), encoding="utf-8")
        engine_logits(program, f"random:{folder}", [0], 1, folder / "cache")
        (weights,) = folder.glob("cache/**/model.safetensors")
        expected = expected_logits(load(weights.parent), case["tokens"])[:16]
        if write:
            case["logits"] = [round(value, 6) for value in expected.tolist()]
        error = relative_error(torch.tensor(case["logits"], dtype=torch.float64), expected)
        passed &= error <= TOLERANCE
        verdict = "ok" if error <= TOLERANCE else "FAILED"
        print(f"{verdict:6} fixture {error:.1e}  {case['config']['model_type']}")
    if write:
        FIXTURE.write_text("[\n" + ",\n".join(map(json.dumps, fixture)) + "\n]\n", encoding="utf-8")
    return passed


def main(program: str, source: Path, write_fixture: bool) -> int:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print(f"transformers {transformers.__version__}, torch {torch.__version__}")
    verdicts = []
    skipped = 0
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        verdicts.append(fixture_holds(program, scratch, write_fixture))
        verdicts += back_ends_agree(program, source, scratch)
        verdicts.append(blocks_fixture_holds(write_fixture))
        for name in REAL_MODELS:
            try:
                model = load(name)
            except OSError as error:
                print(f"SKIPPED: {name} cannot be downloaded: {str(error).splitlines()[0]}")
                skipped += 1
                continue
            verdicts.append(agrees(program, name, f"hf:{name}", model, scratch))
    print(f"transformers: {sum(verdicts)} passed, {verdicts.count(False)} failed, {skipped} skipped")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), "--write-fixtures" in sys.argv[3:]))
