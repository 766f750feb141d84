"""Set `repro compare` beside CatBoost and LightGBM: test loss and CPU time, on the same rows in one run.

Usage: python benches/boosted_trees.py FOLDER:LABEL ...

Each FOLDER has train.csv.gz, valid.csv.gz and test.csv.gz. Needs catboost, lightgbm and pandas.
The trees run on one thread with their defaults, and stop early on the validation rows. They get as categories
the columns that hold text, and those that repro takes for categories alone.
"""

import argparse
import io
import os
import resource
import subprocess
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from numpy.typing import NDArray

SPLITS = ["train", "valid", "test"]
PATIENCE = 100
Numbers = NDArray[np.float64]


@dataclass
class Table:
    features: list[Any]
    labels: list[Numbers]
    categories: list[str]

    @property
    def is_binary(self) -> bool:
        return len(set(self.labels[0])) == 2

    def row_losses(self, predictions: Numbers) -> Numbers:
        labels = self.labels[2]
        if not self.is_binary:
            return (predictions - labels) ** 2
        losses: Numbers = -np.log(np.where(labels == labels.max(), predictions, 1 - predictions).clip(1e-9))
        return losses

    def loss(self, predictions: Numbers) -> float:
        mean = float(self.row_losses(predictions).mean())
        return mean if self.is_binary else float(np.sqrt(mean))


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_repro(binary: Path, folder: Path, label: str) -> tuple[Numbers, float, dict[str, Any]]:
    """Test predictions, the CPU seconds of `compare` from an empty cache, and its [columns]."""
    train, valid, test = (str(folder / f"{split}.csv.gz") for split in SPLITS)
    with tempfile.TemporaryDirectory() as scratch:
        environment = {**os.environ, "REPRO_CACHE": f"{scratch}/cache"}
        out = f"{scratch}/out"

        def repro(*arguments: str) -> bytes:
            return subprocess.run(
                [binary, *arguments], env=environment, check=True, capture_output=True
            ).stdout

        began = children_seconds()
        repro("compare", train, "--valid", valid, "--test", test, "--label", label, "--out", out)
        seconds = children_seconds() - began
        predictions = pd.read_csv(io.BytesIO(repro("predict", out, test)))["prediction"].to_numpy()
        return predictions, seconds, tomllib.loads(Path(out, "train.toml").read_text())["columns"]


def read_table(folder: Path, label: str, columns: dict[str, Any]) -> Table:
    frames = [pd.read_csv(folder / f"{split}.csv.gz") for split in SPLITS]
    labels = [frame.pop(label).to_numpy(float) for frame in frames]
    numbers = {name for key in ["numeric", "log", "quantile", "log_squared"] for name in columns.get(key, [])}
    ids = set(columns.get("categorical", [])) - numbers
    numeric = set(frames[0].select_dtypes(["number", "bool"]).columns) - ids
    categories = [name for name in frames[0].columns if name not in numeric]
    for frame in frames:
        frame[categories] = frame[categories].fillna("").astype(str)
    return Table(frames, labels, categories)


def predict(model: Any, table: Table, rows: Any) -> Numbers:  # noqa: ANN401
    predictions: Numbers = model.predict_proba(rows)[:, 1] if table.is_binary else model.predict(rows)
    return predictions


def run_catboost(table: Table) -> Numbers:
    kind = catboost.CatBoostClassifier if table.is_binary else catboost.CatBoostRegressor
    model = kind(thread_count=1, verbose=0, allow_writing_files=False, early_stopping_rounds=PATIENCE)
    train, valid, test = table.features
    model.fit(train, table.labels[0], cat_features=table.categories, eval_set=(valid, table.labels[1]))
    return predict(model, table, test)


def run_lightgbm(table: Table) -> Numbers:
    types = {name: pd.CategoricalDtype(table.features[0][name].unique()) for name in table.categories}
    train, valid, test = (frame.astype(types) for frame in table.features)
    kind = lightgbm.LGBMClassifier if table.is_binary else lightgbm.LGBMRegressor
    model = kind(n_estimators=10_000, learning_rate=0.05, n_jobs=1, verbose=-1)
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    model.fit(train, table.labels[0], eval_set=[(valid, table.labels[1])], callbacks=[stop])
    return predict(model, table, test)


def verdict(table: Table, ours: Numbers, theirs: Numbers) -> str:
    """A paired test on the rows, at the 5% level."""
    gaps = table.row_losses(ours) - table.row_losses(theirs)
    z = gaps.mean() / gaps.std(ddof=1) * np.sqrt(len(gaps))
    return f"{'tie' if abs(z) < 1.96 else 'win' if z < 0 else 'loss'} (z = {z:.1f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", metavar="FOLDER:LABEL")
    parser.add_argument("--repro", type=Path, default=Path(__file__).parent.parent / "target/release/repro")
    arguments = parser.parse_args()
    ratios: list[float] = []
    totals = np.zeros(3)
    print(
        "| table | repro | CatBoost | LightGBM | against the better trees |\n| --- | --- | --- | --- | --- |"
    )
    for name, label in (argument.rsplit(":", 1) for argument in arguments.tables):
        ours, seconds, columns = run_repro(arguments.repro.resolve(), Path(name), label)
        table = read_table(Path(name), label, columns)
        runs = [(ours, seconds)]
        for peer in [run_catboost, run_lightgbm]:
            began = time.process_time()
            runs.append((peer(table), time.process_time() - began))
        best = min((predictions for predictions, _ in runs[1:]), key=table.loss)
        ratios.append(table.loss(ours) / table.loss(best))
        totals += [seconds for _, seconds in runs]
        cells = " | ".join(
            f"{table.loss(predictions):.4f} ({seconds:.0f} s)" for predictions, seconds in runs
        )
        print(f"| {Path(name).name} | {cells} | {verdict(table, ours, best)} |", flush=True)
    print(f"| CPU time | {' | '.join(f'{total:.0f} s' for total in totals)} | |")
    print(
        f"\nThe geometric mean of repro's loss over the better trees' is {np.exp(np.log(ratios).mean()):.3f}."
    )


if __name__ == "__main__":
    main()
