"""What a wheel's nightbench must do, after its first sweep, in an environment that is not on the PATH.

installed.py COMMIT
"""

import shutil
import subprocess
import sys
from pathlib import Path

import nightbench

BIN = Path(sys.executable).parent


def main() -> None:
    results = nightbench.open().results()
    print(results[["model", "batch", "trial", "decode.throughput"]])
    assert set(zip(results.status, results.code_commit, results.code_dirty, strict=True)) == {
        ("ok", sys.argv[1], 0)
    }
    assert "params:" in subprocess.check_output([BIN / "nightbench", "init", "--serving", "-"], text=True)

    # Neither can run, and each says that it was this environment's.
    (BIN / "vllm").write_text("#!/bin/sh\necho the server of this environment; exit 1\n")
    (BIN / "vllm").chmod(0o755)
    (Path(nightbench.__file__).parents[1] / "torch.py").write_text(
        "raise ImportError('the torch of this environment')"
    )
    model = shutil.copytree(next(Path.home().glob(".cache/nightbench/**/config.json")).parent, "model")
    Path(model, "tokenizer.json").write_text("{}")
    for engine in {"engine": "pytorch"}, {"engine": "server", "server": "vllm"}:
        (error,) = set(nightbench.run({"params": {"model": model} | engine, "trials": 1}).error)
        assert "of this environment" in error, error
    print("ok")


if __name__ == "__main__":
    main()
