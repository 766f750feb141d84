"""onnxruntime, fed raw values, gives the numbers of `predict`."""

import json
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import xxhash
from numpy.typing import NDArray

import repro
from repro._program import find_program
from serve import raw_values
from support import REPOSITORY, clicks, program

Feed = dict[str, NDArray[Any]]
TOLERANCE = 1e-5

TRAIN = """
[train]
epochs = 3
batch_size = 64
learning_rate = 0.01
embedding_size = 4
hidden = [8, 8]
"""

EVERY_KIND_OF_COLUMN = """
[data]
path = "rows.csv"
label = "click"
missing = ["unknown", -999]

[[data.join]]
path = "items.csv"
on = "item"

[[data.join]]
path = "makers.csv"
on = "maker"

[columns]
categorical = ["user", "item", "age", "member", "maker", "country"]
numeric = ["price", "age", "weight"]
quantile = ["price"]
log = ["balance"]
log_squared = ["visits"]
timestamp = ["time", "zoned", "released"]
multi = { tags = ",", genres = "|" }
pooling = { genres = "sum" }
statistics = ["user", ["user", "item"], ["tags", "price"], ["time", "genres"]]
linear = ["user", "item", "price", "tags", "visits", "time"]
"""

# Settings that take other paths through a kind's code.
VARIANTS = {
    "lookup": 'kind = "lookup", pair = ["user", "item"]',
    "column_mean": 'kind = "column_mean", column = "user"',
    "pnn_both": 'kind = "pnn", product = "both", batch_norm = true, activation = "tanh"',
    "nfm_normed": 'kind = "nfm", batch_norm = true, dropout = 0.2, activation = "sigmoid"',
    "afm_uniform": 'kind = "afm", uniform_attention = true',
    "dcnv2_experts": 'kind = "dcnv2", low_rank = true, experts = 2',
    "autoint_normed": 'kind = "autoint", layer_norm = true, scaled_attention = true, heads = 2',
    "fmfm_diagonal": 'kind = "fmfm", diagonal = true',
    "fibinet_all": 'kind = "fibinet", bilinear = "all"',
    "finalmlp_gated": 'kind = "finalmlp", first_context = ["user"], second_context = ["item"]',
    "fewer_columns": 'kind = "deepfm", without = ["price"], use_statistics = "instead"',
}


def assert_same(
    result: repro.Result, rows: pd.DataFrame | str, model: str | None = None, encoded: Feed | None = None
) -> None:
    """For all rows at once, and for each of the first alone."""
    result.export_onnx("model.onnx", model=model)
    onnx.checker.check_model("model.onnx", full_check=True)
    session = onnxruntime.InferenceSession("model.onnx")
    feed = ({} if isinstance(rows, str) else raw_values(session, rows)) | (encoded or {})
    expected = result.predict(rows, model=model)["prediction"].to_numpy()
    # A predicted label near 0 has no relative precision.
    is_probability = "probability" in onnx.load("model.onnx").graph.output[0].doc_string
    floor = 0 if is_probability else TOLERANCE * np.abs(expected).mean()
    for part in [slice(None), *(slice(row, row + 1) for row in range(min(12, len(expected))))]:
        [found] = session.run(["prediction"], {name: values[part] for name, values in feed.items()})
        assert found.dtype == np.float32
        np.testing.assert_allclose(found, expected[part], rtol=TOLERANCE, atol=floor, err_msg=str(model))


def run(text: str) -> repro.Result:
    Path("x.toml").write_text(text)
    return repro.run("x.toml", quiet=True)


def every_kind() -> dict[str, str]:
    listed = program("models").splitlines()[3:]
    kinds = [line.split()[0] for line in listed[: listed.index("")] if not line.startswith(" ")]
    assert len(kinds) >= 25
    return {kind: f'kind = "{kind}"' for kind in kinds if kind != "popularity"} | VARIANTS


def models_table(models: dict[str, str]) -> str:
    return "[models]\n" + "".join(f"{name} = {{ {keys} }}\n" for name, keys in models.items())


