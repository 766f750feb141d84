"""Score a CSV file with a model from `repro export --onnx`. Needs only onnxruntime and pandas."""

import argparse
from typing import Any

import onnxruntime
import pandas as pd
from numpy.typing import NDArray


def raw_values(session: onnxruntime.InferenceSession, frame: pd.DataFrame) -> dict[str, NDArray[Any]]:
    """Each of the graph's inputs that is a column of the frame."""
    meanings = session.get_modelmeta().custom_metadata_map
    feed = {}
    for wanted in session.get_inputs():
        if wanted.name in frame:
            convert = as_text if wanted.type == "tensor(string)" else as_numbers
            feed[wanted.name] = convert(frame[wanted.name], meanings[wanted.name])
    return feed


def as_text(column: "pd.Series[Any]", meaning: str) -> NDArray[Any]:
    texts = column.astype("string").fillna("").str.strip()
    if meaning.startswith("the items") and texts.str.match(r"[\[{(]").any():
        raise ValueError(f"`{column.name}` has lists in brackets, and must hold {meaning}")
    return texts.to_numpy(object)


def as_numbers(column: "pd.Series[Any]", meaning: str) -> NDArray[Any]:
    if column.dtype.kind == "M":
        times = column.dt.tz_localize(None) if "local time" in meaning else column
        since_1970 = times - pd.Timestamp(0, tz=times.dt.tz)
        return since_1970.dt.total_seconds().to_numpy()
    if meaning.startswith("Unix") and (column.dtype.kind not in "if" or column.between(1, 1e8).any()):
        raise ValueError(f"`{column.name}` must hold datetimes, or {meaning}")
    # Through its text, a float32's 0.7 stays 0.7, and so keeps its bucket.
    return (column.astype("string") if column.dtype == "float32" else column).astype(float).to_numpy()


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
