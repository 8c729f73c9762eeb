// A transposed difference is computed inside the sum, with no buffer of its own.
// opt: --emit=loops
// expect-not: memref<3x2xi32>
// prints: ( 8, 14, 22 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %a = arith.constant dense<[[10, 20, 30], [1, 2, 3]]> : tensor<2x3xi32>
  %b = arith.constant dense<[[1, 3, 5], [2, 5, 6]]> : tensor<2x3xi32>
  %e = tensor.empty() : tensor<2x3xi32>
  %f = tensor.empty() : tensor<3x2xi32>
  %d = linalg.sub ins(%a, %b : tensor<2x3xi32>, tensor<2x3xi32>) outs(%e : tensor<2x3xi32>) -> tensor<2x3xi32>
  %t = linalg.transpose ins(%d : tensor<2x3xi32>) outs(%f : tensor<3x2xi32>) permutation = [1, 0]
  %none = tensor.splat %zero : tensor<3xi32>
  %sums = linalg.reduce { arith.addi } ins(%t : tensor<3x2xi32>) outs(%none : tensor<3xi32>) dimensions = [1]
  %v = vector.transfer_read %sums[%c0], %zero : tensor<3xi32>, vector<3xi32>
  vector.print %v : vector<3xi32>
  return
}
