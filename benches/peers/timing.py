"""Seconds per training row, on one core, for repro and for each peer."""

import csv
import itertools
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

from libraries import deepctr_model, torchfm_model
from plain import Plain
from successors import SUCCESSORS
from workloads import Rows, Workload

PEERS = ("PyTorch", "compiled", "bf16", "compiled bf16", "torchfm", "DeepCTR-Torch")
HAS_BF16 = bool(torch.cpu._is_avx512_bf16_supported())

# Runs for about the given seconds, and returns the seconds per unit of work.
Timer = Callable[[float], float]
Batch = tuple[Tensor, Tensor | None, Tensor]
Loss = Callable[[Tensor, Tensor | None, Tensor], Tensor]


def clock(step: Callable[[], object], units: float) -> Timer:
    """Times `step`, which does `units` of work, after a warm-up."""
    step()
    step()

    def window(seconds: float) -> float:
        began, calls = time.perf_counter(), 0
        while calls == 0 or time.perf_counter() - began < seconds:
            step()
            calls += 1
        return (time.perf_counter() - began) / calls / units

    return window


def race(contenders: list[list[Timer]], rounds: int, seconds: float) -> list[float | None]:
    """Each contender's best window in any of its forms. Turns let noise fall on all alike."""
    paces = [[[timer(seconds) for timer in forms] for forms in contenders] for _ in range(rounds)]
    return [min(itertools.chain(*own), default=None) for own in zip(*paces, strict=True)]


def product_peak(kind: torch.dtype) -> float:
    """libtorch's GFLOP/s on a product of the MLP's size."""
    left, right = torch.randn(4096, 400).to(kind), torch.randn(400, 400).to(kind)
    window = clock(lambda: left @ right, 2 * 4096 * 400 * 400 / 1e9)
    return 1 / min(window(0.05) for _ in range(20))


def plain_model(workload: Workload, rows: Rows, *, sparse: bool) -> nn.Module:
    return SUCCESSORS.get(workload.kind, Plain)(workload, sum(rows.sizes), len(rows.sizes), sparse)


def product_flops(workload: Workload, rows: Rows) -> float:
    """Per row, in the matrix products of a forward and a backward pass, as the peers compute them."""
    model, features = plain_model(workload, rows, sparse=False), torch.from_numpy(rows.features[:16])
    with FlopCounterMode(display=False) as counter:
        torch.autograd.backward(model(features, None).sum())
    return float(counter.get_total_flops()) / len(features)


def training(model: nn.Module, loss: Loss, inputs: Tensor, rows: Rows, workload: Workload) -> Timer:
    """Batches are made beforehand, and dense gradients get the fused optimizer."""
    size = workload.batch_size
    labels, values = (
        torch.from_numpy(rows.labels),
        None if rows.values is None else torch.from_numpy(rows.values),
    )
    batches: list[Batch] = [
        (inputs[at : at + size], None if values is None else values[at : at + size], labels[at : at + size])
        for at in range(0, len(labels) - size + 1, size)
    ]
    is_dense = not any(isinstance(part, nn.Embedding) and part.sparse for part in model.modules())
    optimizer: torch.optim.Optimizer
    if workload.optimizer == "adam":
        optimizer = torch.optim.Adam(model.parameters(), lr=0.001, fused=True)
    else:
        optimizer = torch.optim.Adagrad(
            model.parameters(), lr=0.05, initial_accumulator_value=1e-8, fused=is_dense
        )
    endless = itertools.cycle(batches)

    def step() -> None:
        optimizer.zero_grad()
        torch.autograd.backward(loss(*next(endless)))
        optimizer.step()

    return clock(step, size)


def plain_timer(workload: Workload, rows: Rows, *, sparse: bool, compiled: bool, bf16: bool) -> Timer:
    model = plain_model(workload, rows, sparse=sparse)

    def loss(features: Tensor, values: Tensor | None, labels: Tensor) -> Tensor:
        if not bf16:
            return functional.binary_cross_entropy_with_logits(model(features, values), labels)
        with torch.autocast("cpu", torch.bfloat16):
            return functional.binary_cross_entropy_with_logits(model(features, values), labels)

    chosen = torch.compile(loss, dynamic=False) if compiled else loss
    return training(model, chosen, torch.from_numpy(rows.features), rows, workload)


def peer_timers(peer: str, workload: Workload, rows: Rows) -> list[Timer]:
    """One for each form of the peer; none where it cannot take the data."""
    compiled, bf16 = "compiled" in peer, "bf16" in peer
    if bf16 and not (HAS_BF16 and workload.is_deep):
        return []
    if compiled or bf16 or peer == "PyTorch":
        forms = (False, True) if workload.optimizer == "adagrad" and not compiled else (False,)
        return [plain_timer(workload, rows, sparse=own, compiled=compiled, bf16=bf16) for own in forms]
    if rows.values is not None or workload.kind in SUCCESSORS:
        return []
    model = (torchfm_model if peer == "torchfm" else deepctr_model)(workload, rows.sizes)
    inputs = torch.from_numpy(rows.ids)

    def loss(ids: Tensor, _values: Tensor | None, labels: Tensor) -> Tensor:
        return functional.binary_cross_entropy(model(ids).view(-1), labels)

    return [training(model, loss, inputs if peer == "torchfm" else inputs.float(), rows, workload)]


def own_timer(binary: Path, workload: Workload, rows: Rows, folder: Path, precision: str) -> Timer:
    """From `repro run`'s trials.csv, so it includes shuffling and making batches."""
    settings: dict[str, object] = {"kind": workload.kind, "optimizer": workload.optimizer, "loss": "mean"}
    settings |= {"batch_size": workload.batch_size, "table_updates": "all", "patience": 0}
    if workload.kind != "lr":
        settings |= {"embedding_size": workload.k, "pretrain": False}
    if workload.kind in ("nfm", "fnn", "pnn", "deepfm") or workload.optimizer == "adam":
        settings |= {"hidden": workload.hidden, "batch_norm": workload.batch_norm}
        settings["hidden_dropout"] = workload.hidden_dropout
    if precision != "fp32":
        settings["precision"] = precision
    settings |= workload.keys
    if workload.dropout:
        settings["dropout"] = workload.dropout
    if workload.kind == "afm":
        settings["attention_factor"] = workload.attention_factor
    folder.mkdir()
    rows.write_libfm(folder / "train.libfm", len(rows.labels))
    rows.write_libfm(folder / "few.libfm", 200)
    data = 'train = "train.libfm"\nvalid = "few.libfm"\ntest = "few.libfm"\ntask = "binary"\n'
    model = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
    (folder / "x.toml").write_text(f"[data]\n{data}[models.m]\n{model}")
    epoch_seconds: list[float] = []

    def window(seconds: float) -> float:
        epochs = max(1, round(seconds / min(epoch_seconds, default=seconds)))
        sets = ["--set", f"train.epochs={epochs}", "--set", f"train.seeds=[{len(epoch_seconds)}]"]
        command = ["env", "REPRO_CACHE=cache", str(binary), "run", "x.toml", "--jobs", "1", *sets]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        with (folder / "results/x/trials.csv").open() as file:
            epoch_seconds.append(float(next(csv.DictReader(file))["train_seconds"]) / epochs)
        return epoch_seconds[-1] / len(rows.labels)

    return window
