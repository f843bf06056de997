"""What pip builds with: scikit-build-core under toolchain.py's compiler, and then auditwheel or delocate."""

import io
import json
import os
import platform
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import toolchain
from scikit_build_core import build

__all__ = ["build_sdist", "build_wheel", "prepare_metadata_for_build_wheel"]


def repair_for_linux(wheel: Path, folder: str) -> None:
    """manylinux counts on the system's C++ library, which is too old on the systems that it is for.
    An extension module has no choice, but these programs are processes of their own, and bring theirs."""
    from auditwheel import main, policy
    from auditwheel.libc import Libc

    policies = json.loads(policy._POLICY_JSON_MAP[Libc.GLIBC].read_text())
    for one in policies:
        one["lib_whitelist"] = sorted(
            set(one["lib_whitelist"]) - {"libstdc++.so.6", "libgcc_s.so.1", "libz.so.1"}
        )
        for versions in one["symbol_versions"].values():
            for family in "GLIBCXX", "CXXABI", "GCC", "ZLIB":
                versions.pop(family, None)
    policy._POLICY_JSON_MAP[Libc.GLIBC] = wheel.with_name("policies.json")
    wheel.with_name("policies.json").write_text(json.dumps(policies))
    tag = f"manylinux_{toolchain.GLIBC.replace('.', '_')}_{platform.machine()}"
    sys.argv = [
        "auditwheel",
        "repair",
        "--plat",
        tag,
        "--only-plat",
        "--exclude",
        "libcublas*",
        "-w",
        folder,
        str(wheel),
    ]
    if main.main():
        raise RuntimeError("auditwheel could not repair the wheel")


def repair_for_macos(wheel: Path, folder: str) -> None:
    """MLX looks for its kernels beside its library, in a folder that delocate wants to make itself."""
    from delocate.wheeltools import InWheel

    subprocess.run(["delocate-wheel", "-w", folder, wheel], check=True)
    (repaired,) = Path(folder).iterdir()
    with InWheel(str(repaired), str(repaired)):
        for kernels in list(Path().rglob("mlx.metallib")):
            kernels.rename(next(Path().rglob("libmlx.dylib")).with_name(kernels.name))


def build_sdist(sdist_directory: str, config_settings: Any = None) -> str:
    """Stamps it with the commit, as `git archive` would."""
    name = str(build.build_sdist(sdist_directory, config_settings))
    if not Path(".git").exists():
        return name
    stamp = subprocess.check_output(["git", "log", "-1", "--no-show-signature", "--format=%H %T"])
    path = Path(sdist_directory, name)
    with tarfile.open(fileobj=io.BytesIO(path.read_bytes())) as old, tarfile.open(path, "w:gz") as new:
        for member in old:
            content = old.extractfile(member)
            if member.name.endswith("/cmake/archive.txt"):
                member.size, content = len(stamp), io.BytesIO(stamp)
            new.addfile(member, content)
    return name


def enter_toolchain() -> None:
    toolchain.install()
    os.environ.update(toolchain.variables(), PATH=f"{toolchain.PREFIX}/bin:{os.environ['PATH']}")


def prepare_metadata_for_build_wheel(metadata_directory: str, config_settings: Any = None) -> str:
    enter_toolchain()
    return str(build.prepare_metadata_for_build_wheel(metadata_directory, config_settings))


def build_wheel(
    wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None
) -> str:
    enter_toolchain()
    with tempfile.TemporaryDirectory() as scratch:
        wheel = Path(scratch, build.build_wheel(scratch, config_settings, metadata_directory))
        repaired = f"{scratch}/repaired"
        (repair_for_linux if toolchain.IS_LINUX else repair_for_macos)(wheel, repaired)
        (made,) = Path(repaired).iterdir()
        Path(wheel_directory, made.name).write_bytes(made.read_bytes())
        return made.name
