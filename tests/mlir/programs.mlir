// prints: ( ( 14, 32 ), ( 32, 77 ) )
// prints: ( ( 1, 2 ), ( 3, 0 ), ( 4, 5 ), ( 6, 0 ) )
// prints: ( 5, 7, 9 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %a = arith.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %e = tensor.empty() : tensor<3x2xf32>
  %t = linalg.transpose ins(%a : tensor<2x3xf32>) outs(%e : tensor<3x2xf32>) permutation = [1, 0]
  %z = tensor.splat %zero : tensor<2x2xf32>
  %p = linalg.matmul ins(%a, %t : tensor<2x3xf32>, tensor<3x2xf32>) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>
  %v = vector.transfer_read %p[%c0, %c0], %zero : tensor<2x2xf32>, vector<2x2xf32>
  vector.print %v : vector<2x2xf32>
  %d = tensor.empty() : tensor<2x2x2xf32>
  %k = linalg.pack %a padding_value(%zero : f32) inner_dims_pos = [1] inner_tiles = [2] into %d : tensor<2x3xf32> -> tensor<2x2x2xf32>
  %flat = tensor.collapse_shape %k [[0, 1], [2]] : tensor<2x2x2xf32> into tensor<4x2xf32>
  %w = vector.transfer_read %flat[%c0, %c0], %zero : tensor<4x2xf32>, vector<4x2xf32>
  vector.print %w : vector<4x2xf32>
  %none = tensor.splat %zero : tensor<3xf32>
  %sums = linalg.reduce { arith.addf } ins(%a : tensor<2x3xf32>) outs(%none : tensor<3xf32>) dimensions = [0]
  %s = vector.transfer_read %sums[%c0], %zero : tensor<3xf32>, vector<3xf32>
  vector.print %s : vector<3xf32>
  return
}
// -----
// prints: -4
// prints: -343
// prints: 10
// prints: 2.2
// prints: ( 1, 3, 6 )
// prints: 5 from C
llvm.mlir.global internal constant @format("%ld from C\0A\00")
llvm.func @printf(!llvm.ptr, ...) -> i32
memref.global "private" @cell : memref<i64> = dense<-7>
func.func @main() {
  %cell = memref.get_global @cell : memref<i64>
  %two = arith.constant 2 : i64
  %three = arith.constant 3 : i64
  %x = memref.atomic_rmw addi %two, %cell[] : (i64, memref<i64>) -> i64
  %floor = arith.floordivsi %x, %two : i64
  vector.print %floor : i64
  %cube = math.ipowi %x, %three : i64
  vector.print %cube : i64
  %sum = affine.parallel (%i) = (0) to (5) reduce ("addi") -> index {
    affine.yield %i : index
  }
  vector.print %sum : index
  %a = complex.constant [3.0, 4.0] : complex<f64>
  %b = complex.constant [1.0, 2.0] : complex<f64>
  %q = complex.div %a, %b : complex<f64>
  %re = complex.re %q : complex<f64>
  vector.print %re : f64
  %v = arith.constant dense<[1, 2, 3]> : vector<3xi32>
  %start = arith.constant dense<0> : vector<i32>
  %scan:2 = vector.scan <add>, %v, %start {inclusive = true, reduction_dim = 0} : vector<3xi32>, vector<i32>
  vector.print %scan#0 : vector<3xi32>
  %now = memref.load %cell[] : memref<i64>
  %five = math.absi %now : i64
  %format = llvm.mlir.addressof @format : !llvm.ptr
  %n = llvm.call @printf(%format, %five) vararg(!llvm.func<i32 (ptr, ...)>) : (!llvm.ptr, i64) -> i32
  return
}
// -----
// A contraction that is too large to unroll.
// prints: 289
func.func @main() {
  %a = arith.constant dense<3> : vector<8x48xi16>
  %b = arith.constant dense<2> : vector<48x8xi16>
  %c = arith.constant dense<1> : vector<8x8xi32>
  %d = vector.contract {
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]
  } %a, %b, %c : vector<8x48xi16>, vector<48x8xi16> into vector<8x8xi32>
  %corner = vector.extract %d[7, 7] : i32 from vector<8x8xi32>
  vector.print %corner : i32
  return
}
// -----
// The stack does not grow with the rounds of a loop.
// prints: 1000000
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c63 = arith.constant 63 : index
  %total = affine.for %i = 0 to 1000000 iter_args(%sum = %c0) -> index {
    %last = arith.andi %i, %c63 : index
    %size = arith.addi %last, %c1 : index
    %fixed = memref.alloca() : memref<64xindex>
    %varying = memref.alloca(%size) : memref<?xindex>
    memref.store %i, %fixed[%last] : memref<64xindex>
    memref.store %c1, %varying[%last] : memref<?xindex>
    %one = memref.load %varying[%last] : memref<?xindex>
    %next = arith.addi %sum, %one : index
    affine.yield %next : index
  }
  vector.print %total : index
  return
}
