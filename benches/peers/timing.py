"""Seconds per training row, on one core, for repro and for each peer."""

import csv
import itertools
import json
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from libraries import deepctr_model, torchfm_model
from plain import Plain
from workloads import Rows, Workload

PEERS = ("PyTorch", "torch.compile", "torchfm", "DeepCTR-Torch")
WINDOWS = 3

Batch = tuple[Tensor, Tensor | None, Tensor]
Loss = Callable[[Tensor, Tensor | None, Tensor], Tensor]


def best_pace(step: Callable[[], object], seconds: float) -> float:
    """Seconds per call in the fastest of a few windows, after a warm-up."""
    step()
    step()
    paces = []
    for _ in range(WINDOWS):
        began, calls = time.perf_counter(), 0
        while calls == 0 or time.perf_counter() - began < seconds / WINDOWS:
            step()
            calls += 1
        paces.append((time.perf_counter() - began) / calls)
    return min(paces)


def product_peak() -> float:
    """libtorch's GFLOP/s on a product of the MLP's size."""
    left, right = torch.randn(4096, 400), torch.randn(400, 400)
    return 2 * 4096 * 400 * 400 / best_pace(lambda: left @ right, 1.0) / 1e9


def train_pace(model: nn.Module, loss: Loss, inputs: Tensor, rows: Rows, workload: Workload, seconds: float) -> float:
    """Batches are made beforehand, and dense gradients get the fused optimizer."""
    size = workload.batch_size
    labels, values = torch.from_numpy(rows.labels), None if rows.values is None else torch.from_numpy(rows.values)
    batches: list[Batch] = [
        (inputs[at : at + size], None if values is None else values[at : at + size], labels[at : at + size])
        for at in range(0, len(labels) - size + 1, size)
    ]
    is_dense = not any(isinstance(part, nn.Embedding) and part.sparse for part in model.modules())
    optimizer: torch.optim.Optimizer
    if workload.optimizer == "adam":
        optimizer = torch.optim.Adam(model.parameters(), lr=0.001, fused=True)
    else:
        optimizer = torch.optim.Adagrad(model.parameters(), lr=0.05, initial_accumulator_value=1e-8, fused=is_dense)
    endless = itertools.cycle(batches)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss(*next(endless)))
        optimizer.step()

    return best_pace(step, seconds) / size


def plain_pace(workload: Workload, rows: Rows, seconds: float, *, sparse: bool, compiled: bool) -> float:
    model = Plain(workload, sum(rows.sizes), len(rows.sizes), sparse)

    def loss(features: Tensor, values: Tensor | None, labels: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(model(features, values), labels)

    torch.compiler.reset()
    chosen = torch.compile(loss, dynamic=False) if compiled else loss
    return train_pace(model, chosen, torch.from_numpy(rows.features), rows, workload, seconds)


def peer_pace(peer: str, workload: Workload, rows: Rows, seconds: float) -> float | None:
    """`None` where the peer cannot take the data."""
    if peer == "PyTorch":
        forms = (False, True) if workload.optimizer == "adagrad" else (False,)
        return min(plain_pace(workload, rows, seconds, sparse=sparse, compiled=False) for sparse in forms)
    if peer == "torch.compile":
        return plain_pace(workload, rows, seconds, sparse=False, compiled=True)
    if rows.values is not None:
        return None
    model = (torchfm_model if peer == "torchfm" else deepctr_model)(workload, rows.sizes)
    inputs = torch.from_numpy(rows.ids)

    def loss(ids: Tensor, _values: Tensor | None, labels: Tensor) -> Tensor:
        return functional.binary_cross_entropy(model(ids).view(-1), labels)

    return train_pace(model, loss, inputs if peer == "torchfm" else inputs.float(), rows, workload, seconds)


def own_pace(binary: Path, workload: Workload, rows: Rows, seconds: float) -> float:
    """From `repro run`'s trials.csv, so it includes shuffling and making batches."""
    settings: dict[str, object] = {"kind": workload.kind, "optimizer": workload.optimizer, "loss": "mean"}
    settings |= {"batch_size": workload.batch_size, "table_updates": "all", "patience": 0}
    if workload.kind != "lr":
        settings |= {"embedding_size": workload.k, "pretrain": False}
    if workload.hidden:
        settings |= {"hidden": workload.hidden, "batch_norm": True, "hidden_dropout": workload.hidden_dropout}
    if workload.dropout:
        settings["dropout"] = workload.dropout
    if workload.kind == "afm":
        settings["attention_factor"] = workload.attention_factor
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows.write_libfm(folder / "train.libfm", len(rows.labels))
        rows.write_libfm(folder / "few.libfm", 200)
        data = 'train = "train.libfm"\nvalid = "few.libfm"\ntest = "few.libfm"\ntask = "binary"\n'
        model = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (folder / "x.toml").write_text(f"[data]\n{data}[models.m]\n{model}")

        def epoch_seconds(epochs: int, seeds: list[int]) -> float:
            sets = ["--set", f"train.epochs={epochs}", "--set", f"train.seeds={seeds}"]
            command = ["env", "REPRO_CACHE=cache", str(binary), "run", "x.toml", "--jobs", "1", *sets]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            with (folder / "results/x/trials.csv").open() as file:
                return min(float(row["train_seconds"]) / float(row["epochs"]) for row in csv.DictReader(file))

        epochs = max(1, round(seconds / WINDOWS / epoch_seconds(1, [0])))
        return epoch_seconds(epochs, list(range(1, WINDOWS + 1))) / len(rows.labels)
