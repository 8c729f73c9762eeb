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
// -----
// An absent element is left out exactly: no infinity times zero, and no zero that loses its sign.
// prints: ( -0, inf, inf, -0 )
!Vector = tensor<5xf64, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
#each = affine_map<(i) -> (i)>
func.func @main() {
  %c0 = arith.constant 0 : index
  %huge = arith.constant 0x7FF0000000000000 : f64
  %a = arith.constant sparse<[[0], [2], [4]], [-0.0, 1.0, -0.0]> : !Vector
  %b = arith.constant sparse<[[1], [2]], [1.0, 1.0]> : !Vector
  %e = tensor.empty() : !Vector
  %r = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]} ins(%a, %b : !Vector, !Vector) outs(%e : !Vector) {
  ^body(%x: f64, %y: f64, %old: f64):
    %scaled = arith.mulf %huge, %y : f64
    %sum = arith.addf %x, %scaled : f64
    linalg.yield %sum : f64
  } -> !Vector
  %values = sparse_tensor.values %r : !Vector to memref<?xf64>
  %v = vector.load %values[%c0] : memref<?xf64>, vector<4xf64>
  vector.print %v : vector<4xf64>
  return
}
// -----
// Sums keep their order without `reassoc`, in vector registers and in a workspace. The operand's rows have gaps.
// prints: ( 0, 0, 0, 0, 0 )
// prints: ( 0, 0, 0, 0, 0 )
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
func.func @product(%a: tensor<1x3xf32, #CSR>, %b: tensor<3x?xf32>, %c: tensor<1x?xf32>) -> tensor<1x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<1x3xf32, #CSR>, tensor<3x?xf32>) outs(%c : tensor<1x?xf32>) -> tensor<1x?xf32>
  return %r : tensor<1x?xf32>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c5 = arith.constant 5 : index
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %a = arith.constant dense<[[1.0e30, 1.0, -1.0e30]]> : tensor<1x3xf32, #CSR>
  %striped = tensor.generate {
  ^body(%i: index, %j: index):
    %is_odd = arith.index_cast %j : index to i1
    %v = arith.uitofp %is_odd : i1 to f32
    %w = arith.addf %v, %one : f32
    %k = arith.index_cast %i : index to i32
    %row = arith.sitofp %k : i32 to f32
    %x = arith.mulf %row, %v : f32
    %y = arith.addf %w, %x : f32
    tensor.yield %y : f32
  } : tensor<3x10xf32>
  %b = tensor.extract_slice %striped[0, 0] [3, %c5] [1, 2] : tensor<3x10xf32> to tensor<3x?xf32>
  %c = tensor.splat %zero[%c5] : tensor<1x?xf32>
  %r = call @product(%a, %b, %c) : (tensor<1x3xf32, #CSR>, tensor<3x?xf32>, tensor<1x?xf32>) -> tensor<1x?xf32>
  %v = vector.transfer_read %r[%c0, %c0], %one : tensor<1x?xf32>, vector<5xf32>
  vector.print %v : vector<5xf32>
  %e = tensor.empty(%c5) : tensor<1x?xf32, #CSR>
  %s = linalg.matmul ins(%a, %b : tensor<1x3xf32, #CSR>, tensor<3x?xf32>) outs(%e : tensor<1x?xf32, #CSR>) -> tensor<1x?xf32, #CSR>
  %values = sparse_tensor.values %s : tensor<1x?xf32, #CSR> to memref<?xf32>
  %w = vector.transfer_read %values[%c0], %one : memref<?xf32>, vector<5xf32>
  vector.print %w : vector<5xf32>
  return
}
// -----
// A wide row with few entries comes out of its workspace in order.
// prints: ( 3, 64, 4096, 262143, 262144, 999999 )
// prints: ( 2, 1, 2, 1, 3, 1 )
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Row = tensor<1x1000000xi32, #CSR>
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = arith.constant dense<[[1, 2]]> : tensor<1x2xi32, #CSR>
  %b = arith.constant sparse<[[0, 64], [0, 262143], [0, 262144], [0, 999999], [1, 3], [1, 4096], [1, 262144]], 1> : tensor<2x1000000xi32, #CSR>
  %e = tensor.empty() : !Row
  %r = linalg.matmul ins(%a, %b : tensor<1x2xi32, #CSR>, tensor<2x1000000xi32, #CSR>) outs(%e : !Row) -> !Row
  %columns = sparse_tensor.coordinates %r {level = 1 : index} : !Row to memref<?xindex>
  %v = vector.load %columns[%c0] : memref<?xindex>, vector<6xindex>
  vector.print %v : vector<6xindex>
  %values = sparse_tensor.values %r : !Row to memref<?xi32>
  %w = vector.load %values[%c0] : memref<?xi32>, vector<6xi32>
  vector.print %w : vector<6xi32>
  return
}
// -----
// Several outputs, apart from each other or not, and a body that reads another tensor.
// prints: 30
// prints: 7
// prints: 3
!Vector = tensor<5xi32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
#trait = {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ()>, affine_map<(i) -> ()>], iterator_types = ["reduction"]}
func.func @main() {
  %a = arith.constant dense<[0, 2, 0, 5, 0]> : !Vector
  %weights = arith.constant dense<[1, 5, 1, 4, 1]> : tensor<5xi32>
  %zero = arith.constant dense<0> : tensor<i32>
  %sums:2 = linalg.generic #trait ins(%a : !Vector) outs(%zero, %zero : tensor<i32>, tensor<i32>) {
  ^body(%x: i32, %weighted: i32, %plain: i32):
    %i = linalg.index 0 : index
    %w = tensor.extract %weights[%i] : tensor<5xi32>
    %term = arith.muli %x, %w : i32
    %first = arith.addi %weighted, %term : i32
    %second = arith.addi %plain, %x : i32
    linalg.yield %first, %second : i32, i32
  } -> (tensor<i32>, tensor<i32>)
  %best:2 = linalg.generic #trait ins(%a : !Vector) outs(%zero, %zero : tensor<i32>, tensor<i32>) {
  ^body(%x: i32, %most: i32, %where: i32):
    %i = linalg.index 0 : index
    %here = arith.index_cast %i : index to i32
    %is_more = arith.cmpi sgt, %x, %most : i32
    %value = arith.select %is_more, %x, %most : i32
    %place = arith.select %is_more, %here, %where : i32
    linalg.yield %value, %place : i32, i32
  } -> (tensor<i32>, tensor<i32>)
  %p = tensor.extract %sums#0[] : tensor<i32>
  vector.print %p : i32
  %q = tensor.extract %sums#1[] : tensor<i32>
  vector.print %q : i32
  %r = tensor.extract %best#1[] : tensor<i32>
  vector.print %r : i32
  return
}
// -----
// A custom reduction starts from its identity, and sees only entries. `absent` and `left` give what is not there.
// prints: 10
// prints: ( 9, 0, 9, 5, 9 )
!Vector = tensor<5xi32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
#each = affine_map<(i) -> (i)>
func.func @main() {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i32
  %nine = arith.constant 9 : i32
  %a = arith.constant dense<[0, 2, 0, 5, 0]> : !Vector
  %b = arith.constant dense<[0, 7, 0, 0, 0]> : !Vector
  %cell = tensor.empty() : tensor<i32>
  %product = linalg.reduce ins(%a : !Vector) outs(%cell : tensor<i32>) dimensions = [0] (%x: i32, %old: i32) {
    %r = sparse_tensor.reduce %x, %old, %one : i32 {
    ^both(%p: i32, %q: i32):
      %m = arith.muli %p, %q : i32
      sparse_tensor.yield %m : i32
    }
    linalg.yield %r : i32
  }
  %p = tensor.extract %product[] : tensor<i32>
  vector.print %p : i32
  %e = tensor.empty() : tensor<5xi32>
  %d = linalg.generic {indexing_maps = [#each, #each, #each], iterator_types = ["parallel"]} ins(%a, %b : !Vector, !Vector) outs(%e : tensor<5xi32>) {
  ^body(%x: i32, %y: i32, %old: i32):
    %filled = sparse_tensor.unary %x : i32 to i32 present = { ^there(%v: i32): sparse_tensor.yield %v : i32 } absent = { sparse_tensor.yield %nine : i32 }
    %rest = sparse_tensor.binary %filled, %y : i32, i32 to i32 overlap = {} left = identity right = {}
    linalg.yield %rest : i32
  } -> tensor<5xi32>
  %v = vector.transfer_read %d[%c0], %one : tensor<5xi32>, vector<5xi32>
  vector.print %v : vector<5xi32>
  return
}
