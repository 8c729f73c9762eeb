"""Running IR without a build: in the interpreter beside `lli`, and in the JIT beside LLVM's ORC."""

import tempfile
from argparse import Namespace
from pathlib import Path

from tools import Figures, Word, cached, emit_bitcode, example, llvm, run, run_time_ratio, tabulate

JIT_ROUNDS = "400"


def sources(options: Namespace, folder: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((options.suite / folder).glob("*.c"))}


def interpreter(options: Namespace) -> Figures:
    programs = sources(options, "interpreter")

    def row(name: str) -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            bitcode = Path(scratch) / "program.bc"
            # `lli` cannot interpret a fused multiply-add.
            emit_bitcode(programs[name], bitcode, "0", "-ffp-contract=off")
            ours: list[Word] = [options.terrace, "run", "--interpret", bitcode]
            ratio, theirs = run_time_ratio(ours, [llvm("lli"), "-force-interpreter", bitcode], rounds=1)
            return {"speed": 1 / ratio, "lli_s": theirs}

    return tabulate(options, programs, row)


def jit(options: Namespace) -> Figures:
    kernels = sources(options, "jit")

    def build_peer(folder: Path) -> None:
        flags = run(llvm("llvm-config"), "--cflags", "--ldflags", "--libs").stdout.split()
        run(llvm("clang"), "-O2", options.suite / "orc_latency.c", *flags, "-o", folder / "orc_latency")

    peer = cached("orc", build_peer) / "orc_latency"
    own = example(options, "jit_latency")

    def row(name: str) -> Figures:
        with tempfile.TemporaryDirectory() as scratch:
            text = Path(scratch) / "kernel.ll"
            emit_bitcode(kernels[name], text, "2", "-march=native", "-S")
            start_up = run(peer, text, "0").cpu
            ratio, theirs = run_time_ratio([own, text, JIT_ROUNDS], [peer, text, JIT_ROUNDS])
            ours = ratio * theirs
            return {"speed": (theirs - start_up) / ours, "microseconds": ours / int(JIT_ROUNDS) * 1e6}

    return tabulate(options, kernels, row)
