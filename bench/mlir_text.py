"""Reading, verifying and printing a large MLIR file, timed beside `mlir-opt` on one thread."""

import tempfile
from argparse import Namespace
from pathlib import Path

from tools import Figures, expect, llvm, run, tabulate, terrace

# The body of one function of each kind. A file repeats it with different sizes for N.
BODIES = {
    "loops": """(%a: memref<Nx64xf32>, %s: f32) {
  affine.for %i = 1 to N {
    affine.for %j = 0 to 64 {
      %x = affine.load %a[%i - 1, %j] : memref<Nx64xf32>
      %k = arith.constant N.5 : f32
      %y = arith.mulf %x, %k fastmath<contract> : f32
      %c = arith.cmpf olt, %y, %s : f32
      %z = arith.select %c, %y, %s : f32
      memref.store %z, %a[%i, %j] : memref<Nx64xf32>
    }
  }
  return
}""",
    "tensors": """(%a: tensor<Nx8xf32>, %b: tensor<8x8xf32>) -> tensor<Nx4xf32> {
  %e = tensor.empty() : tensor<Nx8xf32>
  %p = linalg.matmul ins(%a, %b : tensor<Nx8xf32>, tensor<8x8xf32>) outs(%a : tensor<Nx8xf32>) -> tensor<Nx8xf32>
  %g = linalg.generic {indexing_maps = [#all, #all], iterator_types = ["parallel", "parallel"]}
      ins(%p : tensor<Nx8xf32>) outs(%e : tensor<Nx8xf32>) {
  ^bb0(%x: f32, %out: f32):
    %y = math.exp %x : f32
    linalg.yield %y : f32
  } -> tensor<Nx8xf32>
  %s = tensor.extract_slice %g[0, 2] [N, 4] [1, 1] : tensor<Nx8xf32> to tensor<Nx4xf32>
  return %s : tensor<Nx4xf32>
}""",
}
FUNCTIONS = 20_000


def generated(kinds: list[str], count: int) -> str:
    bodies = (BODIES[kinds[n % len(kinds)]].replace("N", str(2 + n % 500)) for n in range(count))
    functions = (f"func.func @f{n}{body}\n" for n, body in enumerate(bodies))
    return "#all = affine_map<(i, j) -> (i, j)>\n" + "".join(functions)


def measure(options: Namespace) -> Figures:
    def row(name: str) -> Figures:
        mlir_opt = (llvm("mlir-opt"), "--mlir-disable-threading")
        with tempfile.TemporaryDirectory() as scratch:
            source, ours, theirs = (Path(scratch) / f"{stem}.mlir" for stem in ("input", "ours", "theirs"))
            source.write_text(generated([name], FUNCTIONS))
            start_up = min(run(*mlir_opt, "/dev/null").cpu for _ in range(3))
            their_time = min(run(*mlir_opt, source, "-o", theirs).cpu for _ in range(3)) - start_up
            our_time = min(terrace(options, "opt", source, "-o", ours).cpu for _ in range(3))
            expect("the text", run(*mlir_opt, ours).stdout, theirs.read_text())
        return {"speed": their_time / our_time}

    return tabulate(options, list(BODIES), row)
