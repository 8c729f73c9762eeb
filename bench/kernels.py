"""Tensor kernels beside upstream MLIR, and beside NumPy or SciPy, all on one thread."""

import ctypes
import os
import tempfile
import time
from argparse import Namespace
from pathlib import Path
from typing import Any

# OpenBLAS reads this when it is loaded.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy import sparse

from tensor_programs import ELEMENTS, KERNELS, SUMS, Array, Kernel, Operand, filled, generic
from tools import Failure, Figures, llvm, run, tabulate, terrace
from upstream import DENSE_PIPELINE, SPARSE_PIPELINE

ROUNDS = 5


def program(kernel: Kernel) -> str:
    """`entry` takes arrays, times the kernel, and writes its result, or the row sums of a sparse one, to its last."""
    container = "tensor" if kernel.result else "memref"
    named = list(zip("abcde", kernel.operands, strict=False))
    aliases = [f"!{name.upper()} = {operand.type(container)}" for name, operand in named]
    params, before = [], []
    for name, operand in named:
        if operand.row_entries:
            for part, element in [("p", "index"), ("c", "index"), ("v", "f64")]:
                params.append(f"%{name}{part}m: memref<?x{element}>")
                before.append(to_tensor(name + part, f"<?x{element}>"))
            fixed = Operand(operand.shape, "f64", 1, is_static=True).type()
            before.append(
                f"""%{name}s = sparse_tensor.assemble (%{name}p, %{name}c), %{name}v
                    : (tensor<?xindex>, tensor<?xindex>), tensor<?xf64> to {fixed}
                %{name} = tensor.cast %{name}s : {fixed} to {operand.type()}"""
            )
        else:
            params.append(f"%{name}{'m' if kernel.result else ''}: {operand.type('memref')}")
            before += [to_tensor(name, operand.type(""))] if kernel.result else []
    args, types = (", ".join(f"%{name}" for name, _ in named), ", ".join(f"!{name.upper()}" for name, _ in named))
    returns, after = "()", ""
    if kernel.result:
        aliases.append(f"!R = {kernel.result.type()}")
        returns, written = "!R", summary(kernel.result)
        params.append(f"%out: {written.type('memref')}")
        if kernel.result.row_entries:
            after = filled(written, "r0") + generic("ij->i", "%r : !R", SUMS, "f64", f"init : {written.type()}", "s")
        after += f"""bufferization.materialize_in_destination %{"s" if after else "r"} in writable %out
            : ({written.type()}, {written.type("memref")}) -> ()"""
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in range(3))
    return f"""{os.linesep.join(aliases)}
        func.func private @rtclock() -> f64
        func.func @kernel({", ".join(f"%{name}: !{name.upper()}" for name, _ in named)}) -> {returns} {{
          {constants}
          %eighth = arith.constant 0.125 : f64
          {kernel.body}
          return {"%r : !R" if kernel.result else ""}
        }}
        func.func @entry({", ".join(params)}) -> f64 attributes {{llvm.emit_c_interface}} {{
          {constants}
          {os.linesep.join(before)}
          %start = call @rtclock() : () -> f64
          {"%r = " if kernel.result else ""}call @kernel({args}) : ({types}) -> {returns}
          %stop = call @rtclock() : () -> f64
          {after}
          %seconds = arith.subf %stop, %start : f64
          return %seconds : f64
        }}"""


def to_tensor(name: str, shaped: str) -> str:
    return f"%{name} = bufferization.to_tensor %{name}m restrict : memref{shaped} to tensor{shaped}"


def summary(result: Operand) -> Operand:
    return Operand(result.shape[:1], result.element) if result.row_entries else result


def random_operand(operand: Operand, random: np.random.Generator) -> Array | sparse.sparray:
    if not operand.row_entries:
        return random.integers(1, 5, operand.shape).astype(ELEMENTS[operand.element])
    rows, columns = operand.shape
    return sparse.random_array((rows, columns), density=operand.row_entries / columns, format="csr", rng=random)


def descriptor(array: Array) -> ctypes.Array[ctypes.c_int64]:
    fields = [
        array.ctypes.data,
        array.ctypes.data,
        0,
        *array.shape,
        *(step // array.itemsize for step in array.strides),
    ]
    return (ctypes.c_int64 * len(fields))(*fields)


def time_object(path: Path, kernel: Kernel, inputs: list[Any], expected: Array) -> float:
    runner = min((llvm("clang").parents[1] / "lib").glob("libmlir_c_runner_utils.so*"))
    run("cc", "-shared", path, runner, "-lm", f"-Wl,-rpath,{runner.parent}", "-o", path.with_suffix(".so"))
    entry = ctypes.CDLL(str(path.with_suffix(".so")))["_mlir_ciface_entry"]
    entry.restype = ctypes.c_double
    samples: list[float] = []
    while len(samples) < ROUNDS and sum(samples) < 1:
        arrays = []
        for each in inputs:
            is_sparse = sparse.issparse(each)
            arrays += (
                [each.indptr.astype(np.int64), each.indices.astype(np.int64), each.data] if is_sparse else [each.copy()]
            )
        arrays += [np.empty(expected.shape, ELEMENTS[kernel.result.element])] if kernel.result else []
        samples.append(entry(*map(descriptor, arrays)))
        if not np.allclose(arrays[-1 if kernel.result else 0], expected, rtol=1e-4):
            raise Failure(f"{path.stem} gives a wrong result")
    return min(samples)


def time_peer(kernel: Kernel, inputs: list[Any]) -> tuple[float, Array]:
    samples = []
    for _ in range(ROUNDS):
        copies, start = [each.copy() for each in inputs], time.perf_counter()
        result = kernel.peer(*copies)
        samples.append(time.perf_counter() - start)
    return min(samples), result if isinstance(result, np.ndarray) else result.sum(1)


def compile_upstream(source: Path, kernel: Kernel, output: Path) -> None:
    passes = SPARSE_PIPELINE if any(operand.row_entries for operand in kernel.operands) else DENSE_PIPELINE
    lowered, module = output.with_suffix(".mlir"), output.with_suffix(".ll")
    run(llvm("mlir-opt"), f"--pass-pipeline=builtin.module({passes})", source, "-o", lowered)
    run(llvm("mlir-translate"), "--mlir-to-llvmir", lowered, "-o", module)
    fuses = ["-ffp-contract=fast"] if kernel.flags else []
    run(llvm("clang"), "-O3", "-march=native", "-fPIC", "-w", *fuses, "-c", module, "-o", output)


def measure(options: Namespace) -> Figures:
    def row(name: str) -> Figures:
        kernel, random = KERNELS[name], np.random.default_rng(1)
        inputs = [random_operand(operand, random) for operand in kernel.operands]
        peer, expected = time_peer(kernel, inputs)
        with tempfile.TemporaryDirectory() as scratch:
            source, ours, theirs = (Path(scratch, file) for file in (f"{name}.mlir", "terrace.o", "upstream.o"))
            source.write_text(program(kernel))
            terrace(options, "compile", source, "-O2", f"--cpu={options.cpu}", *kernel.flags, "-o", ours)
            compile_upstream(source, kernel, theirs)
            seconds, upstream = (time_object(path, kernel, inputs, expected) for path in (ours, theirs))
        return {"run": seconds / upstream, "numpy": seconds / peer, "terrace_s": seconds}

    return tabulate(options, KERNELS, row)
