"""The tensor kernels: each as MLIR, and as NumPy or SciPy does it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]

CSR = "#sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>"
ELEMENTS = {"f32": np.float32, "f64": np.float64, "i8": np.int8, "i32": np.int32}
REGROUP = "fastmath<reassoc,contract>"


@dataclass(frozen=True)
class Operand:
    shape: tuple[int, ...]
    element: str = "f32"
    #: For a CSR matrix, the entries in each row.
    row_entries: int = 0
    is_static: bool = False

    def type(self, container: str = "tensor") -> str:
        sizes = "".join(f"{size}x" if self.is_static else "?x" for size in self.shape)
        return f"{container}<{sizes}{self.element}{f', {CSR}' if self.row_entries else ''}>"


@dataclass(frozen=True)
class Kernel:
    """`body` gets %a, %b and so on, with the types !A, !B and so on, and defines %r of the type !R.

    Without a `result` the operands are memrefs, and the first one is what counts.
    """

    operands: list[Operand]
    result: Operand | None
    body: str
    peer: Callable[..., Any]
    flags: tuple[str, ...] = ()


def filled(result: Operand, sizes: str = "", value: str = "0.0", name: str = "init") -> str:
    """A tensor whose sizes are given as in `a0 b1`. A sparse one is empty."""
    dims = [
        f"%{name}{n} = tensor.dim %{size[0]}, %c{size[1]} : !{size[0].upper()}" for n, size in enumerate(sizes.split())
    ]
    empty = f"tensor.empty({', '.join(f'%{name}{n}' for n in range(len(dims)))}) : {result.type()}"
    fill = f"""%{name}_empty = {empty}
        %{name}_value = arith.constant {value} : {result.element}
        %{name} = linalg.fill ins(%{name}_value : {result.element})
            outs(%{name}_empty : {result.type()}) -> {result.type()}"""
    return "\n".join([*dims, f"%{name} = {empty}" if result.row_entries else fill, ""])


def generic(spec: str, inputs: str, steps: str, element: str = "f32", out: str = "init : !R", name: str = "r") -> str:
    """An op in Einstein's notation. `steps` computes %z from %x0, %x1 and so on, and from %old."""
    operands = spec.replace("->", ",").split(",")
    loops = list(dict.fromkeys("".join(operands)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(each)})>" for each in operands)
    kinds = ", ".join('"parallel"' if loop in operands[-1] else '"reduction"' for loop in loops)
    args = "".join(f"%x{n}: {element}, " for n in range(len(operands) - 1))
    body = "\n".join(f"{step} : {element}" for step in [*steps.split(";"), "linalg.yield %z"])
    return f"""%{name} = linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}}
        ins({inputs}) outs(%{out}) {{\n^body({args}%old: {element}):\n{body}\n}} -> {out.split(" : ")[1]}\n"""


def product(spec: str, left: Operand, right: Operand, result: Operand, peer: Callable[..., Any], *flags: str) -> Kernel:
    first, second, kept = spec.replace("->", ",").split(",")
    sizes = " ".join(f"a{first.index(dim)}" if dim in first else f"b{second.index(dim)}" for dim in kept)
    steps = "%p = arith.mulf %x0, %x1; %z = arith.addf %old, %p"
    body = filled(result, sizes) + generic(spec, "%a, %b : !A, !B", steps, result.element)
    return Kernel([left, right], result, body, peer, flags)


def window(op: str, stride: int, shapes: list[tuple[int, ...]], peer: Callable[..., Any], start: str = "0.0") -> Kernel:
    image, weights, result = (Operand(shape, is_static=True) for shape in shapes)
    steps = f"{{dilations = dense<1> : tensor<2xi64>, strides = dense<{stride}> : tensor<2xi64>}}"
    body = filled(result, value=start) + f"%r = linalg.{op} {steps} ins(%a, %b : !A, !B) outs(%init : !R) -> !R"
    return Kernel([image, weights], result, body, peer)


def nest(loops: str, body: str, flags: str = "") -> str:
    """Loops as in `i 0 9, j 1 8` around steps as in `x = a[%i]; y = addf x, x; b[%i] = y`, or around inner loops."""
    lines = []
    for step in [] if "affine" in body else body.split("; "):
        left, right = step.split(" = ")
        if "[" in left:
            lines.append(f"affine.store %{right}, %{left} : !{left[0].upper()}")
        elif "[" in right:
            lines.append(f"%{left} = affine.load %{right} : !{right[0].upper()}")
        else:
            lines.append(f"%{left} = arith.{right.replace(' ', ' %')} {flags} : f64")
    for loop in reversed(loops.split(", ") if loops else []):
        counter, lower, upper = loop.split()
        lines = [f"affine.for %{counter} = {lower} to {upper} {{", *(lines or [body]), "}"]
    return "\n".join([*lines, ""])


