"""How a program for each target is compiled, linked and run."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tools import Word, llvm, run

NODE: list[Word] = ["node", "--no-warnings"]
WASI = Path(__file__).resolve().parent / "suite/wasi"
ELF_LIBRARIES: list[Word] = ["-Wl,--as-needed", "-lm", "-latomic", "-lstdc++"]
WASI_LIBRARIES: list[Word] = ["-lwasi-emulated-process-clocks", WASI / "missing.s"]


@dataclass
class Target:
    # What clang needs, whether it reads source or bitcode.
    flags: list[Word]
    linker: list[Word]
    runner: list[Word]
    # The runner for each figure of run time. An emulator has none, since its times say nothing of hardware.
    timed: dict[str, list[Word]] = field(default_factory=dict)
    # The benchmark's programs that it runs, if not all.
    programs: list[str] | None = None


NATIVE = "x86_64"
TARGETS = {
    NATIVE: Target([], ["cc", *ELF_LIBRARIES], [], {"run": []}),
    "aarch64": Target(
        ["--target=aarch64-linux-gnu"],
        ["aarch64-linux-gnu-gcc", *ELF_LIBRARIES],
        ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
    ),
    "wasm32": Target(
        ["--target=wasm32-wasi"],
        ["clang-22", "--target=wasm32-wasi", *WASI_LIBRARIES, "-Wl,-z,stack-size=1048576"],
        [*NODE, WASI / "run.mjs"],
        # Node starts a function in its baseline compiler's code, and a call that never returns stays there.
        {"run": [*NODE, WASI / "run.mjs"], "run_top_tier": [*NODE, "--no-liftoff", WASI / "run.mjs"]},
        ["lua", "zlib", "bzip2", "zstd", "loops"],
    ),
}


def target(options: Namespace) -> Target:
    return TARGETS[options.target]


def suffix(options: Namespace) -> str:
    """What tells this target's cached folders from the others."""
    return "" if options.target == NATIVE else f"-{options.target}"


def link(options: Namespace, objects: Iterable[Path], executable: Path, *libraries: Path) -> Path:
    sanitizing: list[Word] = [llvm("clang++"), f"-fsanitize={options.sanitize}"]
    linker, *flags = sanitizing if options.sanitize else target(options).linker
    run(linker, *sorted(objects, key=lambda path: path.name), *libraries, "-o", executable, *flags)
    return executable


def code_bytes(executable: Path) -> int:
    sections = (line.split() for line in run(llvm("llvm-size"), "-A", executable).stdout.splitlines())
    return next(int(fields[1]) for fields in sections if fields[:1] in ([".text"], ["CODE"]))
