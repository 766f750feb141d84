"""The three ways to a result."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from repro._arguments import PathLike, RunOptions
from repro._frames import Data, Library, as_file, library_of
from repro._program import Error, call
from repro._result import FRAMES, Result


def compare(
    data: Data,
    label: str | None = None,
    *,
    user: str | None = None,
    item: str | None = None,
    timestamp: str | None = None,
    test: Data | None = None,
    valid: Data | None = None,
    models: Sequence[str] | None = None,
    minutes: float | None = None,
    quiet: bool = False,
    **options: Unpack[RunOptions],
) -> Result:
    """Tune and rank models on a table, as `repro compare` does.

    Give `label` to predict a column, or `user` and `item` to rank items from a log of positives.
    The same call again trains only what is missing.
    """
    frames = (Path(options["out"]).parent if "out" in options else Path("results")) / FRAMES
    given = {"test": test, "valid": valid}
    held_out = {name: as_file(rows, frames, name) for name, rows in given.items() if rows is not None}
    columns = {"label": label, "user": user, "item": item, "timestamp": timestamp}
    own = {**columns, **held_out, "models": models, "minutes": minutes}
    folder = call("compare", as_file(data, frames), options={**own, **options}, quiet=quiet)
    return Result(folder, library_of(data), quiet, options.get("data_dir"))


def run(
    experiment: PathLike,
    *,
    only: str | None = None,
    check: bool = False,
    frames: Library = "pandas",
    quiet: bool = False,
    **options: Unpack[RunOptions],
) -> Result:
    """Train an experiment file or a built-in experiment, as `repro run` does."""
    folder = call("run", experiment, options={"only": only, "check": check, **options}, quiet=quiet)
    return Result(folder, frames, quiet, options.get("data_dir"))


def load(
    folder: PathLike, *, frames: Library = "pandas", quiet: bool = False, data_dir: PathLike | None = None
) -> Result:
    """Open a results folder, without training."""
    if not Path(folder, "run.json").is_file():
        raise Error(f"{folder} is no results folder, since it has no run.json")
    return Result(Path(folder), frames, quiet, data_dir)
