// A product walks both operands in one loop, and keeps only the common coordinates.
// opt: --emit=loops
// expect: scf.while
// prints: ---- Sparse Tensor ----
// prints: nse = 2
// prints: dim = ( 6 )
// prints: lvl = ( 6 )
// prints: pos[0] : ( 0, 2 )
// prints: crd[0] : ( 1, 5 )
// prints: values : ( 8, 0 )
// prints: ----
!Vector = tensor<6xf32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed), crdWidth = 8 }>>
func.func @main() {
  %x = arith.constant sparse<[[1], [2], [5]], [2.0, 3.0, 0.0]> : tensor<6xf32>
  %y = arith.constant dense<[1.0, 4.0, 0.0, 0.0, 6.0, 7.0]> : tensor<6xf32>
  %a = sparse_tensor.convert %x : tensor<6xf32> to !Vector
  %b = sparse_tensor.convert %y : tensor<6xf32> to !Vector
  %e = tensor.empty() : !Vector
  %p = linalg.mul ins(%a, %b : !Vector, !Vector) outs(%e : !Vector) -> !Vector
  sparse_tensor.print %p : !Vector
  return
}
