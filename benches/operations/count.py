"""Counts libtorch's operations in one NFM step on the tensor path, which GPUs run. Needs a C++ compiler."""

import argparse
import os
import random
import struct
import subprocess
import tempfile
from pathlib import Path

BATCH = 128
EXPERIMENT = """
data = { train = "train.libfm", valid = "few.libfm", test = "few.libfm", task = "regression" }
train = { protocol = "nfm", epochs = 1, batch_norm = true, dropout = 0.5, hidden_dropout = 0.2 }
models.nfm.kind = "nfm"
"""


def write_rows(path: Path, count: int) -> None:
    draws = random.Random(1)
    with path.open("w") as file:
        for _ in range(count):
            entries = " ".join(f"{field * 50 + draws.randrange(50)}:1" for field in range(10))
            file.write(f"{draws.choice([-1, 1])} {entries}\n")


def count(binary: Path, counter: Path, steps: int) -> tuple[int, int]:
    """Of a whole run."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "x.toml").write_text(EXPERIMENT)
        (folder / "counts").write_bytes(bytes(16))
        write_rows(folder / "train.libfm", steps * BATCH)
        write_rows(folder / "few.libfm", 200)
        settings = {"LD_PRELOAD": str(counter), "COUNTS": str(folder / "counts"), "REPRO_CACHE": name}
        command = [str(binary), "run", "x.toml", "--stack", "2"]
        subprocess.run(command, cwd=folder, env=os.environ | settings, check=True, capture_output=True)
        outermost, every = struct.unpack("qq", (folder / "counts").read_bytes())
        return outermost, every


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("libtorch", type=Path, help="the folder that has include/ and lib/")
    parser.add_argument("binaries", type=Path, nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counter, source = Path(folder, "count.so"), Path(__file__).with_suffix(".cpp")
        include, lib = (arguments.libtorch.resolve() / part for part in ("include", "lib"))
        flags = [f"-I{include}", f"-L{lib}", f"-Wl,-rpath,{lib}", "-ltorch_cpu", "-lc10"]
        subprocess.run(["c++", "-std=c++20", "-shared", "-fPIC", source, "-o", counter, *flags], check=True)
        for binary in arguments.binaries:
            # The difference leaves out what a run does once.
            few, many = (count(binary.resolve(), counter, steps) for steps in (500, 1500))
            outermost, every = ((more - less) / 1000 for less, more in zip(few, many, strict=True))
            print(
                f"{binary}: {outermost:.0f} operations in a step, and {every:.0f} with those that they call"
            )


if __name__ == "__main__":
    main()
