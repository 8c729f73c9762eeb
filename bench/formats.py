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
    def speed_up(source: Path, output: Path, reference: str) -> float:
        """The CPU time of `opt`, less its start-up, over Terrace's. Both read, verify and write."""
        words: list[Word] = [source, *(["-S"] if output.suffix == ".ll" else []), "-o"]
        start_up = median(run(llvm("opt"), "/dev/null", "-o", "/dev/null").cpu for _ in range(5))
        with on_one_core() as pool:
            theirs = pool.submit(run, llvm("opt"), *words, output.with_stem("theirs"))
            ours = pool.submit(terrace, options, "opt", "-j1", *words, output)
        ratio = max(theirs.result().cpu - start_up, 1e-3) / ours.result().cpu
        expect(f"{source.suffix} to {output.suffix}", as_llvm_prints_it(output), reference)
        return ratio

    def row(name: str) -> Figures:
        bitcode = max(unoptimized_bitcode(options, name).glob("*.bc"), key=lambda path: path.stat().st_size)
        reference = as_llvm_prints_it(bitcode)
        with tempfile.TemporaryDirectory() as scratch:
            (text := Path(scratch) / "input.ll").write_text(reference)
            return {
                f"{source.suffix[1:]}_to_{suffix}": speed_up(source, Path(scratch) / f"ours.{suffix}", reference)
                for source in (bitcode, text)
                for suffix in ("bc", "ll")
            }

    return tabulate(options, manifest(options)["programs"], row)
