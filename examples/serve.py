"""Score a CSV file with a model from `repro export --onnx`. Needs only onnxruntime and pandas."""

import argparse
from typing import Any

import onnxruntime
import pandas as pd
from numpy.typing import NDArray


def raw_values(session: onnxruntime.InferenceSession, frame: pd.DataFrame) -> dict[str, NDArray[Any]]:
    """Each of the graph's inputs that is a column of the frame."""
    feed = {}
    for wanted in session.get_inputs():
        if wanted.name not in frame:
            continue
        column = frame[wanted.name]
        if wanted.type == "tensor(string)":
            feed[wanted.name] = column.astype("string").fillna("").to_numpy(object)
        elif column.dtype.kind == "M":
            since_1970 = column - pd.Timestamp(0, tz=column.dt.tz)
            feed[wanted.name] = since_1970.dt.total_seconds().to_numpy()
        else:
            feed[wanted.name] = column.to_numpy(float)
    return feed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("rows")
    parser.add_argument("--times", nargs="*", default=[], help="the columns of dates or times")
    arguments = parser.parse_args()
    session = onnxruntime.InferenceSession(arguments.model)
    # Read as numbers, the ids 007 and 7 would be the same.
    texts = {wanted.name: str for wanted in session.get_inputs() if wanted.type == "tensor(string)"}
    frame = pd.read_csv(arguments.rows, converters=texts, parse_dates=arguments.times)
    [predictions] = session.run(["prediction"], raw_values(session, frame))
    print("prediction", *predictions, sep="\n")


if __name__ == "__main__":
    main()
