"""From a checkpoint or a config to an mlx-lm model in the job's precision."""

from pathlib import Path
from typing import Any

import mlx.core as mx
from mlx import nn
from mlx.utils import tree_flatten
from mlx_lm import utils
from nightbench_events import Refusal, emit, first_line

DTYPES = {"fp32": mx.float32, "fp16": mx.float16, "bf16": mx.bfloat16}
BITS = {"int8": 8, "int4": 4}


def read_model(job: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Its weights are not yet in memory."""
    trusts_code = job["params"].get("trust_remote_code", False)
    options: dict[str, Any] = {"trust_remote_code": True} if trusts_code else {}
    if job["seeds_weights"]:
        # With no weights to load, a model keeps those that it was initialized with.
        mx.random.seed(0)
        options |= {"strict": False, "model_config": {"quantization": None, "quantization_config": None}}
    # Older releases run such a file unasked.
    if not trusts_code and utils.load_config(Path(job["model_path"])).get("model_file"):
        raise Refusal("unsupported", "the model needs its own code, which runs with trust_remote_code: true")
    try:
        model, config = utils.load_model(Path(job["model_path"]), lazy=True, **options)
    except (ValueError, FileNotFoundError) as error:
        if not any(sign in str(error) for sign in ("not supported", "Unsupported", "No safetensors")):
            raise
        raise Refusal("unsupported", f"mlx-lm: {first_line(error)}; try engine: pytorch") from error
    return model, config


def schemes_in(model: Any) -> list[tuple[str, int, int]]:
    """The mode, bits and group size of each kind of quantized layer."""
    layers = (layer for layer in model.modules() if hasattr(layer, "bits") and hasattr(layer, "group_size"))
    return sorted({(getattr(layer, "mode", "affine"), layer.bits, layer.group_size) for layer in layers})


def float_type_of(model: Any) -> Any:
    """That of most of its weights."""
    sizes = dict.fromkeys(DTYPES.values(), 0)
    for _, weight in tree_flatten(model.parameters()):
        if weight.dtype in sizes:
            sizes[weight.dtype] += weight.size
    return max(sizes, key=sizes.__getitem__)


def cast(model: Any, dtype: Any) -> None:
    """As mlx_lm.convert does, it leaves what the model wants to keep in fp32."""
    may_cast = getattr(model, "cast_predicate", lambda _: True)
    weights = tree_flatten(model.parameters())
    floats = [(name, weight) for name, weight in weights if mx.issubdtype(weight.dtype, mx.floating)]
    model.load_weights(
        [(name, weight.astype(dtype)) for name, weight in floats if may_cast(name)], strict=False
    )


def quantize(model: Any, config: dict[str, Any], scheme: dict[str, Any]) -> None:
    if float_type_of(model) == mx.float32:
        cast(model, mx.bfloat16)
    plain = {key: value for key, value in config.items() if not key.startswith("quantization")}
    utils.quantize_model(model, plain, scheme.get("group_size"), scheme["bits"], scheme.get("mode", "affine"))
    if not schemes_in(model):
        raise Refusal("unsupported", "mlx-lm quantizes rows in groups, and this model has no such rows")


def set_precision(model: Any, config: dict[str, Any], precision: str | None) -> None:
    schemes = schemes_in(model)
    if precision in DTYPES and not schemes:
        cast(model, DTYPES[precision])
    elif precision in BITS and not schemes:
        quantize(model, config, {"bits": BITS[precision]})
    elif precision and {scheme[:2] for scheme in schemes} != {("affine", BITS.get(precision))}:
        raise Refusal(
            "unsupported", f"the model is {scheme_text(schemes)}, which loads if precision is left out"
        )


def scheme_text(schemes: list[tuple[str, int, int]]) -> str:
    return "; ".join(f"{mode}, {bits} bits, group {group}" for mode, bits, group in schemes)


def load(job: dict[str, Any]) -> tuple[nn.Module, int]:
    """The model, and the size of its vocabulary."""
    model, config = read_model(job)
    precision = job["params"].get("precision")
    if job["seeds_weights"] and precision is None:
        if scheme := utils.load_config(Path(job["model_path"])).get("quantization"):
            quantize(model, config, scheme)
        else:
            print("The seeded weights are not quantized, although the config's are.")
    set_precision(model, config, precision)
    mx.eval(model.parameters())

    schemes = schemes_in(model)
    computed = next(name for name, dtype in DTYPES.items() if dtype == float_type_of(model))
    kinds = {scheme[:2] for scheme in schemes}
    widths = [
        name for name, bits in BITS.items() if kinds == {("affine", bits)} or (schemes and name == precision)
    ]
    emit(
        "types",
        weights=(widths[0] if widths else None) if schemes else computed,
        activations=computed,
        kv_cache=computed,
        quantization=scheme_text(schemes) or None,
    )
    text = config.get("text_config") or config
    emit(
        "model",
        architecture=config["model_type"],
        hidden_size=text.get("hidden_size"),
        layers=len(model.layers),
        parameters=utils.get_total_parameters(model),
    )
    return model, model(mx.array([[0]])).shape[-1]
