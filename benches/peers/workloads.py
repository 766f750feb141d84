"""What is timed: a model, its training settings, and the shape of its data."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FRAPPE_FIELDS = (957, 4082, 7, 7, 2, 3, 2, 9, 80, 233)
FRAPPE_ROWS = 202_027


@dataclass(frozen=True)
class Workload:
    name: str
    kind: str
    k: int = 64
    hidden: tuple[int, ...] = ()
    attention_factor: int = 16
    batch_size: int = 128
    optimizer: str = "adagrad"
    # "frappe", "3 fields", "39 fields", "numeric" or "ragged".
    data: str = "frappe"
    rows: int = FRAPPE_ROWS
    target: float = 2.0
    batch_norm: bool = True
    hidden_dropout: float = 0.2
    # The kind's other keys, as repro names them.
    keys: dict[str, Any] = field(default_factory=dict)

    @property
    def dropout(self) -> float:
        """Of the pooled vector."""
        return {"nfm": 0.5, "afm": 0.2}.get(self.kind, 0.0)

    @property
    def is_deep(self) -> bool:
        """Whether matrix products are much of its work, so that bf16 is worth a try."""
        return (self.batch_size > 1000 and self.kind != "lr") or self.k > 100


def nfm(name: str, k: int = 64) -> Workload:
    return Workload(name, "nfm", k, (k,))


def afm(name: str, k: int = 64) -> Workload:
    return Workload(name, "afm", k, rows=40_960)


def deep(name: str, kind: str = "deepfm", k: int = 10) -> Workload:
    return Workload(name, kind, k, (400, 400, 400), batch_size=4096, optimizer="adam", rows=40_960)


def bars(name: str, kind: str, dropout: float | None, **keys: object) -> Workload:
    """With BARS's settings for Frappe. With no `dropout` it has no MLP."""
    workload = replace(deep(name, kind), keys=keys, hidden_dropout=dropout or 0.0)
    return replace(workload, hidden=()) if dropout is None else workload


MAIN = [
    Workload("LR", "lr", target=10),
    Workload("FM k 64", "fm", target=8),
    replace(nfm("NFM k 64"), target=10),
    replace(nfm("NFM k 256", 256), target=5),
    replace(afm("AFM k 256, t 16", 256), target=5),
    replace(afm("AFM k 256, t 256", 256), attention_factor=256, rows=20_480, target=2.5),
    deep("FNN", "fnn"),
    deep("IPNN", "pnn"),
    deep("DeepFM"),
]

ATTENTION = {"attention_size": 128, "heads": 4}
AUTOINT_PLUS = {"attention_layers": 5, "scaled_attention": True, "layer_norm": True, "attention_dropout": 0.1}
FINALMLP = {
    "second_hidden": [100],
    "gate_size": 400,
    "heads": 5,
    "first_context": ["field_1"],
    "second_context": ["field_2"],
}
SUCCESSORS = [
    Workload("FFM", "ffm", 10, target=8),
    Workload("FwFM", "fwfm", 10, target=8),
    Workload("FmFM", "fmfm", 10, target=8),
    Workload("FmFM, diagonal", "fmfm", 10, target=8, keys={"diagonal": True}),
    Workload("HOFM", "hofm", 10, target=8),
    replace(bars("Deep Crossing", "deep_crossing", 0.2), batch_norm=False),
    bars("CrossNet", "dcn", None, cross_layers=6),
    bars("DCN", "dcn", 0.2, cross_layers=3),
    bars("CrossNet V2", "dcnv2", None, cross_layers=4),
    bars("DCNv2", "dcnv2", 0.4, cross_layers=4),
    replace(bars("CIN", "xdeepfm", None, feature_maps=[64, 64, 64]), rows=16_384),
    bars("xDeepFM", "xdeepfm", 0.2, feature_maps=[64]),
    replace(bars("AutoInt", "autoint", None, attention_layers=6, **ATTENTION), rows=12_288),
    replace(bars("AutoInt+", "autoint", 0.1, **ATTENTION, **AUTOINT_PLUS), rows=12_288),
    bars("FiBiNET", "fibinet", 0.3, bilinear="all"),
    replace(bars("MaskNet", "masknet", 0.1, blocks=[50, 50, 50], mask_ratio=2), batch_norm=False),
    replace(bars("FinalMLP", "finalmlp", 0.4, **FINALMLP), hidden=(400,)),
]

