"""Frames reach the program as Parquet files, and come back from the files that it writes."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, Union

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from repro._arguments import PathLike

if TYPE_CHECKING:
    import polars as pl

Library: TypeAlias = Literal["pandas", "polars"]
Frame: TypeAlias = Union[pd.DataFrame, "pl.DataFrame"]
Data: TypeAlias = Union[Frame, PathLike]  # noqa: UP007


def library_of(data: object, default: Library = "pandas") -> Library:
    polars = sys.modules.get("polars")
    if polars and isinstance(data, polars.DataFrame):
        return "polars"
    return "pandas" if isinstance(data, pd.DataFrame) else default


def to_arrow(frame: Frame) -> pa.Table:
    if isinstance(frame, pd.DataFrame):
        # An index is a column if it has a name.
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        flat = frame.reset_index(named) if named else frame
        columns = [arrow_column(column) for _, column in flat.items()]
        return pa.table(columns, names=[str(name) for name in flat.columns])
    if library_of(frame) == "polars":
        return frame.to_arrow()
    remedy = "; call its collect() first" if hasattr(frame, "collect") else ""
    raise TypeError(
        f"expected a pandas or polars DataFrame, or a path, and got a {type(frame).__name__}{remedy}"
    )


def arrow_column(column: "pd.Series[Any]") -> pa.Array:
    """Mixed values and intervals become the text that a CSV file would have."""
    values = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    is_plain = not isinstance(values.dtype, pd.IntervalDtype | pd.PeriodDtype)
    try:
        return pa.array(column if is_plain else column.astype("string"), from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array(column.astype("string"), from_pandas=True)


def store(tables: Mapping[str, pa.Table], parent: Path) -> Path:
    """Writes Parquet files by name, in a folder that is named after what they hold. Returns that folder."""
    parent.mkdir(parents=True, exist_ok=True)
    checksum = hashlib.sha256()
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        for name, table in tables.items():
            pyarrow.parquet.write_table(table, Path(scratch, name))
            with Path(scratch, name).open("rb") as file:
                checksum.update(name.encode() + hashlib.file_digest(file, "sha256").digest())
        folder = parent / checksum.hexdigest()[:16]
        folder.mkdir(exist_ok=True)
        for name in tables:
            if not (folder / name).exists():
                Path(scratch, name).replace(folder / name)
    return folder


def as_file(data: Data, parent: Path, name: str = "frame") -> PathLike:
    """A path is passed on, and a frame is stored under `parent`."""
    if isinstance(data, str | os.PathLike):
        return data
    return store({f"{name}.parquet": to_arrow(data)}, parent) / f"{name}.parquet"


def read(path: Path, library: Library) -> Any:
    """A frame of that library."""
    if path.suffix == ".parquet":
        table = pyarrow.parquet.read_table(path)
    else:
        parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
        conversion = pyarrow.csv.ConvertOptions(null_values=[""], strings_can_be_null=True)
        table = pyarrow.csv.read_csv(path, parse_options=parsing, convert_options=conversion)
    if library == "pandas":
        return table.to_pandas()
    import polars as pl

    return pl.from_arrow(table)
