"""The Python package, as a notebook's user calls it."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pytest

import repro
from support import clicks, environment, program

EXPERIMENT = """
data = { path = "rows.csv", label = "click" }
train = { epochs = 3, embedding_size = 4 }
models = { lr.kind = "lr", fm.kind = "fm" }
tables.linear.series = "lr"
"""


def experiment() -> str:
    clicks(600).to_csv("rows.csv", index=False)
    Path("x.toml").write_text(EXPERIMENT)
    return "x.toml"


def scores(result: repro.Result) -> list[float]:
    return list(result.leaderboard["Test log loss"])


def records(result: repro.Result) -> dict[Path, float]:
    return {file: file.stat().st_mtime for file in result.folder.glob("records/*.safetensors")}


def test_a_pandas_frame_a_polars_frame_and_a_file_give_one_result() -> None:
    frame = clicks(500)
    frame.to_csv("rows.csv", index=False)
    given: list[Any] = [frame, pl.from_pandas(frame), "rows.csv"]
    results = [repro.compare(data, "click", models=["lr"], quiet=True) for data in given]
    assert [type(result.leaderboard) for result in results] == [pd.DataFrame, pl.DataFrame, pd.DataFrame]
    assert scores(results[0]) == scores(results[1]) == scores(results[2])

    program("predict", results[0].folder, "rows.csv", "--output", "scores.parquet")
    expected = list(pd.read_parquet("scores.parquet")["prediction"])
    assert all(list(results[0].predict(data)["prediction"]) == expected for data in given)
    assert isinstance(results[0].predict(given[1]), pl.DataFrame)


def test_the_same_frame_trains_nothing_again_and_another_keeps_its_results() -> None:
    first = repro.compare(clicks(500), "click", models=["lr"], quiet=True)
    stored = records(first)
    assert repro.compare(clicks(500), "click", models=["lr"], quiet=True).folder == first.folder
    assert repro.compare(clicks(500, 2), "click", models=["lr"], quiet=True).folder != first.folder
    assert stored and stored.items() <= records(first).items()


def test_a_frame_as_pandas_users_have_it() -> None:
    frame = clicks(500).sample(frac=1, random_state=1)
    frame["mixed"] = pd.Series([7, "seven", None, 7.5] * 125, frame.index, object)
    frame["band"] = pd.cut(frame["price"], 4)
    frame["item"] = frame["item"].astype("category")
    frame["click"] = frame["click"].astype(bool)
    frame[3] = pd.array([1, 2, None, 2] * 125, "Int64")
    frame = frame.set_index("user", append=True)
    result = repro.compare(frame, "click", models=["lr"], quiet=True)
    assert set(result.splits()[0].train) == {"row", "user", "item", "price", "click", "mixed", "band", "3"}
    predictions = result.predict(frame, keep=["user"], name="chance")
    assert list(predictions) == ["user", "chance"]
    assert predictions.index.equals(frame.index)


def test_errors_are_the_programs_own() -> None:
    with pytest.raises(repro.Error, match="did you mean `click`"):
        repro.compare(clicks(100), "clik")
    with pytest.raises(repro.Error, match="--item"):
        repro.compare(clicks(100), user="user")
    with pytest.raises(repro.Error, match="no results folder"):
        repro.load("nowhere")
    with pytest.raises(TypeError, match="DataFrame"):
        repro.compare(np.zeros((3, 3)), "click")  # type: ignore[arg-type]
    with pytest.raises(repro.Error, match="price"):
        repro.run(experiment()).predict(clicks(5).drop(columns="price"))


def test_settings_and_odd_names_reach_the_program_unchanged() -> None:
    settings = {
        "title": 'a "b" \\ <i>é😀',
        "train.seeds": np.arange(2),
        "models.fm.grid": {"dropout": [0, 0.5]},
    }
    result = repro.run(experiment(), out="-my results", settings=settings, quiet=True)
    assert len(result.trials) == 6
    page = result._repr_html_() or ""
    assert page.startswith("<iframe") and "&amp;lt;i&amp;gt;é😀" in page and "<i>" not in page
    assert scores(repro.load("-my results")) == scores(result)


def test_notes_are_shown_unless_quiet(capsys: pytest.CaptureFixture[str]) -> None:
    repro.run(experiment(), quiet=True)
    assert capsys.readouterr() == ("", "")
    repro.run("x.toml")
    assert "2 of 2 trials are stored already" in capsys.readouterr().err


def test_outside_predictions_join_by_seed_and_fold_and_nothing_is_trained() -> None:
    result = repro.run(experiment(), only="linear", settings={"data.folds": 2}, quiet=True)
    stored = records(result)
    parts = []
    for fold, (train, valid, test) in enumerate(result.splits(), start=1):
        held_out = pd.concat([valid, test])
        assert not set(train["row"]) & set(held_out["row"])
        for seed in (4, 5):
            parts.append(held_out.assign(prediction=0.1 + 0.8 * held_out["click"], seed=seed, fold=fold))
    result.add_predictions("An oracle", pd.concat(parts))
    result.add_predictions(
        "Coin", pd.concat(parts).query("seed == 4").drop(columns="seed").assign(prediction=0.5)
    )
    board = result.leaderboard.set_index("Model")
    assert list(board.index) == ["An oracle", "lr", "Coin"]
    assert board.loc["An oracle", "Test log loss"] == pytest.approx(-np.log(0.9))
    assert board.loc["An oracle", "Seeds"] == 2
    assert records(result) == stored

    with pytest.raises(repro.Error, match="of its own"):
        result.add_predictions("lr", pd.concat(parts))
    clicks(600, 2).to_csv("rows.csv", index=False)
    with pytest.raises(repro.Error, match="has changed"):
        result.add_predictions("Late", pd.concat(parts))
    assert len(result.leaderboard) == 3


def test_the_reports_command_gives_an_added_model_and_the_first_call_says_that_it_is_gone(
    capsys: pytest.CaptureFixture[str],
) -> None:
    result = repro.run(experiment(), quiet=True)
    [(_, valid, test)] = result.splits()
    result.add_predictions("a=b", pd.concat([valid, test]).assign(prediction=0.5))
    command = json.loads((result.folder / "run.json").read_text())["command"]
    assert "a=b" in program(*command[1:])
    assert len(repro.run("x.toml").leaderboard) == 2
    assert "no longer has `a=b`" in capsys.readouterr().err


def test_recommendations_keep_ids_as_they_are() -> None:
    log = clicks(600).query("click == 1")[["user", "item"]]
    log["item"] = "=" + log["item"]
    result = repro.compare(log, user="user", item="item", models=["fm"], quiet=True)
    lists = result.recommend(pd.DataFrame({"user": ["u3", "u4"]}), top=2)
    assert list(lists["user"]) == ["u3", "u3", "u4", "u4"]
    assert set(lists["item"]) <= set(log["item"])
    assert set(result.recommend()["user"]) == set(log["user"])


def test_an_interrupt_leaves_checkpoints_and_no_process() -> None:
    experiment()
    endless = {"train.epochs": 10**6, "train.patience": 0}
    code = f"import repro; repro.run('x.toml', settings={endless}, checkpoint_every=0.1)"
    with subprocess.Popen(
        [sys.executable, "-c", code], env=environment(), stderr=subprocess.PIPE, text=True
    ) as python:
        while python.poll() is None and not list(Path().glob("results/x/records/*.checkpoint")):
            time.sleep(0.05)
        python.send_signal(signal.SIGINT)
        said = python.communicate()[1]
    assert "interrupted with 2 trials left" in said and said.endswith("KeyboardInterrupt\n")
    # The folder's lock is free.
    assert len(repro.run("x.toml", quiet=True).trials) == 2
