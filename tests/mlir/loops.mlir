// A product of dynamic sizes gets a packed operand and a tile of totals, and masks for what no vector divides.
// opt: --emit=loops -O2 --cpu=x86-64-v4
// expect: x16xf32>
// expect: %arg
// expect: -> (vector<16xf32>, vector<16xf32>, vector<16xf32>, vector<16xf32>, vector<16xf32>
// expect: vector.maskedstore
// expect-not: fastmath
func.func @product(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>) -> tensor<?x?xf32>
  return %r : tensor<?x?xf32>
}

// -----
// The flags reach the vector instructions.
// opt: --emit=llvm -O2 --cpu=x86-64-v3
// expect: fmul nnan contract <8 x float>
func.func @squares(%a: tensor<100x64xf32>) -> tensor<100x64xf32> {
  %r = arith.mulf %a, %a fastmath<nnan,contract> : tensor<100x64xf32>
  return %r : tensor<100x64xf32>
}

// -----
// The powers are needed twice, but only eight rows of them at a time.
// opt: --emit=loops -O2 --cpu=x86-64-v4
// expect: memref.alloc() {alignment = 64 : i64} : memref<8x1000xf64>
// expect-not: memref<3000x1000xf64>
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @spread(%zeros: tensor<3000xf64>) -> tensor<3000xf64> {
  %powers = tensor.generate {
  ^body(%i: index, %j: index):
    %k = arith.muli %i, %j : index
    %n = arith.index_cast %k : index to i32
    %x = arith.sitofp %n : i32 to f64
    tensor.yield %x : f64
  } : tensor<3000x1000xf64>
  %sums = linalg.reduce { arith.addf } ins(%powers : tensor<3000x1000xf64>) outs(%zeros : tensor<3000xf64>) dimensions = [1]
  %r = linalg.reduce { arith.maximumf } ins(%powers : tensor<3000x1000xf64>) outs(%sums : tensor<3000xf64>) dimensions = [1]
  return %r : tensor<3000xf64>
}

// -----
// Parallel loops give the same on threads: with two counters, steps, reductions, an empty range, and one inside another.
// flags: --threads=3
// prints: 1683
// prints: 99
// prints: 5
// prints: 98
func.func @sum(%end: index, %rows: index) -> (index, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %r:2 = scf.parallel (%row, %i) = (%c0, %c0) to (%rows, %end) step (%c1, %c3) init (%c0, %c5) -> (index, index) {
    %x = func.call @same(%i) : (index) -> index
    scf.reduce(%x, %x : index, index) {
    ^add(%a: index, %b: index):
      %s = arith.addi %a, %b : index
      scf.reduce.return %s : index
    }, {
    ^max(%a: index, %b: index):
      %m = arith.maxui %a, %b : index
      scf.reduce.return %m : index
    }
  }
  return %r#0, %r#1 : index, index
}
func.func @same(%x: index) -> index {
  return %x : index
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %sum, %max = call @sum(%c100, %c1) : (index, index) -> (index, index)
  vector.print %sum : index
  vector.print %max : index
  %none:2 = call @sum(%c0, %c100) : (index, index) -> (index, index)
  vector.print %none#1 : index
  %empty = tensor.empty() : tensor<7xindex>
  %all = scf.forall (%i) in (7) shared_outs(%out = %empty) -> tensor<7xindex> {
    %inner:2 = func.call @sum(%c100, %i) : (index, index) -> (index, index)
    %x = arith.subi %inner#1, %c1 : index
    %one = tensor.from_elements %x : tensor<1xindex>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %one into %out[%i] [1] [1] : tensor<1xindex> into tensor<7xindex>
    }
  }
  %c6 = arith.constant 6 : index
  %last = tensor.extract %all[%c6] : tensor<7xindex>
  vector.print %last : index
  return
}

// -----
// A sum of floats stays in order, and so on one thread.
// opt: --emit=llvm --threads=4
// expect-not: pthread_create
func.func @total(%m: memref<?xf32>, %n: index) -> f32 {
  %r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("addf") -> f32 {
    %x = affine.load %m[%i] : memref<?xf32>
    affine.yield %x : f32
  }
  return %r : f32
}

// -----
// A large `linalg` op starts threads.
// opt: --emit=llvm -O2 --threads=4
// expect: pthread_create
func.func @negated(%a: tensor<2000x2000xf32>) -> tensor<2000x2000xf32> {
  %r = arith.negf %a : tensor<2000x2000xf32>
  return %r : tensor<2000x2000xf32>
}
