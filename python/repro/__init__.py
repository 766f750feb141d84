"""Reproduce and compare the factorization-machine family, from Python.

Each function runs the `repro` program, and reads what it wrote. See docs/python.md.
"""

from repro._commands import compare, load, run
from repro._program import Error
from repro._result import Result, Splits

__all__ = ["Error", "Result", "Splits", "compare", "load", "run"]
