"""Times whole commands, as users run them: python3 benches/commands.py BINARY. Needs Frappe in REPRO_DATA."""

import csv
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FRAPPE = '[data]\nname = "frappe"\ntask = "regression"\n[train]\npatience = 0\npretrain = false\n'
NFM = '[models.nfm]\nkind = "nfm"\nbatch_norm = true\ndropout = 0.5\n'


def seconds(folder: Path, *arguments: str, check: bool = True) -> float:
    command = ["env", "REPRO_CACHE=cache", str(Path(sys.argv[1]).resolve()), *arguments]
    began = time.perf_counter()
    subprocess.run(command, cwd=folder, check=check, capture_output=True)
    return time.perf_counter() - began


def planning(folder: Path) -> None:
    def grid(name: str, sizes: tuple[int, int, int]) -> str:
        keys = zip(("embedding_size", "batch_size", "epochs"), sizes, strict=True)
        lists = "".join(f"grid.{key} = {list(range(100, 100 + size))}\n" for key, size in keys)
        (folder / name).write_text(FRAPPE + NFM + lists)
        return name

    print(f"start-up: {seconds(folder, '--version'):.2f} s")
    print(f"quickstart: {seconds(folder, 'run', str(ROOT / 'experiments/quickstart.toml')):.1f} s")
    print(f"plan 10,000 trials: {seconds(folder, 'run', grid('a.toml', (100, 100, 1)), '--dry-run'):.2f} s")
    print(f"refuse 10^9: {seconds(folder, 'run', grid('b.toml', (1000, 1000, 1000)), check=False):.2f} s")


def sweeping(folder: Path) -> None:
    (folder / "many.toml").write_text(
        f'{FRAPPE}epochs = 1\nseeds = {list(range(20))}\n[models.fm]\nkind = "fm"\nembedding_size = 8\n'
        "grid.dropout = [0, 0.1, 0.2, 0.3, 0.4]\n"
    )
    seconds(folder, "run", "many.toml")
    print(f"rerun 100 finished trials: {seconds(folder, 'run', 'many.toml'):.2f} s")
    (folder / "sweep.toml").write_text(f"{FRAPPE}epochs = 20\nseeds = {list(range(8))}\n{NFM}")
    one, two = (seconds(folder, "run", "sweep.toml", "--jobs", jobs, "--out", jobs) for jobs in "12")
    print(f"8 NFM trials of 20 epochs: {one:.1f} s on one core, {two:.1f} s on two ({one / two:.2f}x)")


def predicting(folder: Path) -> None:
    """Reading the text and writing the CSV count, and so does start-up."""
    rows = (Path(os.environ["REPRO_DATA"]) / "frappe/frappe.train.libfm").read_text()
    count, copies = rows.count("\n"), 10
    (folder / "new.libfm").write_text(rows * copies)
    others = "".join(f'[models.{kind}]\nkind = "{kind}"\n' for kind in ("lr", "fm", "afm", "deepfm"))
    (folder / "models.toml").write_text(f"{FRAPPE}epochs = 2\n{NFM}{others}")
    seconds(folder, "run", "models.toml", "--jobs", "1")
    with (folder / "results/models/trials.csv").open() as file:
        for trial in csv.DictReader(file):
            model, trained = trial["model"], 2 * count / float(trial["train_seconds"])
            command = ("predict", "results/models", "new.libfm", "--model", model, "--output", "p.csv")
            scored = copies * count / seconds(folder, *command)
            print(f"{model}: trains {trained:,.0f} rows/s, predicts {scored:,.0f} ({scored / trained:.1f}x)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for part in (planning, sweeping, predicting):
            if len(sys.argv) == 2 or part.__name__ in sys.argv[2:]:
                part(Path(name))
