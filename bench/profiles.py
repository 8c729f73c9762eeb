"""Real programs built with a profile, against Terrace's own build without one. The training runs get other inputs."""

import tempfile
from argparse import Namespace
from pathlib import Path

from programs import arguments, crate_source, input_path, libraries, manifest, unoptimized_bitcode
from targets import code_bytes
from tools import Failure, Figures, Word, cached, expect, llvm, run, run_time_ratio, tabulate, terrace


def training_arguments(options: Namespace, name: str) -> list[Word]:
    program = manifest(options)["programs"][name]
    if not program.get("corpus"):
        return [word if word.isdigit() else input_path(options, word) for word in program["training"]]

    def join_sources(folder: Path) -> None:
        sources = sorted(crate_source(options, "luau0-src").glob("luau/**/*.cpp"))
        (folder / "text").write_bytes(b"".join(source.read_bytes() for source in sources))

    return [cached("training-corpus", join_sources) / "text"]


def build(options: Namespace, name: str, folder: Path, flags: list[str], link_flags: list[str]) -> tuple[Path, float]:
    """The program, and the CPU time of Terrace's part in making it."""
    folder.mkdir()
    seconds = 0.0
    for bitcode in unoptimized_bitcode(options, name).glob("*.bc"):
        native = folder / f"{bitcode.stem}.o"
        outcome = terrace(options, "compile", bitcode, f"-O{options.level}", "-j1", *flags, "-o", native)
        if "out of date" in outcome.stderr:
            raise Failure(outcome.stderr)
        seconds += outcome.cpu
    run(llvm("clang++"), *sorted(folder.glob("*.o")), *libraries(options, name), *link_flags, "-o", folder / "program")
    return folder / "program", seconds


def measure(options: Namespace) -> Figures:
    def row(name: str) -> Figures:
        inputs, training = arguments(options, name), training_arguments(options, name)
        with tempfile.TemporaryDirectory() as scratch_name:
            scratch = Path(scratch_name)
            plain, plain_seconds = build(options, name, scratch / "plain", [], [])
            generate = [f"--profile-generate={scratch}"]
            counting, _ = build(options, name, scratch / "counting", generate, ["-fprofile-generate"])
            trained, untrained = run(counting, *training), run(plain, *training)
            expect("output while counting", trained.stdout, untrained.stdout)
            run(llvm("llvm-profdata"), "merge", *scratch.glob("*.profraw"), "-o", scratch / "default.profdata")
            guided, guided_seconds = build(options, name, scratch / "guided", [f"--profile-use={scratch}"], [])
            ratio, plain_run = run_time_ratio([guided, *inputs], [plain, *inputs], rounds=5)
            return {
                "run": ratio,
                "size": code_bytes(guided) / code_bytes(plain),
                "compile_time": guided_seconds / plain_seconds,
                "counting": trained.cpu / untrained.cpu,
                "plain_run_s": plain_run,
            }

    programs = manifest(options)["programs"]
    return tabulate(options, (name for name in programs if {"training", "corpus"} & programs[name].keys()), row)
