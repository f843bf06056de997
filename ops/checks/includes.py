"""Checks that includes run only downward through the folders."""

import re
import sys
from pathlib import Path

# A folder may include its own headers, and those of folders on later lines.
LAYERS = [
    ["cli"],
    ["web"],
    ["views", "workflows"],
    ["client"],
    ["coordinator", "analysis", "agent"],
    ["sweeps", "storage", "protocol", "formats", "checkpoints", "engine"],
    ["machine"],
    ["core"],
    ["base"],
]
# An agent must run where there is no database.
FORBIDDEN = {("agent", "storage")}

DEPTH = {folder: depth for depth, layer in enumerate(LAYERS) for folder in layer}
INCLUDE = re.compile(r'\s*#\s*include\s*(["<])([^">]+)')


def fault(folder: str, header: str, quoted: bool) -> str | None:
    used = header.split("/")[0]
    if ".." in header or (quoted and used not in DEPTH):
        return "name the header by its path from the repository's root"
    if used in DEPTH and used != folder and (DEPTH[used] <= DEPTH[folder] or (folder, used) in FORBIDDEN):
        return f"{folder}/ may not use {used}/"
    return None


def main(root: Path) -> int:
    files = sorted(
        path
        for folder in DEPTH
        for kind in ("h", "cpp", "cuh", "cu")
        for path in root.glob(f"{folder}/**/*.{kind}")
    )
    faults = 0
    for path in files:
        name = path.relative_to(root)
        for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
            match = INCLUDE.match(line)
            if match and (reason := fault(name.parts[0], match[2], match[1] == '"')):
                print(f"{name}:{number}: {match[2]}: {reason}")
                faults += 1
    print(f"{len(files)} files, {faults} wrong includes")
    return 1 if faults or not files else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parents[2]))
