"""Prints repro's training time beside its PyTorch peers', from one run. Start it with run.sh."""

import argparse
import os
import tempfile
import warnings
from pathlib import Path

import torch

from timing import HAS_BF16, PEERS, own_timer, peer_timers, product_flops, product_peak, race
from workloads import FRAPPE_ROWS, MAIN, SHAPES, SUCCESSORS, load

GROUPS = {"main": MAIN, "successors": SUCCESSORS, "shapes": SHAPES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"workloads, or any of {list(GROUPS)} (default: all)")
    parser.add_argument("--binary", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.4, help="for each contender in each round")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    arguments = parser.parse_args()
    choices = GROUPS | {workload.name: [workload] for group in GROUPS.values() for workload in group}
    if unknown := [name for name in arguments.names if name not in choices]:
        parser.error(f"unknown workload {unknown[0]!r}; the names are {list(choices)}")

    torch.set_num_threads(1)
    torch.manual_seed(1)
    warnings.simplefilter("ignore")
    frappe = Path(os.environ.get("REPRO_DATA", "")) / "frappe/frappe.train.libfm"
    source = "Frappe" if frappe.exists() else "random rows shaped like Frappe (REPRO_DATA has no frappe/)"
    print(f"Seconds per {FRAPPE_ROWS:,} training rows on one core. Data: {source}.")
    kinds = [torch.float32, torch.bfloat16] if HAS_BF16 else [torch.float32]
    peaks = " and ".join(f"{product_peak(kind):.0f} in {kind}" for kind in kinds)
    print(f"PyTorch {torch.__version__}, whose matrix product reaches, in GFLOP/s, {peaks}.\n")
    columns = [
        "workload",
        "repro",
        "repro bf16",
        *arguments.peers,
        "against the fastest",
        "target",
        "GFLOP/s",
    ]
    print(f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
    for workload in (each for name in arguments.names or GROUPS for each in choices[name]):
        rows = load(workload, frappe if frappe.exists() else None)
        torch.compiler.reset()
        with tempfile.TemporaryDirectory() as folder:
            binary, precisions = (
                arguments.binary.resolve(),
                {"fp32": True, "bf16": HAS_BF16 and workload.is_deep},
            )
            contenders = [
                [own_timer(binary, workload, rows, Path(folder, precision), precision)] if is_tried else []
                for precision, is_tried in precisions.items()
            ]
            contenders += [peer_timers(peer, workload, rows) for peer in arguments.peers]
            paces = race(contenders, arguments.rounds, arguments.seconds)
        times = ["" if pace is None else f"{pace * FRAPPE_ROWS:#.3g}".rstrip(".") for pace in paces]
        own = min(filter(None, paces[:2]))
        ratio = min(filter(None, paces[2:]), default=float("nan")) / own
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
