"""Reading and writing real programs' IR: nothing may be lost, and each route is timed beside `opt`."""

import re
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

from programs import manifest, unoptimized_bitcode
from tools import Figures, Word, expect, llvm, on_one_core, run, tabulate, terrace


def as_llvm_prints_it(module: Path) -> str:
    text = run(llvm("opt"), "-S", module).stdout
    return re.sub(r"^; ModuleID.*\n| *; preds = .*", "", text, flags=re.MULTILINE)


def measure(options: Namespace) -> Figures:
    def seconds(source: Path, output: Path | None) -> tuple[float, float]:
        """The CPU time of `opt` and that of Terrace, to read, verify and perhaps write. Each is the median of three."""

        def words(stem: str) -> list[Word]:
            form = ["-S"] if output and output.suffix == ".ll" else []
            return [source, *form, "-o", output.with_stem(stem)] if output else [source, "-disable-output"]

        def both() -> tuple[float, float]:
            with on_one_core() as pool:
                theirs = pool.submit(run, llvm("opt"), *words("theirs"))
                ours = pool.submit(terrace, options, "opt", "-j1", *words("ours"))
            return theirs.result().cpu, ours.result().cpu

        theirs, ours = zip(*(both() for _ in range(3)))
        return median(theirs), median(ours)

    def row(name: str) -> Figures:
        bitcode = max(unoptimized_bitcode(options, name).glob("*.bc"), key=lambda path: path.stat().st_size)
        reference = as_llvm_prints_it(bitcode)
        start_up = median(run(llvm("opt"), "/dev/null", "-o", "/dev/null").cpu for _ in range(5))
        figures: Figures = {}
        with tempfile.TemporaryDirectory() as scratch:
            (text := Path(scratch) / "input.ll").write_text(reference)
            for source in (bitcode, text):
                form, reading = source.suffix[1:], seconds(source, None)
                figures[f"read_{form}"] = max(reading[0] - start_up, 1e-3) / reading[1]
                for suffix in ("bc", "ll"):
                    theirs, ours = seconds(source, output := Path(scratch) / f"ours.{suffix}")
                    expect(f"{form} to {suffix}", as_llvm_prints_it(output), reference)
                    figures[f"{form}_to_{suffix}"] = max(theirs - start_up, 1e-3) / ours
                    if source == bitcode:
                        figures[f"write_{suffix}"] = max(theirs - reading[0], 1e-3) / max(ours - reading[1], 1e-3)
        return figures

    return tabulate(options, manifest(options)["programs"], row)
