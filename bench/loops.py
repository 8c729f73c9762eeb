"""Single loops of many kinds: run time against LLVM's, for one processor."""

import tempfile
from argparse import Namespace
from pathlib import Path

from tools import Figures, emit_bitcode, llvm, run, run_time_ratio, tabulate, terrace


def measure(options: Namespace) -> Figures:
    with tempfile.TemporaryDirectory() as scratch:
        bitcode, native, ours, theirs = (Path(scratch) / name for name in ("loops.bc", "loops.o", "ours", "theirs"))
        level, processor = f"-O{options.level}", f"-march={options.cpu}"
        emit_bitcode(options.suite / "loops.c", bitcode, options.level, processor)
        terrace(options, "compile", bitcode, level, "-o", native)
        run("cc", native, "-o", ours)
        run(llvm("clang"), level, processor, options.suite / "loops.c", "-o", theirs)

        def row(name: str) -> Figures:
            ratio, their_run = run_time_ratio([ours, name], [theirs, name])
            return {"run": ratio, "llvm_run_s": their_run}

        return tabulate(options, run(theirs).stdout.split(), row)
