func.func @f(%image: memref<64x64xf32>, %row: index) {
  %p = memref.load %image[%row] : memref<64x64xf32> // error: has 1 indices, but `memref<64x64xf32>` has 2 dimensions
  return
}
// -----
func.func @f(%a: i32) -> i64 {
  %b = arith.addi %a, %a : i64 // error: `%a` is of type `i32`, but `i64` is expected
  return %b : i64
}
// -----
func.func @f(%c: i1) -> i32 {
  cf.cond_br %c, ^define, ^use
^define:
  %a = arith.constant 1 : i32
  cf.br ^use
^use:
  return %a : i32 // error: does not dominate
}
// -----
func.func @f() {
  gpu.barrier // error: unsupported: the custom syntax of `gpu.barrier`
  return
}
// -----
// opt: --emit=llvm
func.func @f() {
  "other.thing"() : () -> () // error: `other.thing` cannot be lowered
  return
}
// -----
func.func @f(%a: tensor<2x3xf32>, %b: tensor<4x2xf32>, %c: tensor<2x2xf32>) {
  %d = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<4x2xf32>) outs(%c : tensor<2x2xf32>) -> tensor<2x2xf32> // error: disagree on the size of loop 2
  return
}
// -----
#map = affine_map<(i, j) -> (i * j)> // error: must be affine
// -----
func.func @f() {
  call @missing() : () -> () // error: `@missing`, which is not defined
  return
}

// -----
func.func @huge() {
  %c = arith.constant dense<0> : tensor<4294967296x4294967296xi8> // error: fewer than 2^63 elements
  return
}

// -----

func.func @f(%a: tensor<2xi32>, %b: tensor<i32>) {
  %r = linalg.reduce { addi } ins(%a : tensor<2xi32>) outs(%b : tensor<i32>) dimensions = [0] // error: there is no op `addi`
  return
}

// -----

func.func @f(%a: memref<2xi32>) {
  "linalg.generic"(%a) <{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = [0], operandSegmentSizes = array<i32: 0, 1>}> ({ // error: parallel or reduction
  ^body(%x: i32):
    linalg.yield %x : i32
  }) : (memref<2xi32>) -> ()
  return
}
