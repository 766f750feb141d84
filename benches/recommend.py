"""Time `repro recommend` beside implicit's `recommend`, on the same vectors and cores in one run.

Usage: python benches/recommend.py [--users N] [--items N]. Needs implicit, numpy and scipy.

repro's time is that of the whole command: its start, reading the model, and writing CSV. implicit's is that
of one call on vectors that are already in memory, with the better number of BLAS threads.
"""

import argparse
import csv
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

SIZE = 64
ROWS_FOR_EACH_USER = 20
DEEP_USERS = 2000
EXPERIMENT = f"""
[data]
path = "log.csv"
split_last = "time"
negatives = {{ user = "user", item = "item", count = 1, candidates = 9 }}

[train]
embedding_size = {SIZE}
epochs = 1

[models]
fm.kind = "fm"
deepfm.kind = "deepfm"
"""


def best_seconds(work: Callable[[], object]) -> float:
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--users", type=int, default=100_000)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--repro", type=Path, default=Path(__file__).parent.parent / "target/release/repro")
    arguments = parser.parse_args()
    binary = arguments.repro.resolve()
    users = np.repeat(np.arange(arguments.users), ROWS_FOR_EACH_USER)
    items = (arguments.items * np.random.default_rng(1).random(len(users)) ** 2).astype(int)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        def repro(*words: str) -> None:
            environment = {**os.environ, "REPRO_CACHE": f"{scratch}/cache"}
            subprocess.run([binary, *words], cwd=folder, env=environment, check=True, capture_output=True)

        log = np.column_stack([users, items, np.arange(len(users))])
        np.savetxt(folder / "log.csv", log, fmt="%d", delimiter=",", header="user,item,time", comments="")
        np.savetxt(folder / "some.csv", np.arange(DEEP_USERS), fmt="%d", header="user", comments="")
        (folder / "x.toml").write_text(EXPERIMENT)
        repro("run", "x.toml")
        repro("export", "results/x", "--model", "fm", "-o", "vectors.csv")

        vectors = {
            "user": np.zeros((arguments.users, SIZE), np.float32),
            "item": np.zeros((arguments.items, SIZE), np.float32),
        }
        with open(folder / "vectors.csv") as file:
            for column, value, slot, _, *vector in csv.reader(file):
                if slot == "value":
                    vectors[column][int(value)] = vector
        peer = AlternatingLeastSquares(factors=SIZE)
        peer.user_factors, peer.item_factors = vectors["user"], vectors["item"]
        had = csr_matrix(
            (np.ones(len(users), np.float32), (users, items)), (arguments.users, arguments.items)
        )

        command = ["recommend", "results/x", "-o", "lists.csv", "--model"]
        ours = best_seconds(lambda: repro(*command, "fm"))
        theirs = float("inf")
        for threads in [1, os.cpu_count()]:
            with threadpool_limits(threads, "blas"):
                seconds = best_seconds(lambda: peer.recommend(np.arange(arguments.users), had, N=10))
            theirs = min(theirs, seconds)
        deep = best_seconds(lambda: repro(*command, "deepfm", "--users", "some.csv"))

    print("| | users | seconds | million scores a second |\n| --- | --- | --- | --- |")
    for name, count, seconds in [
        ("repro, FM", arguments.users, ours),
        ("implicit", arguments.users, theirs),
        ("repro, DeepFM", DEEP_USERS, deep),
    ]:
        print(f"| {name} | {count:,} | {seconds:.2f} | {count * arguments.items / seconds / 1e6:.0f} |")


if __name__ == "__main__":
    main()
