"""The program under test, and generated tables."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import repro
from repro._program import find_program

REPOSITORY = Path(__file__).resolve().parents[2]


def program(*arguments: object, binary: Path | None = None) -> str:
    """Runs the program, which must succeed, and returns all that it printed."""
    command = [str(word) for word in [binary or find_program(), *arguments]]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def environment() -> dict[str, str]:
    """For a shell or a Python of their own, which find the same program and package."""
    folders = [find_program().parent, Path(sys.executable).parent, os.environ["PATH"]]
    package = Path(repro.__file__).parents[1]
    return os.environ | {"PATH": os.pathsep.join(map(str, folders)), "PYTHONPATH": str(package)}


def clicks(rows: int, seed: int = 1) -> pd.DataFrame:
    """Users who like the items of their own parity, the more so the cheaper."""
    random = np.random.default_rng(seed)
    user, item = random.integers(30, size=rows), random.integers(20, size=rows)
    price = random.normal(size=rows).round(1)
    logit = np.where((user + item) % 2 == 0, 1.5, -1.5) - price
    click = (random.logistic(size=rows) < logit).astype(int)
    return pd.DataFrame(
        {
            "user": [f"u{own}" for own in user],
            "item": [f"i{own}" for own in item],
            "price": price,
            "click": click,
        }
    )