def heat(source: str, target: str) -> str:
    places = [
        "%i - 1, %j, %k",
        "%i + 1, %j, %k",
        "%i, %j - 1, %k",
        "%i, %j + 1, %k",
        "%i, %j, %k - 1",
        "%i, %j, %k + 1",
    ]
    loads = "; ".join(f"v{n} = {source}[{place}]" for n, place in enumerate(places))
    sums = "; ".join(f"s{n} = addf {'v0' if n == 1 else f's{n - 1}'}, v{n}" for n in range(1, 6))
    return nest("i 1 159, j 1 159, k 1 159", f"{loads}; {sums}; z = mulf s5, eighth; {target}[%i, %j, %k] = z")


def heat_peer(a: Array, b: Array) -> Array:
    inner = slice(1, -1)
    for source, target in [(a, b), (b, a)] * 8:
        sides = [
            source[tuple(side if each == axis else inner for each in range(3))]
            for axis in range(3)
            for side in (slice(None, -2), slice(2, None))
        ]
        target[inner, inner, inner] = sum(sides[1:], sides[0]) / 8
    return a


def patches(image: Array, axes: tuple[int, int]) -> Array:
    return sliding_window_view(image, (3, 3), axes)


def f64(*shape: int) -> Operand:
    return Operand(shape, "f64", is_static=True)


SQUARE, ROWS, WIDE = Operand((1200, 1200)), Operand((4000,)), Operand((4000, 2000))
DOUBLE, BATCH = Operand((900, 900), "f64"), Operand((32, 200, 200))
SPARSE, VECTOR = Operand((200_000, 200_000), "f64", 20), Operand((200_000,), "f64")
SMALLER, TALL = Operand((40_000, 40_000), "f64", 10), Operand((40_000, 48), "f64")
SUMS = "%z = arith.addf %old, %x0"

