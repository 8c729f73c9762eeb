"""Each command and the library beside its LLVM or MLIR counterpart, on ten lines and on ten times SQLite."""

import json
import shlex
import tempfile
from argparse import Namespace
from dataclasses import dataclass
from pathlib import Path

from mlir_text import BODIES, generated
from programs import unoptimized_bitcode
from tools import Figures, Outcome, Word, cached, example, llvm, run, tabulate, terrace
from upstream import DENSE_PIPELINE

COPIES = 10
#: Upstream takes minutes to compile more functions than these.
MLIR_FUNCTIONS, MLIR_KERNELS = 100_000, 1_000

TINY_MAIN = "define i32 @main() {\n  ret i32 0\n}\n"
TINY_SUM = """define i32 @sum(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %next = add nsw i32 %i, 3
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret i32 %next
}
"""
MLIR_MAIN = "func.func @main() {\n  return\n}\n"
LOWER = f"mlir-opt @threads --pass-pipeline='builtin.module({DENSE_PIPELINE})' kernels.mlir -o $out.mlir"


@dataclass
class Job:
    ours: str
    #: Commands with `;` between them. `$out` is a scratch file, and `@threads` says how many MLIR may use.
    theirs: str


JOBS = {
    "compile -O0": Job("compile -O0 all.bc -o $out", "llc -O0 -relocation-model=pic -filetype=obj all.bc -o $out"),
    "compile -O2": Job("compile -O2 all.bc -o $out", "clang -O2 -w -c all.bc -o $out"),
    "compile -S": Job("compile -O0 -S all.bc -o $out", "llc -O0 -relocation-model=pic all.bc -o $out"),
    "opt -O2": Job("opt -O2 all.bc -o $out", "opt -O2 all.bc -o $out"),
    "opt two passes": Job("opt -passes=sroa,gvn all.bc -o $out", "opt -passes=sroa,gvn all.bc -o $out"),
    "opt to text": Job("opt -S all.bc -o $out", "llvm-dis all.bc -o $out"),
    "opt from text": Job("opt all.ll -o $out", "llvm-as all.ll -o $out"),
    "check": Job("check all.bc", "opt -passes=lint -disable-output all.bc"),
    "link": Job("link $parts -o $out", "llvm-link $parts -o $out"),
    "run": Job("run -O0 all.bc", "lli -O0 all.bc"),
    "run --interpret": Job("run --interpret all.bc", "lli -force-interpreter all.bc"),
    "show counts": Job("show counts all.bc -o $out", "opt -passes=instcount -disable-output all.bc"),
    # LLVM's printers of these take minutes on the large input, so it only computes them, and writes the text.
    "show loops": Job("show loops all.bc -o $out", "opt -S -passes=require<loops> all.bc -o $out"),
    "show memoryssa": Job("show memoryssa all.bc -o $out", "opt -S -passes=require<memoryssa> all.bc -o $out"),
    "show calls": Job("show calls all.bc -o $out", "opt -passes=print-callgraph -disable-output all.bc"),
    "mlir opt": Job("opt all.mlir -o $out", "mlir-opt @threads all.mlir -o $out"),
    "mlir canonicalize": Job(
        "opt --passes=canonicalize,cse all.mlir -o $out",
        "mlir-opt @threads --pass-pipeline=builtin.module(func.func(canonicalize,cse)) all.mlir -o $out",
    ),
    "mlir compile": Job(
        "compile -O2 kernels.mlir -o $out",
        f"{LOWER}; mlir-translate --mlir-to-llvmir $out.mlir -o $out.ll; clang -O2 -w -c $out.ll -o $out",
    ),
    "mlir run": Job("run -O2 kernels.mlir", f"{LOWER}; mlir-runner -O2 -entry-point-result=void @runtime $out.mlir"),
}
JOBS |= {
    "library -O0": Job("O0 all.bc $out", JOBS["compile -O0"].theirs),
    "library -O2": Job("O2 all.bc $out", JOBS["compile -O2"].theirs),
    "library to text": Job("text all.bc $out", JOBS["opt to text"].theirs),
    "library from text": Job("bitcode all.ll $out", JOBS["opt from text"].theirs),
}
ONE_THREAD = ("check", "link")


def write_inputs(folder: Path, parts: list[str], functions: int, kernels: int) -> None:
    for number, text in enumerate(parts):
        (folder / "part.ll").write_text(text)
        run(llvm("llvm-as"), folder / "part.ll", "-o", folder / f"part{number}.bc")
    run(llvm("llvm-link"), *sorted(folder.glob("part*.bc")), "-o", folder / "all.bc")
    run(llvm("llvm-dis"), folder / "all.bc")
    (folder / "all.mlir").write_text(generated(list(BODIES), functions))
    (folder / "kernels.mlir").write_text(generated(list(BODIES), kernels) + MLIR_MAIN)


def inputs(options: Namespace, size: str) -> Path:
    def build(folder: Path) -> None:
        if size == "tiny":
            return write_inputs(folder, [TINY_SUM, TINY_MAIN], 1, 1)
        sqlite = run(llvm("llvm-dis"), *unoptimized_bitcode(options, "sqlite").glob("*sqlite3.bc"), "-o", "-").stdout
        copies = [sqlite.replace("@sqlite3", f"@copy{number}_") for number in range(COPIES)]
        write_inputs(folder, [*copies, TINY_MAIN], MLIR_FUNCTIONS, MLIR_KERNELS)

    return cached(f"commands/{size}", build)


def words(command: str, folder: Path, scratch: Path, threads: int) -> list[Word]:
    found: list[Word] = []
    for word in shlex.split(command):
        if word == "$parts":
            found += sorted(folder.glob("part*.bc"))
        elif word == "@threads":
            found += ["--mlir-disable-threading"] * (threads == 1)
        elif word == "@runtime":
            found.append(f"-shared-libs={min(llvm('clang').parent.parent.glob('lib/libmlir_c_runner_utils.so*'))}")
        else:
            found.append(folder / word if (folder / word[:99]).is_file() else word.replace("$out", f"{scratch}/out"))
    return found


def measure(options: Namespace) -> Figures:
    def row(entry: str) -> Figures:
        size, name = entry.split(" ", 1)
        folder, job, rounds = inputs(options, size), JOBS[name], 15 if size == "tiny" else 1
        record = folder / f"{name}.json"
        with tempfile.TemporaryDirectory() as scratch:

            def peer(threads: int) -> list[Outcome]:
                commands = (words(command, folder, Path(scratch), threads) for command in job.theirs.split(";"))
                return [run(llvm(str(program)), *rest) for program, *rest in commands]

            def ours(threads: int) -> Outcome:
                line = words(job.ours, folder, Path(scratch), threads)
                if name.startswith("library"):
                    return run(example(options, "convert"), *line)
                return terrace(options, *line, *([] if name in ONE_THREAD else [f"-j{threads}"]))

            if not (options.quick and record.exists()):
                # LLVM's tools have one thread.
                alone = min(sum(step.cpu for step in peer(1)) for _ in range(rounds))
                uses_threads = "@threads" in job.theirs
                both = min(sum(step.wall for step in peer(2)) for _ in range(rounds)) if uses_threads else alone
                record.write_text(json.dumps([alone, both]))
            alone, both = json.loads(record.read_text())
            own_alone, own_both = min(ours(1).cpu for _ in range(rounds)), min(ours(2).wall for _ in range(rounds))
        return {"speed": alone / own_alone, "speed_on_two": both / own_both, "own_s": own_alone, "peer_s": alone}

    return tabulate(options, [f"{size} {name}" for size in ("tiny", "large") for name in JOBS], row)