SHAPES = [
    nfm("NFM k 10", 10),
    afm("AFM k 10", 10),
    Workload("FM k 24", "fm", 24),
    deep("IPNN k 24", "pnn", 24),
    nfm("NFM k 100", 100),
    afm("AFM k 100", 100),
    replace(nfm("NFM, 3 fields"), data="3 fields"),
    replace(afm("AFM, 3 fields"), data="3 fields"),
    replace(nfm("NFM, 39 fields"), data="39 fields"),
    replace(afm("AFM k 16, 39 fields", 16), data="39 fields", rows=10_240, target=4),
    replace(deep("IPNN, 39 fields", "pnn"), data="39 fields", rows=20_480),
    replace(nfm("NFM, batch 32"), batch_size=32),
    replace(deep("DeepFM, batch 32"), batch_size=32, rows=20_480),
    Workload("LR, batch 10,000", "lr", batch_size=10_000),
    replace(nfm("NFM, batch 10,000"), batch_size=10_000),
    replace(deep("FNN, batch 10,000", "fnn"), batch_size=10_000, rows=40_000),
    Workload("FM, numeric values", "fm", data="numeric"),
    replace(afm("AFM, numeric values"), data="numeric"),
    replace(nfm("NFM, ragged rows"), data="ragged"),
    replace(afm("AFM, ragged rows"), data="ragged", rows=20_480),
]


@dataclass(frozen=True)
class Rows:
    """Rows of one length, padded with values of 0."""

    # Each entry's number within its field.
    ids: NDArray[np.int64]
    sizes: tuple[int, ...]
    labels: NDArray[np.float32]
    values: NDArray[np.float32] | None = None

    @property
    def features(self) -> NDArray[np.int64]:
        return np.asarray(self.ids + np.cumsum((0, *self.sizes[:-1])), dtype=np.int64)

    def write_libfm(self, path: Path, count: int) -> None:
        values = np.ones(self.ids.shape) if self.values is None else self.values
        with path.open("w") as file:
            for label, features, own in zip(self.labels[:count], self.features, values, strict=False):
                entries = (f"{i}:{x:.4g}" for i, x in zip(features.tolist(), own.tolist(), strict=True) if x)
                file.write(f"{label:.0f} {' '.join(entries)}\n")


def numbered(columns: NDArray[np.int64], labels: NDArray[np.float32]) -> Rows:
    """Numbers each column's values densely, so that every tool has tables of one size."""
    ids = np.stack([np.unique(column, return_inverse=True)[1] for column in columns.T], axis=1)
    return Rows(ids, tuple(int(top) + 1 for top in ids.max(axis=0)), labels)


def load(workload: Workload, frappe: Path | None) -> Rows:
    """Frappe's training file if there is one, and otherwise skewed random rows with its field sizes."""
    random = np.random.default_rng(1)
    if frappe and workload.data in ("frappe", "numeric"):
        lines = frappe.read_text().replace(":1", "").splitlines()[: workload.rows]
        table = np.loadtxt(lines, dtype=np.int64)
        rows = numbered(table[:, 1:], (table[:, 0] > 0).astype(np.float32))
    else:
        sizes = {
            "3 fields": (17_045, 23_743, 49_657),
            "39 fields": (50,) * 13 + (10, 100, 1000, 10_000) * 6 + (30, 300),
            "ragged": FRAPPE_FIELDS * 2,
        }.get(workload.data, FRAPPE_FIELDS)
        columns = (random.random((workload.rows, len(sizes))) ** 2 * sizes).astype(np.int64)
        rows = numbered(columns, (random.random(workload.rows) < 1 / 3).astype(np.float32))
    if workload.data == "numeric":
        return replace(rows, values=random.uniform(0.5, 1.5, rows.ids.shape).astype(np.float32))
    if workload.data == "ragged":
        lengths = random.integers(2, len(rows.sizes), size=(len(rows.ids), 1), endpoint=True)
        return replace(rows, values=(np.arange(len(rows.sizes)) < lengths).astype(np.float32))
    return rows
