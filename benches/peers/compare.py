"""Prints repro's training time beside its PyTorch peers', from one run. Start it with run.sh."""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import torch

from timing import PEERS, own_timer, peer_timers, product_peak, race
from workloads import FRAPPE_ROWS, MAIN, SHAPES, Rows, Workload, load


def product_flops(workload: Workload, rows: Rows) -> int:
    """Per row, in the matrix products of a forward and a backward pass, as the peers compute them."""
    fields, k = len(rows.sizes), workload.k
    pairs = fields * (fields - 1) // 2
    if workload.kind == "afm":
        return 6 * pairs * k * workload.attention_factor
    inputs = {"nfm": k, "fnn": fields * (k + 1) + 1, "pnn": fields * k + pairs}.get(workload.kind, fields * k)
    return 6 * sum(a * b for a, b in zip((inputs, *workload.hidden), workload.hidden, strict=False))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help='workloads, "main" or "shapes" (default: all)')
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each contender in each round")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    choices = {"main": MAIN, "shapes": SHAPES} | {workload.name: [workload] for workload in MAIN + SHAPES}
    if unknown := [name for name in arguments.names if name not in choices]:
        parser.error(f"unknown workload {unknown[0]!r}; the names are {list(choices)}")

    torch.set_num_threads(1)
    torch.manual_seed(1)
    warnings.simplefilter("ignore")
    frappe = Path(os.environ.get("REPRO_DATA", "")) / "frappe/frappe.train.libfm"
    source = "Frappe" if frappe.exists() else "random rows shaped like Frappe (REPRO_DATA has no frappe/)"
    print(f"Seconds per {FRAPPE_ROWS:,} training rows on one core. Data: {source}.")
    print(f"PyTorch {torch.__version__}, whose matrix product runs at {product_peak():.0f} GFLOP/s.\n")
    columns = ["workload", "repro", *arguments.peers, "against the fastest", "target", "repro's GFLOP/s"]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for workload in (each for name in arguments.names or ["main", "shapes"] for each in choices[name]):
        rows = load(workload, frappe if frappe.exists() else None)
        with tempfile.TemporaryDirectory() as folder:
            contenders = [[own_timer(arguments.binary.resolve(), workload, rows, Path(folder))]]
            contenders += [peer_timers(peer, workload, rows) for peer in arguments.peers]
            own, *peers = race(contenders, arguments.rounds, arguments.seconds)
        assert own is not None
        times = ["" if pace is None else f"{pace * FRAPPE_ROWS:#.3g}".rstrip(".") for pace in (own, *peers)]
        ratio = min((pace for pace in peers if pace is not None), default=float("nan")) / own
        flops = 0 if workload.data == "ragged" else product_flops(workload, rows)
        cells = [
            workload.name,
            *times,
            f"{ratio:.1f}x",
            f"{workload.target:g}x",
            f"{flops / own / 1e9:.0f}" if flops else "",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
