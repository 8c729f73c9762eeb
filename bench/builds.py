"""Whole builds, front end included, by Terrace's drivers and by the usual compilers."""

import os
import shutil
import tempfile
from argparse import Namespace
from pathlib import Path

from programs import arguments, clang_programs, crate_source, manifest, sources_and_flags
from tools import Figures, Word, llvm, on_one_core, run, run_time_ratio, tabulate

# The CPU time of a build, and the command that runs what it has made.
Built = tuple[float, list[Word]]


def build_ripgrep(options: Namespace, folder: Path, ours: bool) -> Built:
    # Outside the vendor folder, which is another workspace's.
    source = shutil.copytree(crate_source(options, "ripgrep"), folder / "source")
    profile, output = ("dev", "debug") if options.level == "0" else ("release", "release")
    debug = "true" if options.debug or options.level == "0" else "false"
    env = {**os.environ, "CARGO_TARGET_DIR": str(folder), f"CARGO_PROFILE_{profile.upper()}_DEBUG": debug}
    project: list[Word] = ["--locked", "--manifest-path", source / "Cargo.toml"]
    run("cargo", "fetch", *project)
    cargo: list[Word] = [options.terrace, "cargo"] if ours else ["cargo"]
    cost = run(*cargo, "build", "-j1", "--profile", profile, *project, env=env, timeout=3600)
    patterns = ["-e", r"\b[a-z]+3\w+\(.*\)", "-e", r"(?i)\w+ing\s+\w+"]
    corpus = arguments(options, "zlib") * (1 if options.level == "0" else 10)
    return cost.cpu, [folder / output / "rg", "-j1", "--count-matches", *patterns, *corpus]


def build_c(options: Namespace, name: str, folder: Path, ours: bool) -> Built:
    sources, flags = sources_and_flags(options, name)
    cc: list[Word] = [options.terrace, "cc"] if ours else [llvm("clang")]
    cxx: list[Word] = [options.terrace, "c++"] if ours else [llvm("clang++")]
    objects = [folder / f"{index}.o" for index in range(len(sources))]
    cpu = sum(run(*cc, f"-O{options.level}", "-w", *flags, "-c", s, "-o", o).cpu for s, o in zip(sources, objects))
    return cpu + run(*cxx, *objects, "-o", folder / "program").cpu, [folder / "program", *arguments(options, name)]


def measure(options: Namespace) -> Figures:
    def row(name: str) -> Figures:
        with tempfile.TemporaryDirectory() as scratch, on_one_core() as pool:

            def build(ours: bool) -> Built:
                (folder := Path(scratch) / str(ours)).mkdir()
                return (
                    build_ripgrep(options, folder, ours) if name == "ripgrep" else build_c(options, name, folder, ours)
                )

            (our_cpu, our_program), (their_cpu, their_program) = pool.map(build, (True, False))
            ratio, _ = run_time_ratio(our_program, their_program)
        return {"build": their_cpu / our_cpu, "run": ratio, "llvm_build_s": their_cpu}

    # Both sides would otherwise download the sources at once.
    for crate in manifest(options)["crates"]:
        crate_source(options, crate)
    return tabulate(options, ["ripgrep", *clang_programs(options)], row)
