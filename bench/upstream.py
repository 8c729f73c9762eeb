"""The pipelines that take MLIR down to LLVM's dialect in upstream's tools."""

#: Upstream's plain way down, without tile sizes chosen for each kernel. LLVM's -O3 follows.
DENSE_PIPELINE = (
    "linalg-fuse-elementwise-ops,"
    "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map},"
    "canonicalize,buffer-deallocation-pipeline,convert-bufferization-to-memref,convert-linalg-to-affine-loops,"
    "func.func(affine-scalrep,affine-loop-invariant-code-motion),expand-strided-metadata,lower-affine,"
    "convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts"
)
SPARSE_PIPELINE = "sparsifier{enable-runtime-library=false}"