KERNELS = {
    "matmul": product("ik,kj->ij", SQUARE, SQUARE, SQUARE, np.matmul),
    "matmul_fast_math": product("ik,kj->ij", SQUARE, SQUARE, SQUARE, np.matmul, "--fast-math"),
    "matmul_transposed": product("ik,jk->ij", DOUBLE, DOUBLE, DOUBLE, lambda a, b: a @ b.T),
    "batch_matmul": product("bik,bkj->bij", BATCH, BATCH, BATCH, np.matmul),
    "matvec": product("ij,j->i", WIDE, Operand((2000,)), ROWS, np.matmul),
    "matmul_bytes": Kernel(
        [Operand((600, 600), "i8")] * 2,
        Operand((600, 600), "i32"),
        filled(Operand((600, 600), "i32"), "a0 b1", "0")
        + "%r = linalg.matmul ins(%a, %b : !A, !B) outs(%init : !R) -> !R",
        lambda a, b: a.astype(np.int32) @ b.astype(np.int32),
    ),
    "conv_nhwc": window(
        "conv_2d_nhwc_hwcf",
        1,
        [(2, 30, 30, 128), (3, 3, 128, 256), (2, 28, 28, 256)],
        lambda a, b: np.tensordot(patches(a, (1, 2)), b, ((4, 5, 3), (0, 1, 2))),
    ),
    "conv_nchw": window(
        "conv_2d_nchw_fchw",
        2,
        [(2, 48, 113, 113), (80, 48, 3, 3), (2, 80, 56, 56)],
        lambda a, b: np.tensordot(patches(a, (2, 3))[:, :, ::2, ::2], b, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2),
    ),
    "depthwise": window(
        "depthwise_conv_2d_nhwc_hwc",
        1,
        [(2, 58, 58, 144), (3, 3, 144), (2, 56, 56, 144)],
        lambda a, b: np.einsum("nhwcij,ijc->nhwc", patches(a, (1, 2)), b),
    ),
    "max_pool": window(
        "pooling_nhwc_max",
        2,
        [(4, 113, 113, 64), (3, 3), (4, 56, 56, 64)],
        lambda a, _: patches(a, (1, 2))[:, ::2, ::2].max((4, 5)),
        "-1.0e30",
    ),
    "transpose": Kernel(
        [WIDE],
        Operand((2000, 4000)),
        filled(WIDE, "a1 a0") + "%r = linalg.transpose ins(%a : !A) outs(%init_empty : !R) permutation = [1, 0]",
        lambda a: a.T.copy(),
    ),
    "column_sums": Kernel(
        [WIDE], Operand((2000,)), filled(ROWS, "a1") + generic("ij->j", "%a : !A", SUMS), lambda a: a.sum(0)
    ),
    "normalize": Kernel(
        [WIDE],
        WIDE,
        filled(ROWS, "a0", name="zeros")
        + generic(
            "ij->i",
            "%a : !A",
            f"%p = arith.mulf %x0, %x0; %z = arith.addf %old, %p {REGROUP}",
            out="zeros : tensor<?xf32>",
            name="s",
        )
        + filled(WIDE, "a0 a1")
        + generic(
            "ij,i->ij",
            "%a, %s : !A, tensor<?xf32>",
            "%p = math.rsqrt %x1; %z = arith.mulf %x0, %p",
            out="init_empty : !R",
        ),
        lambda a: a / np.sqrt(np.einsum("ij,ij->i", a, a))[:, None],
    ),
    "affine_gemm": Kernel(
        [f64(700, 750), f64(700, 800), f64(800, 750)],
        None,
        nest(
            "i 0 700",
            nest("j 0 750", "x = a[%i, %j]; y = mulf x, eighth; a[%i, %j] = y")
            + nest(
                "k 0 800, j 0 750",
                "x = b[%i, %k]; y = c[%k, %j]; p = mulf x, y; o = a[%i, %j]; z = addf o, p; a[%i, %j] = z",
            ),
        ),
        lambda a, b, c: a / 8 + b @ c,
    ),
    "affine_atax": Kernel(
        [f64(2100), f64(1900, 2100), f64(2100), f64(1900)],
        None,
        nest(
            "i 0 1900",
            nest("j 0 2100", "x = b[%i, %j]; y = c[%j]; p = mulf x, y; o = d[%i]; z = addf o, p; d[%i] = z")
            + nest("j 0 2100", "x = b[%i, %j]; y = d[%i]; p = mulf x, y; o = a[%j]; z = addf o, p; a[%j] = z"),
        ),
        lambda a, b, c, d: a + (d + b @ c) @ b,
    ),
    "affine_bicg": Kernel(
        [f64(2100), f64(1900, 2100), f64(1900), f64(2100), f64(1900)],
        None,
        nest(
            "i 0 1900, j 0 2100",
            "x = b[%i, %j]; y = c[%i]; p = mulf x, y; o = a[%j]; z = addf o, p; a[%j] = z; "
            "v = d[%j]; q = mulf x, v; w = e[%i]; u = addf w, q; e[%i] = u",
        ),
        lambda a, b, c, d, e: (a + c @ b, e + b @ d)[0],
    ),
    "affine_syrk": Kernel(
        [f64(800, 800), f64(800, 600)],
        None,
        nest(
            "i 0 800, k 0 600, j 0 affine_map<(i)->(i+1)>(%i)",
            "x = b[%i, %k]; y = b[%j, %k]; p = mulf x, y; o = a[%i, %j]; z = addf o, p; a[%i, %j] = z",
        ),
        lambda a, b: a + np.tril(b @ b.T),
    ),
    "affine_heat": Kernel([f64(160, 160, 160)] * 2, None, nest("t 0 8", heat("a", "b") + heat("b", "a")), heat_peer),
    "sparse_matvec": product("ij,j->i", SPARSE, VECTOR, VECTOR, lambda a, b: a @ b),
    "sparse_vecmat": product("ij,i->j", SPARSE, VECTOR, VECTOR, lambda a, b: b @ a),
    "sparse_times_dense": product("ik,kj->ij", SMALLER, TALL, TALL, lambda a, b: a @ b),
    "sparse_times_sparse": product("ik,kj->ij", SMALLER, SMALLER, SMALLER, lambda a, b: a @ b),
    **{
        f"sparse_{name}": Kernel(
            [SPARSE, SPARSE],
            SPARSE,
            filled(SPARSE, "a0 a1") + generic("ij,ij->ij", "%a, %b : !A, !B", f"%z = arith.{op} %x0, %x1", "f64"),
            peer,
        )
        for name, op, peer in [("add", "addf", lambda a, b: a + b), ("mask", "mulf", lambda a, b: a.multiply(b))]
    },
}
