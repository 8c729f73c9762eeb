"""Measures Terrace beside LLVM 22 on the same work. See docs/benchmarks.md."""

import argparse
import importlib
import operator
import re
import sys
from collections.abc import Callable
from pathlib import Path

import builds
import commands
import conformance
import execution
import formats
import gpu
import loops
import mlir_text
import profiles
import programs
import scaling
from targets import NATIVE, TARGETS
from tools import Figures

COMMANDS: dict[str, Callable[[argparse.Namespace], Figures]] = {
    "programs": programs.measure,
    "profiles": profiles.measure,
    "builds": builds.measure,
    "commands": commands.measure,
    "loops": loops.measure,
    "torture": conformance.torture,
    "csmith": conformance.csmith,
    "cases": conformance.cases,
    "scaling": scaling.measure,
    "formats": formats.measure,
    "interpreter": execution.interpreter,
    "jit": execution.jit,
    "mlir": mlir_text.measure,
    "gpu": gpu.measure,
    # Only this one needs NumPy and SciPy.
    "kernels": lambda options: importlib.import_module("kernels").measure(options),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("command", choices=COMMANDS)
    parser.add_argument("--terrace", type=Path, default=Path("target/release/terrace"))
    parser.add_argument("--suite", type=Path, default=Path(__file__).resolve().parent / "suite")
    parser.add_argument("-O", dest="level", choices="012", default="2")
    parser.add_argument("--target", choices=TARGETS, default=NATIVE, help="programs, torture, csmith")
    parser.add_argument("--only", default="", help="a regular expression over names")
    parser.add_argument("--seeds", default="1:300", help="csmith: FIRST:LAST")
    parser.add_argument("--debug", action="store_true", help="programs, builds, formats: with -g")
    parser.add_argument("--sanitize", choices=["address", "memory"], help="programs: with this sanitizer")
    parser.add_argument("--cpu", default="native", help="loops: the value of -march")
    parser.add_argument("--quick", action="store_true", help="programs, commands: reuse LLVM's last timing")
    parser.add_argument("--require", nargs="+", default=[], metavar="FIGURE>=N")
    options = parser.parse_args()
    if options.target != NATIVE and options.command not in ("programs", "torture", "csmith"):
        parser.error(f"{options.command} runs only on {NATIVE}")
    options.terrace, options.suite = options.terrace.absolute(), options.suite.resolve()
    if not options.terrace.is_file():
        sys.exit(f"no {options.terrace.name} binary: build it with `cargo build --release`")
    return options


def unmet(figures: Figures, requirements: list[str]) -> list[str]:
    """Nothing may fail, unless a requirement names `failed` or `passed` itself."""
    if not any(text.startswith(("failed", "passed")) for text in requirements):
        requirements = ["failed<=0", *requirements]
    missed = []
    for text in ["tried>=1", *requirements]:
        name, sign, bound = re.split("(<=|>=)", text)
        holds = operator.le if sign == "<=" else operator.ge
        if name not in figures or not holds(figures[name], float(bound)):
            missed.append(text)
    return missed


def main() -> int:
    options = parse_arguments()
    figures = COMMANDS[options.command](options)
    missed = unmet(figures, options.require)
    summary = " ".join(f"{name}={value:.4g}" for name, value in figures.items())
    print(summary + (f" | short of: {' '.join(missed)}" if missed else ""))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