def with_gaps(frame: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A tenth of each column is missing, and all of the first row."""
    is_missing = np.random.default_rng(seed).random(frame.shape) < 0.1
    is_missing[0] = True
    return frame.mask(is_missing).assign(click=frame["click"])


def wide_clicks(rows: int, seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    seconds = pd.to_datetime(1_700_000_000 + random.integers(40 * 86_400, size=rows), unit="s")
    frame = clicks(rows, seed).assign(
        age=random.integers(18, 40, size=rows),
        member=pd.array(random.random(rows) < 0.5, "boolean"),
        balance=random.normal(size=rows) * 10.0 ** random.integers(4, size=rows),
        visits=random.geometric(0.05, size=rows),
        time=seconds,
        zoned=seconds.tz_localize("Asia/Tokyo"),
        tags=[", ".join(random.choice(list("abcdef"), random.integers(4))) for _ in range(rows)],
    )
    return with_gaps(frame, seed)


def write_side_tables() -> None:
    items = [
        f"i{item},m{item % 4},{item}.5,g{item % 3}|h{item % 5},2020-0{1 + item % 9}-11" for item in range(18)
    ]
    Path("items.csv").write_text("\n".join(["item,maker,weight,genres,released", *items]))
    Path("makers.csv").write_text("maker,country\nm0,fr\nm1,jp\nm2,fr\n")


def test_every_kind_on_single_values() -> None:
    with_gaps(clicks(600), 1).to_csv("rows.csv", index=False)
    models = every_kind() | {"blend": 'ensemble = ["fm", "pnn", "nfm", "lr"]'}
    data = '[data]\npath = "rows.csv"\nlabel = "click"\n[columns]\nstatistics = ["item"]\n'
    result = run(data + TRAIN + models_table(models))
    new = with_gaps(clicks(60, 2), 2)
    new.loc[1:3, "user"] = "a stranger"
    for model in models:
        assert_same(result, new, model)


def test_every_kind_on_every_kind_of_column() -> None:
    wide_clicks(800, 1).to_csv("rows.csv", index=False)
    write_side_tables()
    models = every_kind()
    result = run(EVERY_KIND_OF_COLUMN + TRAIN + models_table(models))
    new = wide_clicks(100, 2)
    odd: list[dict[str, Any]] = [
        {"user": "nobody", "item": "nothing", "tags": "z,a,,a", "age": 77},
        {"user": "Unknown", "tags": "NA", "price": -999, "age": -999},
        {"price": 1e9, "balance": -1e30, "visits": -4, "time": pd.Timestamp("1969-12-30 23:59:59")},
    ]
    for row, values in enumerate(odd, start=1):
        for column, value in values.items():
            new.loc[row, column] = value
    for model in models:
        assert_same(result, new, model)


def test_the_winner_of_compare_over_folds() -> None:
    result = repro.compare(wide_clicks(500, 1), "click", models=["lr", "fm", "deepfm"], quiet=True)
    assert "fold" in result.trials
    assert_same(result, wide_clicks(80, 2))


def test_the_example_script_scores_a_file() -> None:
    frame = with_gaps(wide_clicks(300, 1), 2).drop(columns="zoned")
    frame["user"] = frame["user"].str.replace("u", "00")
    frame.to_csv("rows.csv", index=False)
    result = run('[data]\npath = "rows.csv"\nlabel = "click"\n' + TRAIN + '[models.fm]\nkind = "fm"')
    result.export_onnx("model.onnx")
    said = program(
        REPOSITORY / "examples/serve.py",
        "model.onnx",
        "rows.csv",
        "--times",
        "time",
        binary=Path(sys.executable),
    )
    np.testing.assert_allclose(
        np.array(said.split()[1:], float), result.predict("rows.csv")["prediction"], TOLERANCE
    )


def test_values_as_files_and_frames_spell_them() -> None:
    random = np.random.default_rng(1)
    seconds = 1_711_000_000 + random.integers(20 * 86_400, size=400)  # Berlin's clocks change in these days.
    times = pd.Series(pd.to_datetime(seconds, unit="s", utc=True))
    frame = clicks(400).assign(
        price=lambda own: own["price"].astype("float32"),
        berlin=times.dt.tz_convert("Europe/Berlin"),
        milliseconds=seconds * 1000,
        day=times.dt.floor("D"),
        date=times.dt.floor("D").dt.tz_localize(None),
        size=random.choice(["1,5", "2,25", "3"], 400),
        fee=random.choice(["5.00", " 6.00", "Not Known"], 400),
    )
    frame.to_parquet("rows.parquet")
    data = """
        data = { path = "rows.parquet", label = "click", missing = ["not known"] }
        columns.categorical = ["day", "date", "size", "fee"]
        columns.numeric = ["size"]
        columns.quantile = ["price"]
        columns.timestamp = ["berlin", "milliseconds"]
    """
    assert_same(run(data + TRAIN + '[models.fm]\nkind = "fm"'), frame)


def test_a_clipped_regression_and_its_ensemble_and_refit() -> None:
    frame = clicks(600)
    frame.assign(click=100 * frame["click"] + 20 * frame["price"]).to_csv("rows.csv", index=False)
    models = {
        "fm": 'kind = "fm"',
        "nfm": 'kind = "nfm", protocol = "nfm"',
        "blend": 'ensemble = ["fm", "nfm"]',
    }
    result = run('[data]\npath = "rows.csv"\nlabel = "click"\n' + TRAIN + models_table(models))
    new = clicks(50, 2).assign(price=np.linspace(-9, 9))
    for model in models:
        assert_same(result, new, model)
    assert_same(result.refit("final"), new)


def test_a_ranking_model_and_popularity() -> None:
    log = clicks(900).query("click == 1")[["user", "item"]]
    result = repro.compare(log, user="user", item="item", models=["fm"], quiet=True)
    for model in ["fm", "popularity"]:
        assert_same(result, clicks(40, 2)[["user", "item"]], model)


def test_a_hashed_column_takes_its_slots_and_the_export_says_how() -> None:
    frame = clicks(400).assign(tags=lambda own: own["user"] + "|" + own["item"])
    frame.to_csv("rows.csv", index=False)
    columns = '[columns]\nhashed = { user = 17, tags = 11 }\nmulti = { tags = "|" }\nstatistics = ["user"]\n'
    result = run(
        '[data]\npath = "rows.csv"\nlabel = "click"\n' + columns + TRAIN + '[models.fm]\nkind = "fm"'
    )
    said = " ".join(program("export", result.folder, "--onnx", "model.onnx").split())
    assert "user.slot" in said and "XXH3" in said and "modulo 17" in said

    def slot(text: str, size: int) -> int:
        return xxhash.xxh3_64_intdigest(text.encode()) % size

    encoded = {
        "user.slot": np.array([slot(user, 17) for user in frame["user"]]),
        "tags.slot": np.array([[*(slot(tag, 11) for tag in cell.split("|")), -1] for cell in frame["tags"]]),
    }
    assert_same(result, frame, encoded=encoded)


def test_a_column_named_prediction_gets_another_name() -> None:
    frame = clicks(300).rename(columns={"price": "prediction"})
    frame.to_csv("rows.csv", index=False)
    result = run('[data]\npath = "rows.csv"\nlabel = "click"\n' + TRAIN + '[models.lr]\nkind = "lr"')
    assert_same(result, frame, encoded={"_prediction": frame["prediction"].to_numpy()})


@pytest.mark.parametrize("layout", ["positions", "ranges", "numbered", "no fields"])
def test_sparse_rows_take_their_indices_and_values(layout: str) -> None:
    def write(name: str, rows: int, spread: int) -> Feed:
        random = np.random.default_rng(rows)
        fields = np.tile([0, 1, 2, 3] if layout == "positions" else [0, 1, 2, 2], (rows, 1))
        indices = random.integers(spread, size=fields.shape) + (0 if layout == "numbered" else 100 * fields)
        values = random.choice([1, 0.5], fields.shape).astype(np.float32)
        if layout != "positions":
            indices[::3, -1] = -1
        prefixes = [[f"{field}:" * (layout == "numbered") for field in row] for row in fields]
        with open(name, "w") as file:
            for row in range(rows):
                entries = zip(prefixes[row], indices[row], values[row], strict=True)
                cells = [f"{prefix}{index}:{value}" for prefix, index, value in entries if index >= 0]
                print(indices[row, :2].sum() % 2, *cells, file=file)
        return {"indices": indices, "values": values} | ({"fields": fields} if layout == "numbered" else {})

    write("rows.txt", 500, 6)
    settings = {
        "positions": '[columns]\nstatistics = [["field_1", "field_2"]]',
        "ranges": "fields = { a = [0, 99], b = [100, 199], c = [200, 299] }\n"
        '[columns]\nstatistics = ["c", ["a", "b"]]',
    }
    kinds = ["fm", "afm"] if layout == "no fields" else ["fm", "afm", "deepfm"]
    models = models_table({kind: f'kind = "{kind}"' for kind in kinds})
    result = run(f'[data]\npath = "rows.txt"\n{settings.get(layout, "")}\n{TRAIN}{models}')
    encoded = write("new.txt", 40, 8)
    for kind in kinds:
        assert_same(result, "new.txt", kind, encoded)


def test_a_model_of_format_1_with_zoned_times_and_hashed_floats() -> None:
    shutil.copytree(REPOSITORY / "tests/formats/1-typed", "stored")
    new = pd.read_parquet("stored/new.parquet")
    for column in [name for name in new if isinstance(new[name].iloc[0], np.ndarray)]:
        new[column] = new[column].str.join("|")
    slots = [
        xxhash.xxh3_64_intdigest(text.encode()) % 7 for text in new["device"].astype("string").fillna("")
    ]
    assert_same(repro.load("stored/parquet", quiet=True), new, encoded={"device.slot": np.array(slots)})


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_model_of_each_version(version: str) -> None:
    shutil.copytree(REPOSITORY / "tests/formats" / version, "stored")
    folder = Path("stored/results")
    result = repro.load(folder, quiet=True)
    new = pd.read_csv("stored/new.csv", parse_dates=["time"])
    for model in {trial["model"] for trial in json.loads((folder / "run.json").read_text())["trials"]}:
        assert_same(result, new, model)


def test_the_example_model(monkeypatch: pytest.MonkeyPatch) -> None:
    example = find_program().parent / "examples/dlrm"
    if "REPRO_PROGRAM" not in os.environ:
        pytest.skip("an installed package has no example program")
    monkeypatch.setenv("REPRO_PROGRAM", str(example))
    with_gaps(clicks(400), 1).to_csv("rows.csv", index=False)
    result = run('[data]\npath = "rows.csv"\nlabel = "click"\n' + TRAIN + '[models.dlrm]\nkind = "dlrm"')
    assert_same(result, with_gaps(clicks(40, 2), 2))
