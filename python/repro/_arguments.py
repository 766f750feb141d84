"""From Python's values to the program's arguments."""

import json
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias, TypedDict

PathLike: TypeAlias = str | os.PathLike[str]
Settings: TypeAlias = Mapping[str, object]


class RunOptions(TypedDict, total=False):
    """The options that `compare` and `run` share. Each but `settings` has the name of the program's own."""

    out: PathLike
    settings: Settings
    data_dir: PathLike
    jobs: int
    device: str
    stack: int
    memory: float
    checkpoint_every: float


def toml(value: object) -> str:
    match value:
        case bool():
            return json.dumps(value)
        case numbers.Real():
            return str(value)
        case str() | os.PathLike():
            return json.dumps(os.fspath(value), ensure_ascii=False)
        case Mapping():
            return "{" + ", ".join(f"{toml(key)} = {toml(item)}" for key, item in value.items()) + "}"
        case Iterable():
            return "[" + ", ".join(map(toml, value)) + "]"
    raise TypeError(f"a setting can't be {value!r}")


def word(value: object) -> str:
    if isinstance(value, str | os.PathLike):
        return str(os.fspath(value))
    return ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)


def flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, Mapping):
            yield from (f"--set={key}={toml(item)}" for key, item in value.items())
        elif value is True:
            yield flag
        elif value is not None and value is not False:
            yield f"{flag}={word(value)}"


def command_line(command: str, operands: Iterable[object], options: Mapping[str, object]) -> list[str]:
    """A mapping among the options becomes `--set`s. After `--`, a name may start with a dash."""
    return [*command.split(), *flags(options), "--", *map(word, operands)]
