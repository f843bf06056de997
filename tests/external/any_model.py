"""Runs on the PyTorch engine what the native one cannot.

any_model.py NIGHTBENCH    under a Python that has torch and transformers
"""

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import torch
import transformers
from other_engines import SMALL, Bench, expect, run_checks

SIZES = {"vocab_size": 256, "hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2}
HEADS = SIZES | {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 16}
WINDOWED = HEADS | {"sliding_window": 4, "layer_types": ["sliding_attention", "full_attention"]}
QWEN35 = HEADS | {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2}
QWEN35 |= {"linear_num_value_heads": 2, "linear_key_head_dim": 16, "linear_value_head_dim": 16}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 2, "out_hidden_size": 64}
ARCHITECTURES: dict[str, dict[str, Any]] = {
    "qwen3_5_text": QWEN35,
    "qwen3_5": {"text_config": QWEN35, "vision_config": VISION},
    "qwen3_moe": HEADS | {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32},
    "gemma4_text": WINDOWED | {"global_head_dim": 32, "vocab_size_per_layer_input": 256},
    "gpt_oss": WINDOWED | {"num_local_experts": 4, "num_experts_per_tok": 2},
    "gemma2": WINDOWED,
    "lfm2": HEADS | {"layer_types": ["conv", "full_attention"]},
    "mamba": SIZES,
}
PARAMS = SMALL | {"engine": "pytorch", "device": "cpu"}
OWN_CODE = """
from pathlib import Path
import transformers

Path({witness!r}).touch()

class Config(transformers.LlamaConfig):
    model_type = "novel"

class Model(transformers.LlamaForCausalLM):
    config_class = Config
"""


def save_tiny(kind: str, settings: dict[str, Any], folder: Path) -> Any:
    torch.manual_seed(1)
    config = transformers.AutoConfig.for_model(kind, **settings)
    has_vision = "vision_config" in settings
    auto = transformers.AutoModelForImageTextToText if has_vision else transformers.AutoModelForCausalLM
    model = auto.from_config(config).eval()
    model.save_pretrained(folder)
    return model


def fingerprint_prompt(vocabulary: int) -> list[int]:
    """As docs/engines.md defines it, for seed 0."""

    def mix(state: int) -> int:
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            state = (state ^ state >> shift) * factor % 2**64
        return state ^ state >> 31

    return [mix((mix(0) + step * 0x9E3779B97F4A7C15) % 2**64) % vocabulary for step in range(1, 13)]


def each_architecture_runs_from_weights_and_seeded(bench: Bench) -> str:
    models = {
        kind: save_tiny(kind, settings, bench.folder / kind) for kind, settings in ARCHITECTURES.items()
    }
    names = [*models, *(f"random:{kind}" for kind in models)]
    bench.run({"params": PARAMS | {"batch": 2}, "matrix": {"model": names}})
    bench.expect_all_ok()
    expect(len(bench.rows("SELECT DISTINCT series_id FROM results")) == len(names), "series are shared")
    caches = bench.rows("SELECT DISTINCT json_extract(environment, '$.cache') FROM setups")
    expect(caches == [("transformers",)], caches)
    for kind, model in models.items():
        ((result,),) = bench.rows("SELECT result_id FROM results WHERE model = ?", kind)
        ours = torch.tensor(bench.record(result)["output"]["fingerprint"])
        with torch.no_grad():
            plain = model(torch.tensor([fingerprint_prompt(256)])).logits[0, -1, ::4]
        expect((ours - plain).norm() < 1e-4 * plain.norm(), (kind, ours, plain))
    return ", ".join(models)


