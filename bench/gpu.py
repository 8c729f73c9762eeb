"""CUDA kernels as PTX, beside LLVM's: compile time, machine instructions, results and, with a GPU, run time."""

import os
import re
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from statistics import median

from tools import Figures, Word, attempt, expect, llvm, run, tabulate, terrace

PROCESSOR = "sm_80"
INSTRUCTION_BYTES, NO_OPERATION = 16, b"\x18\x79"


def machine_instructions(cubin: Path, kernel: str) -> int:
    """Without the padding."""
    run(llvm("llvm-objcopy"), f"--dump-section=.text.{kernel}={cubin}.text", cubin, os.devnull)
    code = Path(f"{cubin}.text").read_bytes()
    return sum(not code.startswith(NO_OPERATION, start) for start in range(0, len(code), INSTRUCTION_BYTES))


def assembler() -> Path:
    found = (path for folder in sys.path for path in Path(folder).glob("nvidia/cuda_nvcc/bin/ptxas"))
    return next(found, None) or sys.exit("ptxas is missing: install bench/requirements.txt")


def measure(options: Namespace) -> Figures:
    suite, level = options.suite / "gpu", f"-O{options.level}"
    with tempfile.TemporaryDirectory() as name:
        scratch, env = Path(name), dict(os.environ)
        run("cc", "-O1", suite / "launch.c", "-o", scratch / "launch")
        has_gpu = attempt(scratch / "launch").status == 0
        if not has_gpu:
            print("There is no GPU: results come from a stand-in on the CPU, and nothing is timed.")
            translator = f'-DTRANSLATOR="{suite / "ptx_to_c.py"}"'
            run("cc", "-shared", "-fPIC", translator, suite / "driver.c", "-o", scratch / "libcuda.so.1")
            env["LD_LIBRARY_PATH"] = name

        def build(stem: str) -> float:
            """Returns LLVM's time over Terrace's."""
            bitcode, (ours, theirs) = scratch / f"{stem}.bc", (scratch / f"{stem}.{side}" for side in ("own", "llvm"))
            device = ["--cuda-device-only", f"--cuda-gpu-arch={PROCESSOR}", "-nocudainc", "-nocudalib", "-w"]
            plain = ["-Xclang", "-target-feature", "-Xclang", "+ptx80", "-Xclang", "-disable-llvm-passes", "-emit-llvm"]
            run(llvm("clang"), *device, level, *plain, "-c", suite / f"{stem}.cu", "-o", bitcode)
            peer: list[Word] = [llvm("clang"), "--target=nvptx64-nvidia-cuda", f"-march={PROCESSOR}", level, "-w"]
            peer += ["-Xclang", "-target-feature", "-Xclang", "+ptx80", "-S", "-o", theirs, "-xir"]

            def ratio() -> float:
                start_up = run(*peer, os.devnull).cpu
                return (run(*peer, bitcode).cpu - start_up) / terrace(
                    options, "compile", bitcode, level, "-j1", "-o", ours
                ).cpu

            speed = median(ratio() for _ in range(9))
            for side in (ours, theirs):
                run(assembler(), f"-arch={PROCESSOR}", side, "-o", f"{side}.cubin")
            return speed

        def launch(stem: str, kernel: str, size: int, repeats: int) -> list[list[str]]:
            sides = (scratch / f"{stem}.{side}" for side in ("own", "llvm"))
            outputs = [run(scratch / "launch", side, kernel, str(size), str(repeats), env=env).stdout for side in sides]
            expect("checksum", *(output.split()[0] for output in outputs))
            return [output.split() for output in outputs]

        def row(entry: str) -> Figures:
            stem, kernel = entry.split("/")
            launch(stem, kernel, 1024, 0)
            if stem == "features":
                return {}
            ours, theirs = (machine_instructions(scratch / f"{stem}.{side}.cubin", kernel) for side in ("own", "llvm"))
            if not has_gpu:
                return {"size": ours / theirs}
            own_time, their_time = (float(words[1]) for words in launch(stem, kernel, 1 << 22, 50))
            return {"size": ours / theirs, "run": own_time / their_time}

        def kernels(stem: str) -> list[str]:
            return [
                f"{stem}/{name}" for name in re.findall(r"^KERNEL\((\w+)", (suite / f"{stem}.cu").read_text(), re.M)
            ]

        build("features")
        speed, checked = build("kernels"), tabulate(options, kernels("features"), row)
        figures = tabulate(options, kernels("kernels"), row)
        return {
            **figures,
            **{count: figures[count] + checked[count] for count in ("tried", "failed")},
            "compile": speed,
        }
