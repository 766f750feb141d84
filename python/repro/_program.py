"""Running the program, and passing its messages on."""

import importlib.metadata
import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from repro._arguments import command_line

INTERRUPTED = 130


class Error(Exception):
    """The program failed. This has its message, and `status` is its exit status."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def find_program() -> Path:
    """`REPRO_PROGRAM`, or else the program that was installed with this package."""
    if given := os.environ.get("REPRO_PROGRAM"):
        return Path(given)
    for file in importlib.metadata.files("repro") or []:
        if file.parts[-2:] == ("bin", "repro"):
            return Path(file.locate())
    raise Error("the repro program is missing; install the package again, or set REPRO_PROGRAM")


class Listener:
    """Shows notes as they come, and keeps what the caller needs."""

    def __init__(self, quiet: bool) -> None:
        self.quiet = quiet
        self.redraws = sys.stderr.isatty() or "ipykernel" in sys.modules
        self.progress = ""
        self.errors: list[str] = []
        self.folder = Path()

    def hear(self, lines: Iterable[str]) -> None:
        for line in lines:
            match parse(line):
                case {"note": str(text)}:
                    self.show_progress("")
                    self.write(text + "\n")
                case {"progress": str(text)}:
                    self.show_progress(text)
                case {"folder": str(path)}:
                    self.folder = Path(path)
                case {"error": str(text)}:
                    self.errors.append(text)
                case _:
                    self.errors.append(line.rstrip())

    def show_progress(self, text: str) -> None:
        if self.redraws and text != self.progress:
            self.write(f"\r{' ' * len(self.progress)}\r{text}")
            self.progress = text

    def write(self, text: str) -> None:
        if not self.quiet:
            print(text, end="", file=sys.stderr, flush=True)


def parse(line: str) -> object:
    """A mistake in the arguments, or a crash, is plain text."""
    try:
        return json.loads(line)
    except ValueError:
        return line


def call(command: str, *operands: object, options: Mapping[str, object], quiet: bool) -> Path:
    """Runs a command to its end. Returns the folder of its report, if it wrote one."""
    listener = Listener(quiet)
    with subprocess.Popen(
        [find_program(), *command_line(command, operands, options)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"REPRO_MESSAGES": "json"},
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            listener.hear(process.stderr or [])
        except BaseException:
            # Running trials save their checkpoints, so the same call goes on from here.
            process.send_signal(signal.SIGINT)
            listener.hear(process.stderr or [])
            process.wait()
            raise
        finally:
            listener.show_progress("")
    if process.returncode in (INTERRUPTED, -signal.SIGINT):
        raise KeyboardInterrupt
    if process.returncode != 0:
        message = "\n".join(listener.errors) or f"repro ended with status {process.returncode}"
        raise Error(message, process.returncode)
    return listener.folder
