"""Installs a compiler and the libraries from conda-forge into a folder of the user's, with no root.

Run as a script, it also writes build-toolchain/environment, which a shell can source.
"""

import asyncio
import json
import os
import platform
import shlex
import shutil
import sys
from pathlib import Path

LOCAL = Path(__file__).resolve().parents[2] / "build-toolchain"
CACHED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nightbench-toolchain")
# conda's packages break in a path with a space. And pip builds under /tmp, while a wheel's OpenSSL goes on
# reading its settings from the prefix: that has to be a place which nobody else can make.
PREFIX = LOCAL if __name__ == "__main__" and " " not in str(LOCAL) else CACHED
GLIBC = "2.28"
LIBRARIES = (
    "cmake=4 ninja pkg-config zeromq=4.3 cppzmq=4 libsqlite=3 nlohmann_json=3 yaml-cpp=0.8 openssl=3 "
    "libcurl=8 cli11=2 fmt=12 cpp-httplib=0.43 libutf8proc=2 simdjson=4 libevent=2.1 eigen=5 libhwy=1.4 "
    "gtest=1 gmock=1 zlib zstd=1"
)
CUDA = ["cuda-version=12.9", "cuda-nvcc", "cuda-cudart-static", "libcublas-dev"]
IS_LINUX = sys.platform == "linux"


def wants_cuda() -> bool:
    """A toolkit of the machine's is only a sign of GPUs nearby: it may be too old for this compiler."""
    signs = "nvidia-smi", "nvcc", "/usr/local/cuda/bin/nvcc", f"{PREFIX}/bin/nvcc"
    return IS_LINUX and bool(os.environ.get("NIGHTBENCH_FETCH_CUDA") or any(map(shutil.which, signs)))


def packages() -> list[str]:
    if not IS_LINUX:
        return LIBRARIES.split()
    target = "linux-64" if platform.machine() == "x86_64" else "linux-aarch64"
    return [
        f"gxx_{target}=13",
        f"sysroot_{target}={GLIBC}",
        *LIBRARIES.split(),
        *(CUDA if wants_cuda() else []),
    ]


def install() -> None:
    stamp, wanted = PREFIX / "packages", " ".join([str(PREFIX), *packages()])
    if stamp.exists() and stamp.read_text() == wanted:
        return
    import rattler

    print(f"Installing a compiler and libraries from conda-forge in {PREFIX}", file=sys.stderr)

    async def solve_and_install() -> None:
        # An old driver must not stop the build for the CPU.
        machine = [one.into_generic() for one in rattler.VirtualPackage.detect()]
        # Some builds of SQLite and libcurl bring ICU, which would treble the size of a wheel.
        records = await rattler.solve(
            ["conda-forge"],
            packages(),
            virtual_packages=[one for one in machine if one.name.normalized != "__cuda"],
            constraints=["icu<0"],
        )
        await rattler.install(records, PREFIX, show_progress=False)

    asyncio.run(solve_and_install())
    for file in PREFIX.glob("conda-meta/*.json"):
        package = json.loads(file.read_text())
        licenses = Path(package["extracted_package_dir"], "info/licenses")
        if licenses.is_dir():
            shutil.copytree(licenses, PREFIX / "licenses" / package["name"], dirs_exist_ok=True)
    stamp.write_text(wanted)


def variables() -> dict[str, str]:
    """What makes CMake build with the prefix, and with nothing else of the machine's."""
    found = {
        "CMAKE_PREFIX_PATH": str(PREFIX),
        "PKG_CONFIG_LIBDIR": f"{PREFIX}/lib/pkgconfig:{PREFIX}/share/pkgconfig",
        "PKG_CONFIG_PATH": "",
        "CXXFLAGS": "",
        "LDFLAGS": shlex.quote(f"-Wl,-rpath,{PREFIX}/lib"),
    }
    if IS_LINUX:
        found["CXX"] = found["CUDAHOSTCXX"] = f"{PREFIX}/bin/{platform.machine()}-conda-linux-gnu-g++"
    if wants_cuda():
        found["CUDACXX"] = f"{PREFIX}/bin/nvcc"
    return found


if __name__ == "__main__":
    install()
    lines = [f"export {name}={shlex.quote(value)}" for name, value in variables().items()]
    (LOCAL / "environment").write_text(
        "\n".join([*lines, f"export PATH={shlex.quote(f'{PREFIX}/bin')}:$PATH\n"])
    )
