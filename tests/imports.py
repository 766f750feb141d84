"""Fails if the files of src/ import from each other in a circle: python tests/imports.py

A name that a module only re-exports counts as imported from the file that defines it.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
Module = tuple[str, ...]


def module_of(file: Path) -> Module:
    parts = file.relative_to(SOURCE).with_suffix("").parts
    return parts[:-1] if parts[-1] in ("mod", "lib") else parts


def code_of(file: Path) -> str:
    without_tests = re.split(r"#\[cfg\(test\)\]\nmod tests \{", file.read_text())[0]
    return re.sub(r"^\s*//.*", "", without_tests, flags=re.MULTILINE)


CODE = {module_of(file): code_of(file) for file in SOURCE.rglob("*.rs") if "tests" not in file.parts[-3:]}


def paths_in(tree: str) -> Iterator[list[str]]:
    """The paths of a `use` tree, such as a::{b, c::{self, d}}."""
    group = re.search(r"([\w:]*)\{([^{}]*)\}", tree)
    if group:
        flat = ",".join(group[1] + item.strip() for item in group[2].split(",") if item.strip())
        yield from paths_in(tree[: group.start()] + flat + tree[group.end() :])
        return
    for path in filter(str.strip, tree.split(",")):
        yield [part for part in path.split(" as ")[0].strip().split("::") if part != "self"]


def uses(module: Module, prefix: str) -> Iterator[list[str]]:
    for tree in re.findall(rf"^\s*{prefix}use ([^;]*);", CODE[module], flags=re.MULTILINE):
        yield from paths_in(tree)


def definer(module: Module, path: list[str]) -> Module:
    """The module that defines what `path` names in `module`."""
    if not path:
        return module
    first, *rest = path
    if first in ("crate", "super"):
        return definer(() if first == "crate" else module[:-1], rest)
    if (*module, first) in CODE:
        return definer((*module, first), rest)
    for imported in uses(module, r"(?:pub(?:\(\w+\))? )?"):
        if imported[-1] == first and imported[0] != first:
            return definer(module, imported + rest)
    return module


def imports(module: Module) -> set[Module]:
    body = re.sub(r"^\s*(pub(\(\w+\))? )?use [^;]*;", "", CODE[module], flags=re.MULTILINE)
    inline = [path.split("::") for path in re.findall(r"\b[a-z_]+(?:::\w+)+", body)]
    named = [path for path in uses(module, "") if definer(module, path)[-1:] != tuple(path[-1:])]
    return {definer(module, path) for path in named + inline} - {module}


if __name__ == "__main__":
    graph = {module: imports(module) for module in CODE}
    circles = 0
    while True:
        try:
            TopologicalSorter(graph).prepare()
            break
        except CycleError as error:
            circle = error.args[1][::-1]
            print(" uses ".join("::".join(module) for module in circle))
            graph[circle[0]].remove(circle[1])
            circles += 1
    sys.exit(1 if circles else 0)
