"""Running, timing and tallying: what every measurement shares."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import geometric_mean

Figures = dict[str, float]
Word = str | Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "terrace-bench"

WORST = {"compile": min, "speed": min, "speed_on_two": min, "run": max, "growth": max, "bloat": max, "effort": max}


class Failure(Exception):
    """A command failed, or gave a wrong result."""


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    cpu: float
    wall: float
    peak_mb: float


def attempt(*words: Word, timeout: float = 600, env: dict[str, str] | None = None) -> Outcome:
    """Runs a command and accounts for it, whatever its exit status."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        start = time.perf_counter()
        child = subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=out, stderr=err, env=env, start_new_session=True
        )
        timer = threading.Timer(timeout, os.killpg, (child.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - start
        timer.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, err))
    cpu = usage.ru_utime + usage.ru_stime
    return Outcome(child.returncode, stdout, stderr, cpu, wall, usage.ru_maxrss / 1024)


def run(*words: Word, timeout: float = 600, env: dict[str, str] | None = None) -> Outcome:
    """Runs a command that must succeed."""
    outcome = attempt(*words, timeout=timeout, env=env)
    if outcome.status != 0:
        how = "ran out of time" if outcome.wall >= timeout else f"exited with {outcome.status}"
        said = " / ".join(outcome.stderr.strip().splitlines()[:3])[:300]
        raise Failure(f"{Path(words[0]).name} {how}: {said}")
    return outcome


def terrace(options: Namespace, *words: Word, timeout: float = 600) -> Outcome:
    """Runs Terrace with no other program in reach: the work must be its own."""
    return run(options.terrace, *words, timeout=timeout, env={"PATH": "/nonexistent"})


def example(options: Namespace, name: str) -> Path:
    """A program that uses the library."""
    path: Path = options.terrace.parent / "examples" / name
    if not path.is_file():
        raise SystemExit(f"no {name} binary: build it with `cargo build --release --examples`")
    return path


def terrace_peak_mb(options: Namespace, *words: Word) -> float:
    """Measured through `time`, because a direct child's peak starts from this interpreter's."""
    return int(run("/usr/bin/time", "-f", "%M", options.terrace, *words).stderr.split()[-1]) / 1024


@cache
def llvm(name: str) -> Path:
    clang = shutil.which("clang-22") or sys.exit("clang-22 is missing: run bench/install-tools")
    return Path(clang).resolve().with_name(name)


def emit_bitcode(source: Path, bitcode: Path, level: str, *flags: Word) -> None:
    """The front end's output for that level, before any of LLVM's passes."""
    unoptimized = ("-Xclang", "-disable-llvm-passes", "-emit-llvm")
    run(llvm("clang"), f"-O{level}", *unoptimized, "-w", *flags, "-c", source, "-o", bitcode)


def cached(name: str, build: Callable[[Path], object]) -> Path:
    """A folder that `build` fills once."""
    folder = CACHE / name
    if not (folder / ".complete").exists():
        print(f"preparing {name}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / ".complete").touch()
    return folder


def in_parallel(work: Callable[[Path], object], paths: Iterable[Path]) -> list[object]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, paths))


def tally(options: Namespace, paths: Iterable[Path], check: Callable[[Path, Path], None]) -> Figures:
    """Calls `check(path, scratch folder)` on each chosen path, and prints the failures."""

    def fails(path: Path) -> bool:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                check(path, Path(scratch))
            except Failure as failure:
                print(f"FAIL {path}: {failure}", flush=True)
                return True
        return False

    chosen = [path for path in sorted(paths) if re.search(options.only, str(path))]
    failed = in_parallel(fails, chosen).count(True)
    return {"tried": len(chosen), "failed": failed, "passed": 1 - failed / max(len(chosen), 1)}


def tabulate(options: Namespace, names: Iterable[str], row: Callable[[str], Figures]) -> Figures:
    """Prints a row of figures for each chosen name; returns each column's geometric mean and range."""
    chosen = [name for name in names if re.search(options.only, name)]
    rows = []
    for name in chosen:
        try:
            rows.append(row(name))
            cells = "  ".join(f"{column}={value:<6.3g}" for column, value in rows[-1].items())
            print(f"{name:24}{cells}", flush=True)
        except Failure as failure:
            print(f"{name:24}FAIL {failure}", flush=True)
    figures: Figures = {"tried": len(chosen), "failed": len(chosen) - len(rows)}
    for column in rows[0] if rows else ():
        if not column.endswith(("_s", "_mb")):
            figures[column] = geometric_mean(each[column] for each in rows)
    for column, worst in WORST.items():
        if column in figures:
            figures[f"worst_{column}"] = worst(each[column] for each in rows)
    return figures


def expect(what: str, actual: str, expected: str) -> None:
    if actual == expected:
        return
    pairs = zip([*actual.splitlines(), "<end>"], [*expected.splitlines(), "<end>"])
    ours, theirs = next((pair for pair in pairs if pair[0] != pair[1]), ("other line ends", ""))
    raise Failure(f"{what}: got `{ours[:160]}`, expected `{theirs[:160]}`")


def on_one_core() -> ThreadPoolExecutor:
    """Commands started from this pool share a core, so that the machine's changing speed hits them alike."""
    return ThreadPoolExecutor(2, initializer=os.sched_setaffinity, initargs=(0, {max(os.sched_getaffinity(0))}))


def run_time_ratio(ours: list[Word], theirs: list[Word], rounds: int = 3) -> tuple[float, float]:
    """Runs two builds at once, checks that they agree, and gives (our CPU time / theirs, theirs)."""
    samples = []
    with on_one_core() as pool:
        for _ in range(rounds):
            outcome, reference = pool.map(lambda words: run(*words, timeout=240), (ours, theirs))
            expect("output", outcome.stdout, reference.stdout)
            samples.append((outcome.cpu / reference.cpu, reference.cpu))
    return sorted(samples)[rounds // 2]
