"""Stacks of NFM trials on a GPU, against plain PyTorch running them one after another on the same card."""

import argparse
import csv
import subprocess
import tempfile
import time
from pathlib import Path

import torch

from plain import Plain
from workloads import FRAPPE_FIELDS, FRAPPE_ROWS, nfm

WORKLOAD = nfm("NFM k 64")
EPOCHS = 2
EXPERIMENT = f"""
data = {{ name = "frappe", task = "regression" }}
train = {{ protocol = "nfm", epochs = {EPOCHS}, batch_norm = true, dropout = 0.5, hidden_dropout = 0.2 }}
models.nfm.kind = "nfm"
"""


def plain_epoch(*, sparse: bool, steps: int = 500) -> float:
    """Seconds for one trial's epoch, on a batch that lies on the card."""
    size, starts = WORKLOAD.batch_size, torch.tensor((0, *FRAPPE_FIELDS[:-1])).cumsum(0)
    features = torch.stack([torch.randint(count, (size,)) for count in FRAPPE_FIELDS], 1) + starts
    features, labels = features.cuda(), torch.randn(size).sign().cuda()
    model = Plain(WORKLOAD, sum(FRAPPE_FIELDS), len(FRAPPE_FIELDS), sparse).cuda()
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.05, initial_accumulator_value=1e-8)

    def window() -> float:
        began = time.perf_counter()
        for _ in range(steps):
            optimizer.zero_grad()
            torch.autograd.backward((model(features, None) - labels).square().sum() / 2)
            optimizer.step()
        torch.cuda.synchronize()
        return (time.perf_counter() - began) / steps * FRAPPE_ROWS / size

    return min(window() for _ in range(3))


def own_epoch(binary: Path, trials: int) -> float:
    """Seconds for an epoch of the whole stack, warm-up and shuffling included."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "x.toml").write_text(EXPERIMENT)
        options = ["--device", "cuda:0", "--set", f"train.seeds={list(range(trials))}"]
        subprocess.run([binary, "run", "x.toml", *options], cwd=folder, check=True, capture_output=True)
        with (folder / "results/x/trials.csv").open() as file:
            return sum(float(row["train_seconds"]) for row in csv.DictReader(file)) / EPOCHS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary.resolve()
    plain = min(plain_epoch(sparse=sparse) for sparse in (False, True))
    print(f"{torch.cuda.get_device_name()}: plain PyTorch takes {plain:.2f} s an epoch", flush=True)
    for trials in (1, 16):
        own = own_epoch(binary, trials)
        print(f"a stack of {trials}: {own:.2f} s, {plain * trials / own:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
