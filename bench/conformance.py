"""Small programs with known results: GCC's execute tests, Csmith programs, and regression cases."""

import re
import sys
import tarfile
from argparse import Namespace
from pathlib import Path

from targets import link, suffix, target
from tools import (
    Failure,
    Figures,
    Word,
    cached,
    emit_bitcode,
    expect,
    in_parallel,
    llvm,
    run,
    tally,
    terrace,
)


def link_and_run(options: Namespace, native: Path, timeout: float = 20) -> str:
    executable = link(options, [native], native.with_suffix(".exe"))
    try:
        return run(*target(options).runner, executable, timeout=timeout).stdout
    finally:
        executable.unlink()


def keep_if_llvm_passes(options: Namespace, source: Path, *flags: Word) -> None:
    """Leaves NAME.O0.bc, NAME.O2.bc and NAME.expected where LLVM runs the program alike at both levels."""
    modules, native = {level: source.with_suffix(f".O{level}.bc") for level in "02"}, source.with_suffix(".o")
    try:
        outputs = []
        for level, bitcode in modules.items():
            emit_bitcode(source, bitcode, level, *target(options).flags, *flags)
            run(llvm("clang"), *target(options).flags, f"-O{level}", "-c", bitcode, "-o", native, timeout=30)
            outputs.append(link_and_run(options, native, timeout=3))
        expect("output", outputs[0], outputs[1])
        source.with_suffix(".expected").write_text(outputs[0])
    except Failure:
        for bitcode in modules.values():
            bitcode.unlink(missing_ok=True)
    native.unlink(missing_ok=True)


def check(options: Namespace, path: Path, scratch: Path) -> None:
    module, native = path, scratch / "case.o"
    if path.suffix in (".c", ".cpp"):
        module = scratch / "case.bc"
        emit_bitcode(path, module, options.level)
    terrace(options, "compile", module, f"-O{options.level}", "-o", native, timeout=60)
    expected = path.with_name(re.sub(r"(\.O\d)?\.\w+$", ".expected", path.name))
    expect("output", link_and_run(options, native), expected.read_text())


def check_prepared(options: Namespace, folder: Path) -> Figures:
    modules = folder.rglob("*.O0.bc" if options.level == "0" else "*.O2.bc")
    return tally(options, modules, lambda path, scratch: check(options, path, scratch))


def torture(options: Namespace) -> Figures:
    def build(folder: Path) -> None:
        archive = next(Path("/usr/src/gcc-12").glob("gcc-12*.tar.xz"), None)
        with tarfile.open(archive or sys.exit("gcc-12-source is missing: run bench/install-tools")) as tar:
            for member in tar:
                _, inside, name = member.name.partition("/gcc.c-torture/execute/")
                if inside and name.endswith((".c", ".h")) and not name.startswith("builtins/"):
                    member.name = name
                    tar.extract(member, folder, filter="data")
        old_c = ("-std=gnu89", "-Wno-int-conversion", "-Wno-incompatible-pointer-types", "-Wno-return-mismatch")
        in_parallel(lambda source: keep_if_llvm_passes(options, source, *old_c), folder.rglob("*.c"))

    return check_prepared(options, cached(f"torture{suffix(options)}", build))


def csmith(options: Namespace) -> Figures:
    first, last = map(int, options.seeds.split(":"))

    def generate(source: Path) -> None:
        run("env", "-C", source.parent, "csmith", "--seed", source.stem, "--output", source)
        keep_if_llvm_passes(options, source, "-I/usr/include/csmith")

    def build(folder: Path) -> None:
        # Csmith writes this file when it is missing, and two at once would race for it.
        (folder / "platform.info").write_text("integer size = 4\npointer size = 8\n")
        in_parallel(generate, (folder / f"{seed}.c" for seed in range(first, last + 1)))

    return check_prepared(options, cached(f"csmith-{first}-{last}{suffix(options)}", build))


def cases(options: Namespace) -> Figures:
    paths = (path for path in (options.suite / "cases").iterdir() if path.suffix != ".expected")
    return tally(options, paths, lambda path, scratch: check(options, path, scratch))
