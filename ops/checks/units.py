"""Checks every C++ unit of a build, passing over those whose contents have passed before.

units.py tidy BUILD         with clang-tidy
units.py syntax BUILD       with its own compiler, which makes no object
units.py macos BUILD ZIG    by compiling what a Mac builds for aarch64-macos, with Zig's Clang
"""

import hashlib
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Unit = dict[str, str]

# Earlier versions check the libraries' headers too, which takes most of their time.
TIDY = "clang-tidy-22"
# g++ has flags that clang lacks, and its stable_sort uses a function that it has deprecated itself.
QUIETED = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
ROOT = Path(__file__).resolve().parents[2]
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nightbench-checks" / "units"
# The headers of the libraries, which are lent to the Mac without the rest of this system's.
LENT = ["CLI", "curl", "fmt", "gmock", "gtest", "hwy", "nlohmann", "openssl", "yaml-cpp"]
LENT += ["sqlite3.h", "zmq.h", "zmq.hpp", "httplib.h", "brotli", "zlib.h", "zconf.h"]
LENT += ["simdjson.h", "utf8proc.h", "event2", "zstd.h", "zstd_errors.h"]


def compiler_words(unit: Unit) -> list[str]:
    """The unit's command, without its output."""
    words = shlex.split(unit["command"])
    output = words.index("-o")
    return [word for word in words[:output] + words[output + 2 :] if word != "-c"]


def content_key(unit: Unit, settings: bytes) -> str:
    """A hash of all that the verdict depends on, and not of where the checkout lies."""
    command = compiler_words(unit)
    rule = subprocess.check_output([*command, "-M"], cwd=unit["directory"], text=True)
    files = shlex.split(rule.replace("\\\n", " "))[1:]
    everything = settings + " ".join(command).encode()
    everything += b"".join(Path(unit["directory"], file).read_bytes() for file in files)
    return hashlib.sha256(everything.replace(bytes(ROOT), b"")).hexdigest()


def check(units: list[Unit], settings: bytes, command_for: Callable[[Unit], list[str]]) -> int:
    def passes(unit: Unit) -> bool:
        mark = PASSED / content_key(unit, settings + Path(__file__).read_bytes())
        if mark.exists():
            return True
        done = subprocess.run(command_for(unit), capture_output=True, text=True)
        if done.returncode != 0:
            print(done.stdout + done.stderr, flush=True)
            return False
        mark.touch()
        return True

    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        verdicts = list(pool.map(passes, units))
    print(f"{sum(verdicts)} of {len(units)} units are clean")
    return 0 if verdicts and all(verdicts) else 1


def check_tidy(units: list[Unit], build: Path) -> int:
    version = subprocess.check_output([TIDY, "--version"]).splitlines()[0]
    command = [TIDY, "--quiet", "-p", str(build), f"--config-file={ROOT / '.clang-tidy'}"]
    command += [f"--extra-arg={flag}" for flag in QUIETED]
    return check(units, version + (ROOT / ".clang-tidy").read_bytes(), lambda unit: [*command, unit["file"]])


def check_macos(units: list[Unit], zig: str) -> int:
    units = [unit for unit in units if "cuda" not in unit["file"].removeprefix(str(ROOT))]
    if not any("engine_apple" in unit["file"] for unit in units):
        print("The build has no Apple engine to compile; configure it with MLX_ROOT.")
        return 1
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = scratch
        headers = []
        for index, folder in enumerate([Path("/usr/include"), *Path("/usr/include").glob("*-linux-gnu")]):
            lent = Path(scratch, str(index))
            lent.mkdir()
            headers += ["-isystem", str(lent)]
            for name in LENT:
                (lent / name).symlink_to(folder / name)

        def command_for(unit: Unit) -> list[str]:
            words = [word for word in compiler_words(unit)[1:] if not word.startswith("-O")]
            target = ["-target", "aarch64-macos.14.0", "-O0", "-g0", "-fno-sanitize=undefined"]
            output = f"{scratch}/{hashlib.sha256(unit['file'].encode()).hexdigest()}.o"
            return [zig, "c++", *target, *headers, *words, QUIETED[0], "-c", "-o", output]

        return check(units, subprocess.check_output([zig, "version"]), command_for)


def main(kind: str, build: Path, tools: list[str]) -> int:
    # The kernels are checked as the emulator compiles them.
    units = [
        unit
        for unit in json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
        if "/_deps/" not in unit["file"]
        and not unit["file"].endswith(("/build_info.cpp", "/web_assets.cpp", ".cu"))
    ]
    if kind == "syntax":
        return check(units, b"syntax", lambda unit: [*compiler_words(unit), "-fsyntax-only"])
    return check_tidy(units, build) if kind == "tidy" else check_macos(units, *tools)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
