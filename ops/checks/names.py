"""Checks that no two of the files define a type of one name in one namespace.

The linker would keep one destructor for both types, and say nothing. This reads the files as clang-format
lays them out, and passes over unnamed namespaces and nested types.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

OPENS = re.compile(r"namespace ([\w:]*) ?\{")
DEFINES = re.compile(r"(?:class|struct|enum class) (\w+)(?: final)?(?: : | \{)")


def types_in(path: Path) -> Iterator[str]:
    namespaces: list[str] = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if opened := OPENS.fullmatch(line):
            namespaces.append(opened[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif all(namespaces) and (defined := DEFINES.match(line)):
            yield "::".join([*namespaces, defined[1]])


def main(files: list[str]) -> int:
    places: dict[str, set[str]] = defaultdict(set)
    for file in files:
        for name in types_in(Path(file)):
            places[name].add(file)
    doubled = {name: found for name, found in places.items() if len(found) > 1}
    for name, found in doubled.items():
        print(f"{name} is defined in {' and '.join(sorted(found))}")
    print(f"{len(places)} types, {len(doubled)} defined twice")
    return 1 if doubled or not places else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
