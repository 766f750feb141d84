"""The size, speed and agreement of exported models, on one core.

Usage: PYTHONPATH=examples python benches/onnx_latency.py DIR:ROWS.csv[:MODEL] ...

Needs the repro package and onnxruntime. Times in the rows must be Unix seconds.
"""

import argparse
import statistics
import tempfile
import timeit
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd

import repro
from serve import raw_values

SINGLE_ROWS = 500
BATCH = 1000


def measure(folder: str, rows: str, model: str | None = None) -> str:
    result = repro.load(folder, quiet=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "model.onnx")
        result.export_onnx(file, model=model)
        megabytes = file.stat().st_size / 1e6
        session = onnxruntime.InferenceSession(file, options)
    frame = pd.read_csv(rows)
    feed = raw_values(session, frame)

    def seconds(start: int, count: int) -> float:
        part = {name: values[start : start + count] for name, values in feed.items()}
        return timeit.timeit(lambda: session.run(None, part), number=1)

    one = statistics.median(seconds(row, 1) for row in range(min(SINGLE_ROWS, len(frame))))
    batch = min(BATCH, len(frame))
    rate = batch / min(seconds(0, batch) for _ in range(5))
    expected = result.predict(rows, model=model)["prediction"].to_numpy()
    error = np.abs(session.run(None, feed)[0] / expected - 1).max()
    name = f"{Path(folder).name}, {model or 'the winner'}"
    return f"| {name} | {len(feed)} | {megabytes:.1f} MB | {one * 1e6:.0f} µs | {rate:,.0f} | {error:.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", metavar="DIR:ROWS.csv[:MODEL]")
    print("| model | columns | file | one row | rows a second | largest relative difference |")
    for model in parser.parse_args().models:
        print(measure(*model.split(":")), flush=True)


if __name__ == "__main__":
    main()
