"""From a checkpoint, a config or a user's entry to a model on the job's devices."""

import importlib
import importlib.util
import json
import os
import re
import sys
from pathlib import Path
from typing import Any

import torch
from nightbench_device import Device
from nightbench_events import Refusal, emit, first_line

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
BITS = {"int8": 8, "int4": 4}
# The parts of a multimodal model that text does not pass through.
OTHER_MEDIA = re.compile(r"vision|visual|audio|image|video|multi_modal|projector")


def integer_bits(scheme: dict[str, Any]) -> int | None:
    """Of a weight, as bitsandbytes, GPTQ, AWQ, quanto, HQQ and compressed-tensors say it."""
    if scheme.get("load_in_4bit") or scheme.get("load_in_8bit"):
        return 4 if scheme.get("load_in_4bit") else 8
    groups = [group.get("weights") or {} for group in (scheme.get("config_groups") or {}).values()]
    widths = {weights.get("num_bits") if weights.get("type") == "int" else 0 for weights in groups}
    hqq = (scheme.get("quant_config") or {}).get("weight_quant_params") or {}
    widths |= {scheme.get("bits"), BITS.get(str(scheme.get("weights"))), hqq.get("nbits")}
    widths.discard(None)
    return widths.pop() or None if len(widths) == 1 else None


def quantization_of(config: Any) -> tuple[str, int | None] | None:
    """The scheme's name, and the bits of a weight if it says."""
    scheme = getattr(config, "quantization_config", None) or getattr(
        config.get_text_config(), "quantization_config", None
    )
    if scheme is None:
        return None
    fields = scheme if isinstance(scheme, dict) else scheme.to_dict()
    bits = integer_bits(fields)
    method = getattr(fields.get("quant_method"), "value", fields.get("quant_method"))
    parts = [method, bits and f"{bits} bits", fields.get("group_size") and f"group {fields['group_size']}"]
    return ", ".join(str(part) for part in parts if part), bits


def check_width(scheme: tuple[str, int | None] | None, precision: str | None) -> None:
    if precision in BITS and (scheme is None or scheme[1] != BITS[precision]):
        found = f"{scheme[0]}, which loads if precision is left out" if scheme else "not quantized"
        raise Refusal("unsupported", f"{precision} needs a model that is so already; this is {found}")


def names_a_kernel(value: Any, is_choice: bool = False) -> bool:
    """A config may name a repository as its attention or its experts, and transformers would fetch that."""
    if isinstance(value, dict):
        return any(names_a_kernel(part, is_choice or "_implementation" in key) for key, part in value.items())
    return is_choice and isinstance(value, str) and "/" in value


def read_config(path: str, trusts_code: bool) -> Any:
    import transformers

    if not trusts_code and names_a_kernel(json.loads(Path(path, "config.json").read_bytes())):
        raise Refusal(
            "unsupported", "the model names a kernel on the hub, which runs with trust_remote_code: true"
        )
    try:
        return transformers.AutoConfig.from_pretrained(path, trust_remote_code=trusts_code)
    except ValueError as error:
        if "trust_remote_code" in str(error):
            raise Refusal(
                "unsupported", "the model needs its own code, which runs with trust_remote_code: true"
            ) from error
        if "does not recognize" not in str(error):
            raise
        raise Refusal(
            "unsupported", f"transformers {transformers.__version__}: {first_line(error)}"
        ) from error


def model_class(config: Any, trusts_code: bool) -> tuple[Any, dict[str, Any]]:
    """The auto class that generates text for such a config, and its options."""
    import transformers

    own_code = getattr(config, "auto_map", None) or {} if trusts_code else {}
    for auto in transformers.AutoModelForCausalLM, transformers.AutoModelForImageTextToText:
        if not config.is_encoder_decoder and (
            type(config) in auto._model_mapping or auto.__name__ in own_code
        ):
            return auto, {"trust_remote_code": trusts_code}
    raise Refusal("unsupported", f"{config.model_type} is no causal language model")


def placement(device: Device) -> dict[str, Any]:
    """Several GPUs share the layers evenly. Nothing may go to the host, where it would be timed as theirs."""
    if len(device.gpus) > 1:
        return {
            "device_map": "balanced",
            "max_memory": {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in device.gpus},
        }
    # A device_map needs accelerate.
    return (
        {"device_map": device.name} if device.name != "cpu" and importlib.util.find_spec("accelerate") else {}
    )


def check_placement(model: Any, device: Device) -> None:
    if len(device.gpus) < 2:
        return
    places = {parameter.device for parameter in model.parameters()}
    if any(place.type != "cuda" for place in places):
        raise Refusal("oom", f"the model does not fit in {len(device.gpus)} GPUs")
    if len(places) < len(device.gpus):
        raise Refusal("unsupported", f"transformers spreads the model over only {len(places)} of the GPUs")


