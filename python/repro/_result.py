"""A results folder."""

import html
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from repro._arguments import PathLike, Settings
from repro._frames import Data, Frame, Library, as_file, library_of, read, store, to_arrow
from repro._program import Error, call

# The folder, beside results folders, for the frames that their runs need again.
FRAMES = ".frames"


class Splits(NamedTuple):
    """The rows that repro's models get. Each frame has a `row` column."""

    train: Any
    valid: Any
    test: Any


class Result:
    """A finished run. Its tables are frames of the library that it was given, or else of pandas."""

    def __init__(self, folder: Path, frames: Library, quiet: bool, data_dir: PathLike | None) -> None:
        self.folder = folder.absolute()
        self.frames = frames
        self.quiet = quiet
        self.data_dir = data_dir

    @property
    def leaderboard(self) -> Any:
        """Each model at its best settings, with the best on validation first."""
        return self.table("leaderboard")

    @property
    def trials(self) -> Any:
        """A row for each trial."""
        return read(self._reported("trials.csv"), self.frames)

    def table(self, name: str) -> Any:
        """One of the report's tables, by its name in the experiment."""
        return read(self._reported(f"tables/{name}.csv"), self.frames)

    def predict(
        self,
        data: Data,
        *,
        model: str | None = None,
        keep: Sequence[str] = (),
        name: str | None = None,
        settings: Settings | None = None,
    ) -> Any:
        """A frame with a `prediction` for each row, in the same order, and the columns in `keep`.

        It has the index of a pandas frame, so that it lines up with `data`.
        """
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "predictions.parquet")
            rows = as_file(data, Path(scratch))
            self._call(
                "predict", rows, model=model, keep=keep or None, name=name, set=settings, output=output
            )
            predictions = read(output, library_of(data, self.frames))
        if isinstance(data, pd.DataFrame):
            predictions.index = data.index
        return predictions

    def recommend(
        self, users: Data | None = None, *, top: int | None = None, model: str | None = None
    ) -> Any:
        """The best new items for each user, or for those in `users`. Ids come back as text."""
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "lists.parquet")
            rows = None if users is None else as_file(users, Path(scratch))
            self._call("recommend", users=rows, top=top, model=model, output=output)
            return read(output, library_of(users, self.frames))

    def splits(self) -> list[Splits]:
        """The training, validation and test rows: once, or once for each fold."""
        with tempfile.TemporaryDirectory() as scratch:
            self._call("data split", out=scratch, data_dir=self.data_dir)
            folders = sorted(Path(scratch).glob("fold*"), key=lambda fold: (len(fold.name), fold.name))
            return [
                Splits(*(read(folder / f"{split}.csv", self.frames) for split in Splits._fields))
                for folder in folders or [Path(scratch)]
            ]

    def add_predictions(self, name: str, predictions: Frame) -> None:
        """Add a model that was trained elsewhere to the report. Nothing is trained.

        The frame has `row` and `prediction` for the validation and test rows of `splits`.
        With several seeds it also has `seed`, and with folds it has `fold`, counted from 1.
        """
        table = to_arrow(predictions)
        keys = [key for key in ("seed", "fold") if key in table.column_names]
        pattern = "predictions" + "".join(f"-{key}{{{key}}}" for key in keys) + ".parquet"
        parts = {pattern: table}
        for key in keys:
            parts = {
                file.replace(f"{{{key}}}", str(value)): part.filter(pc.equal(part[key], value))
                for file, part in parts.items()
                for value in distinct(part, key)
            }
        folder = store(parts, self.folder.parent / FRAMES)
        seeds = distinct(table, "seed") if "seed" in keys else None
        self._call("add", name, folder / pattern, seeds=seeds, data_dir=self.data_dir)

    def refit(self, out: PathLike, *, model: str | None = None) -> "Result":
        """Train the best model again on all rows. The new result predicts, and has no report."""
        self._call("refit", out=out, model=model, data_dir=self.data_dir)
        return Result(Path(out), self.frames, self.quiet, self.data_dir)

    def export_onnx(self, path: PathLike, *, model: str | None = None) -> None:
        """Write the best model, with its feature columns, as one ONNX file."""
        self._call("export", onnx=path, model=model)

    def __repr__(self) -> str:
        return f"repro.load({str(self.folder)!r})"

    def _repr_html_(self) -> str | None:
        page = self.folder / "report.html"
        if not page.exists():
            return None
        # The frame keeps the page's styles from the notebook's. Its files can't be reached from there.
        additions = '<base href="about:srcdoc"><style>.files { display: none }</style></head>'
        text = html.escape(page.read_text(encoding="utf-8").replace("</head>", additions, 1))
        return f'<iframe sandbox="allow-scripts" width="100%" height="700" srcdoc="{text}"></iframe>'

    def _call(self, command: str, *operands: object, **options: object) -> None:
        call(command, self.folder, *operands, options=options, quiet=self.quiet)

    def _reported(self, name: str) -> Path:
        """A file of the report, which is drawn again if it lacks the file."""
        path = self.folder / name
        if not path.exists():
            self._call("report")
        if not path.exists():
            raise Error(f"the report in {self.folder} has no {name}")
        return path


def distinct(table: pa.Table, column: str) -> list[int]:
    return sorted(int(value) for value in table[column].unique().to_pylist())
