"""Finds and runs the `nightbench` program."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any


class Error(RuntimeError):
    """The program refused, or its environment failed. The text is the program's own."""


def program() -> str:
    """The wheel's own, or for a checkout's python/ folder the one on the PATH."""
    own = Path(__file__).parent / "libexec/nightbench/nightbench"
    found = str(own) if own.exists() else shutil.which("nightbench")
    if found is None:
        raise Error("there is no nightbench program on the PATH")
    return found


def main() -> None:
    # Python ignores these, and a program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    os.execv(program(), ["nightbench", *sys.argv[1:]])


def rows_of(
    options: Sequence[str], operands: Sequence[str], stdin: str = "", shows_progress: bool = False
) -> list[dict[str, Any]]:
    """A command's JSON. Exit status 1 is an answer too: a job or a gate failed."""
    command = [program(), *options, "--format", "json", "--", *operands]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as printed:
        given.write(stdin.encode())
        given.seek(0)
        said = []
        with subprocess.Popen(
            command, stdin=given, stdout=printed, stderr=subprocess.PIPE, encoding="utf-8"
        ) as process:
            assert process.stderr is not None
            try:
                for line in process.stderr:
                    said.append(line)
                    if shows_progress:
                        sys.stderr.write(line)
            except KeyboardInterrupt:
                process.terminate()
                process.communicate()
                raise
        if process.returncode not in (0, 1):
            raise Error(
                "".join(said).split("error: ", 1)[-1].strip() or f"nightbench ended with {process.returncode}"
            )
        printed.seek(0)
        rows: list[dict[str, Any]] = json.loads(printed.read() or "[]")
        return rows