def seed_model(auto: Any, config: Any, options: dict[str, Any]) -> Any:
    """transformers initializes what a checkpoint lacks, on the device where it belongs."""
    import transformers

    for part in config, config.get_text_config():
        if vars(part).pop("quantization_config", None):
            print("The seeded weights are not quantized, although the config's are.")
    with torch.device("meta"):
        empty = auto.from_config(config, trust_remote_code=options.pop("trust_remote_code"))
    transformers.logging.set_verbosity_error()
    if options["dtype"] == "auto":
        options["dtype"] = config.dtype or torch.bfloat16
    torch.manual_seed(0)
    return type(empty).from_pretrained(None, config=empty.config, state_dict={}, **options)


def load_checkpoint(job: dict[str, Any], device: Device) -> Any:
    precision, trusts_code = job["params"].get("precision"), job["params"].get("trust_remote_code", False)
    try:
        import transformers

        transformers.logging.disable_progress_bar()
        config = read_config(job["model_path"], trusts_code)
        scheme = None if job["seeds_weights"] else quantization_of(config)
        check_width(scheme, precision)
        auto, options = model_class(config, trusts_code)
        options |= (
            {"dtype": DTYPES.get(precision or "", "auto")}
            | ({"device_map": device.name} if scheme else {})
            | placement(device)
        )
        if job["seeds_weights"]:
            model = seed_model(auto, config, options)
        else:
            model, report = auto.from_pretrained(job["model_path"], output_loading_info=True, **options)
            # transformers would fill them at random.
            if missing := sorted(key for key in report["missing_keys"] if not OTHER_MEDIA.search(key)):
                raise Refusal("failed", f"the checkpoint lacks {missing[0]}")
    except ImportError as error:
        raise Refusal("unsupported", f"a package is missing: {first_line(error)}") from error
    return model if "device_map" in options else model.to(device.name)


def check_imported_from(checkout: Path, entry_module: str) -> None:
    """An installed copy of the project would be measured under every commit's name."""
    roots = checkout, checkout / "src", Path.cwd()
    packages = {file.parent.name for root in roots for file in root.glob("*/__init__.py")}
    for name in sorted(packages | {entry_module}):
        file = getattr(sys.modules.get(name), "__file__", None)
        if file and not Path(file).resolve().is_relative_to(checkout):
            raise Refusal(
                "failed",
                f"{name} was imported from {file}, and not from the commit's checkout; "
                "set workdir to the folder that holds it, or install it in a python that the build makes",
            )


def call_entry(entry: str, params: dict[str, Any], model_path: str | None) -> Any:
    module, _, function = entry.partition(":")
    model = getattr(importlib.import_module(module), function)(params, model_path)
    if "repo" in params:
        check_imported_from(Path(os.environ["NIGHTBENCH_CHECKOUT"]).resolve(), module)
    return model


def describe(model: Any, precision: str | None, cache_dtype: Any) -> None:
    config = model.config.get_text_config()
    names = {dtype: name for name, dtype in DTYPES.items()}
    scheme = quantization_of(model.config)
    computed = names.get(model.dtype, str(model.dtype))
    check_width(scheme, precision)
    if scheme is None and precision in DTYPES and computed != precision:
        raise Refusal("unsupported", f"the model is in {computed}, and the job asks for {precision}")
    emit(
        "types",
        weights=computed if scheme is None else scheme[1] and f"int{scheme[1]}",
        activations=computed,
        kv_cache=names.get(cache_dtype),
        quantization=scheme and scheme[0],
    )
    sizes = {
        "hidden_size": getattr(config, "hidden_size", None),
        "layers": getattr(config, "num_hidden_layers", None),
    }
    emit(
        "model",
        architecture=model.config.model_type,
        parameters=model.num_parameters(),
        **{name: size for name, size in sizes.items() if isinstance(size, int)},
    )


def load(job: dict[str, Any], device: Device) -> Any:
    """A transformers model, or a user's own Stepper."""
    params = job["params"]
    if "entry" in params:
        model = call_entry(params["entry"], params | {"device": device.name}, job["model_path"])
    else:
        model = load_checkpoint(job, device)
        check_placement(model, device)
    if not is_of_transformers(model):
        if not callable(model) or not hasattr(model, "vocab_size"):
            raise Refusal("failed", "entry must return a transformers model, or a callable with a vocab_size")
        return model
    positions = params["prompt_len"] + params["new_tokens"] - 1
    if positions > getattr(model.config, "n_positions", positions):
        raise Refusal("unsupported", f"the job needs {positions} positions, which the model does not have")
    return model.eval()


def is_of_transformers(model: Any) -> bool:
    return hasattr(model, "set_attn_implementation")
