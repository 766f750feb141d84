"""Time the encoding of generated Criteo-shaped files, and an epoch of DeepFM on them.

Usage: python benches/criteo_shaped.py FOLDER 1000000 10000000

Needs numpy and Linux. FOLDER takes about 600 bytes a row; the files that it already has are reused.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path

import numpy as np

# How many values each of Criteo's 26 id columns has.
SIZES = [1460, 583, 10131227, 2202608, 305, 24, 12517, 633, 3, 93145, 5683, 8351593, 3194]
SIZES += [27, 14992, 5461306, 10, 5652, 2173, 4, 7046547, 18, 15, 286181, 105, 142572]
BLOCK = 50_000
EXPERIMENT = """[data]
path = "{rows}.tsv"
label = 1
[models.deepfm]
kind = "deepfm"
embedding_size = 16
batch_size = 1024
epochs = 1
"""


def block(seed: int) -> bytes:
    """Rows of a label, 13 heavy-tailed counts and 26 Zipf-distributed hex ids, a tenth of them blank."""
    random = np.random.default_rng(seed)
    # Each cell has eight bytes and its separator. Zero bytes are dropped at the end.
    cells = np.zeros((BLOCK, 40, 9), np.uint8)
    counts = np.exp(random.normal(2, 2, (BLOCK, 13, 1))).clip(0, 1e7).astype(np.uint32)
    powers = 10 ** np.arange(7, -1, -1, dtype=np.uint32)
    cells[:, 1:14, :8] = np.where((counts >= powers) | (powers == 1), counts // powers % 10 + ord("0"), 0)
    ranks = (np.array(SIZES) + 1.0) ** random.random((BLOCK, 26))
    ids = (ranks.astype(np.uint32) * np.uint32(2654435761)).tobytes().hex().encode()
    cells[:, 14:, :8] = np.frombuffer(ids, np.uint8).reshape(BLOCK, 26, 8)
    cells[random.random((BLOCK, 40)) < 0.1] = 0
    chance = np.where((ranks[:, 5] < 4) == (counts[:, 0, 0] < 8), 0.4, 0.1)
    cells[:, 0, :8] = 0
    cells[:, 0, 0] = ord("0") + (random.random(BLOCK) < chance)
    cells[:, :, 8] = ord("\t")
    cells[:, -1, 8] = ord("\n")
    return bytes(cells.tobytes().replace(b"\0", b""))


def heap(process: int) -> int:
    """The anonymous memory of a process and its children, in bytes."""
    try:
        lines = Path(f"/proc/{process}/status").read_text().splitlines()
        lists = Path(f"/proc/{process}/task").glob("*/children")
        children = [int(child) for path in lists for child in path.read_text().split()]
    except OSError:
        return 0
    own = sum(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))
    return own + sum(map(heap, children))


def measure(title: str, command: list[str], folder: Path, rows: int) -> None:
    environment = {**os.environ, "REPRO_CACHE": "cache"}
    began, peak = time.perf_counter(), 0
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, heap(process.pid))
            time.sleep(0.02)
    seconds = time.perf_counter() - began
    if process.returncode:
        raise SystemExit((folder / "log").read_text())
    print(f"{rows:,} rows, {title}: {seconds:.2f} s, {rows / seconds:,.0f} rows/s, heap {peak / 1e9:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rows", type=int, nargs="+", help=f"multiples of {BLOCK}")
    parser.add_argument("--repro", type=Path, default=Path(__file__).parent.parent / "target/release/repro")
    parser.add_argument("--no-training", action="store_true")
    arguments = parser.parse_args()
    folder, repro = arguments.folder, str(arguments.repro.resolve())
    folder.mkdir(exist_ok=True)
    for rows in arguments.rows:
        if not (folder / f"{rows}.tsv").exists():
            with (folder / "partial").open("wb") as file:
                file.writelines(map(block, range(rows // BLOCK)))
            (folder / "partial").rename(folder / f"{rows}.tsv")
        (folder / "criteo.toml").write_text(EXPERIMENT.format(rows=rows))
        for made in ["cache", "criteo-results"]:
            shutil.rmtree(folder / made, ignore_errors=True)
        measure("encoding", [repro, "data", "inspect", "criteo.toml"], folder, rows)
        if not arguments.no_training:
            run = [repro, "run", "criteo.toml", "--out", "criteo-results"]
            measure("an epoch of DeepFM", run, folder, rows)


if __name__ == "__main__":
    main()
