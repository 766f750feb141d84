"""Run family_auc_frappe with CatBoost in its table, as a model that was trained elsewhere.

Usage: python benches/frappe_catboost.py [OPTIONS OF repro run]

Needs catboost and pandas. CatBoost has its defaults, and stops early on the validation rows.
Its predictions are kept in results/catboost, and are made only once.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import catboost
import pandas as pd

EXPERIMENT = "family_auc_frappe"
PREDICTIONS = Path("results/catboost/frappe.csv")


def write_predictions(binary: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([binary, "data", "split", EXPERIMENT, "--out", folder], check=True)
        train, valid, test = (
            pd.read_csv(Path(folder, f"{split}.csv")) for split in ["train", "valid", "test"]
        )
    fields = [name for name in train if name not in ("row", "label")]
    model = catboost.CatBoostClassifier(verbose=0, allow_writing_files=False, early_stopping_rounds=100)
    model.fit(train[fields], train["label"], cat_features=fields, eval_set=(valid[fields], valid["label"]))
    held_out = pd.concat([valid, test])
    held_out["prediction"] = model.predict_proba(held_out[fields])[:, 1]
    PREDICTIONS.parent.mkdir(parents=True, exist_ok=True)
    held_out[["row", "prediction"]].to_csv(PREDICTIONS, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repro", type=Path, default=Path(__file__).parent.parent / "target/release/repro")
    arguments, options = parser.parse_known_args()
    if not PREDICTIONS.exists():
        write_predictions(arguments.repro)
    settings = [
        f"models.catboost.predictions={PREDICTIONS}",
        "models.catboost.seeds=[1]",
        "tables.statistics.series.CatBoost=catboost",
    ]
    overrides = [word for setting in settings for word in ("--set", setting)]
    subprocess.run([arguments.repro, "run", EXPERIMENT, *overrides, *options], check=True)


if __name__ == "__main__":
    main()