def a_stated_cache_is_never_pooled_with_transformers_own(bench: Bench) -> str:
    save_tiny("lfm2", ARCHITECTURES["lfm2"], bench.folder / "hybrid")
    bench.run({"params": PARAMS | {"model": "random:tiny"}})
    bench.run({"params": PARAMS | {"dynamic": True}, "matrix": {"model": ["random:tiny", "hybrid"]}})
    rows = bench.ask("query", "status=ok", "--metric", "decode.throughput")
    expect(sorted(row["environment"]["cache"] for row in rows) == ["nightbench", "transformers"], rows)
    expect(len(bench.rows("SELECT DISTINCT output_sha256 FROM results WHERE status = 'ok'")) == 1, "tokens")
    ((error,),) = bench.rows("SELECT error FROM results WHERE status = 'unsupported'")
    expect("no cache for the model's conv layers" in error, error)
    # The limits are unknown for as long as the machine is too busy to measure them.
    with_limits = len(bench.samples("limit.bandwidth"))
    for metric, count in (
        ("decode.bandwidth_share", with_limits),
        ("bytes_per_token", 2),
        ("decode.max_ram", 2),
    ):
        expect(len(bench.rows("SELECT result_id FROM metrics WHERE metric = ?", metric)) == count, metric)
    return f"{with_limits} of 2 have shares of the limits"


def a_models_own_code_runs_only_if_asked(bench: Bench) -> str:
    folder, witness = bench.folder / "novel", bench.folder / "ran"
    save_tiny("llama", HEADS, folder)
    (folder / "own.py").write_text(OWN_CODE.format(witness=str(witness)))
    config = json.loads((folder / "config.json").read_text())
    config |= {
        "model_type": "novel",
        "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"},
    }
    (folder / "config.json").write_text(json.dumps(config))
    bench.run({"params": PARAMS | {"model": "novel"}})
    ((status, error),) = bench.rows("SELECT status, error FROM results")
    expect(status == "unsupported" and "trust_remote_code" in error and not witness.exists(), error)
    bench.run(
        {"params": PARAMS | {"trust_remote_code": True}, "matrix": {"model": ["novel", "random:novel"]}}
    )
    ends = bench.rows("SELECT status, error FROM results WHERE params LIKE '%trust_remote_code\":true%'")
    expect(ends == [("ok", None)] * 2 and witness.exists(), ends)
    return "ok"


def a_config_cannot_bring_in_other_weights_or_code(bench: Bench) -> str:
    keys = {"transformers_weights": "other.safetensors", "attn_implementation": "org/kernel"}
    for key, value in keys.items():
        folder = bench.folder / key
        save_tiny("llama", HEADS, folder)
        shutil.copy(folder / "model.safetensors", folder / "other.safetensors")
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | {key: value}))
    bench.variables = {"HF_HUB_OFFLINE": "1"}
    bench.run({"params": PARAMS, "matrix": {"model": list(keys)}})
    kernel, weights = bench.rows("SELECT status, error FROM results ORDER BY model")
    expect("trust_remote_code" in kernel[1] and weights[0] == "failed", (kernel, weights))
    return "ok"


def shards_and_pickles_run_and_an_audit_knows_the_same_tensors(bench: Bench) -> str:
    model = save_tiny("llama", HEADS, bench.folder / "whole")
    model.save_pretrained(bench.folder / "sharded", max_shard_size="100KB")
    (bench.folder / "pickled").mkdir()
    shutil.copy(bench.folder / "whole" / "config.json", bench.folder / "pickled")
    torch.save(model.state_dict(), bench.folder / "pickled" / "pytorch_model.bin")
    (bench.folder / "pickled" / "value_head.safetensors").write_text("no part of the model")
    bench.run({"params": PARAMS, "matrix": {"model": ["whole", "sharded", "pickled"]}})
    bench.expect_all_ok()
    counts = bench.rows(
        "SELECT count(DISTINCT checkpoint_sha256), count(DISTINCT output_sha256) FROM results"
    )
    expect(counts == [(3, 1)], counts)
    pickled = hashlib.sha256((bench.folder / "pickled" / "pytorch_model.bin").read_bytes()).hexdigest()
    expect(
        bench.rows("SELECT 1 FROM results WHERE checkpoint_sha256 = ?", pickled), "another file was hashed"
    )
    (audit,) = bench.ask("audit", "./whole")
    expect([finding["kind"] for finding in audit["findings"]].count("same_tensors") == 1, audit)
    return "ok"


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    run_checks(
        each_architecture_runs_from_weights_and_seeded,
        a_stated_cache_is_never_pooled_with_transformers_own,
        a_models_own_code_runs_only_if_asked,
        a_config_cannot_bring_in_other_weights_or_code,
        shards_and_pickles_run_and_an_audit_knows_the_same_tensors,
    )
