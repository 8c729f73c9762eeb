// opt: --passes=canonicalize,cse
// expect: arith.constant 6 : i32
// expect: arith.addi %1, %1
// expect-not: scf.if
func.func @f(%x: i32, %y: i32) -> (i32, i32) {
  %true = arith.constant true
  %one = arith.constant 1 : i32
  %five = arith.constant 5 : i32
  %six = arith.addi %one, %five : i32
  %same = scf.if %true -> i32 { scf.yield %x : i32 } else { scf.yield %y : i32 }
  %a = arith.muli %same, %y : i32
  %b = arith.muli %y, %x : i32
  %sum = arith.addi %a, %b : i32
  return %six, %sum : i32, i32
}
// -----
// A division that may trap stays in the loop, and nothing passes a call.
// opt: --passes=loop-invariant-code-motion
// expect: arith.muli
// expect: scf.for
// expect: arith.divsi
// expect: @rtclock
// expect: arith.addi
func.func @f(%n: index, %x: i32, %y: i32) {
  scf.for %i = %n to %n step %n {
    %a = arith.divsi %x, %y : i32
    %b = arith.muli %x, %y : i32
    %t = func.call @rtclock() : () -> f64
    %c = arith.addi %x, %y : i32
  }
  return
}
func.func private @rtclock() -> f64
// -----
// The two arguments may be one buffer.
// opt: --passes=forward-stores,print<effects>
// expect: %0 = memref.load
// expect: return %arg2, %0
// expect: memref.store: write %arg0 (heap)
// expect: memref.alloca: allocate %1 (automatic allocation scope)
func.func @f(%a: memref<f32>, %b: memref<f32>, %x: f32) -> (f32, f32) {
  memref.store %x, %a[] : memref<f32>
  %first = memref.load %a[] : memref<f32>
  memref.store %x, %b[] : memref<f32>
  %second = memref.load %a[] : memref<f32>
  %slot = memref.alloca() : memref<f32>
  return %first, %second : f32, f32
}

// -----
// Nothing is shared across a call that may read a clock, nor with what comes before a loop that holds one.
// opt: --passes=cse
// expect: math.sin
// expect: call @rtclock
// expect: math.sin
// expect: scf.for
// expect: math.sin
func.func private @rtclock() -> f64
func.func @timed(%x: f64, %n: index) -> (f64, f64, f64) {
  %a = math.sin %x : f64
  %t = call @rtclock() : () -> f64
  %b = math.sin %x : f64
  %c = scf.for %i = %n to %n step %n iter_args(%old = %t) -> f64 {
    %again = math.sin %x : f64
    %u = func.call @rtclock() : () -> f64
    scf.yield %again : f64
  }
  return %a, %b, %c : f64, f64, f64
}

// -----
// Nor does the optimizer of SSA IR share, hoist or sink work across such a call.
// opt: --emit=llvm -O2
// expect: fdiv
// expect: call double @rtclock
// expect: phi
// expect: fdiv
// expect: call double @rtclock
func.func private @rtclock() -> f64
func.func @timed(%x: f64, %y: f64, %n: index, %wanted: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = arith.divf %x, %y : f64
  %t = call @rtclock() : () -> f64
  scf.for %i = %c0 to %n step %c1 {
    %b = arith.divf %x, %y : f64
    %u = func.call @rtclock() : () -> f64
    vector.print %b : f64
  }
  scf.if %wanted {
    vector.print %a : f64
  }
  return
}

// -----
// Ops that do nothing, or undo another, go.
// opt: --passes=canonicalize
// expect: dense<[[true, false], [true, false], [false, false]]>
// expect: arith.constant 14 : index
// expect: return %arg0, %arg1, %arg2,
// expect-not: tensor.
// expect-not: vector.
// expect-not: affine.
// expect-not: scf.
func.func @idle(%t: tensor<4xf32>, %v: vector<4xf32>, %i: index, %m: memref<9xf32>)
    -> (tensor<4xf32>, vector<4xf32>, index, vector<3x2xi1>, index) {
  %c0 = arith.constant 0 : index
  %no = arith.constant false
  %x = tensor.extract %t[%i] : tensor<4xf32>
  %same = tensor.insert %x into %t[%i] : tensor<4xf32>
  %joined = tensor.concat dim(0) %same : (tensor<4xf32>) -> tensor<4xf32>
  %none = vector.create_mask %c0 : vector<4xi1>
  %kept = vector.maskedload %m[%i], %none, %v : memref<9xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  %both = vector.interleave %kept, %kept : vector<4xf32> -> vector<8xf32>
  %even, %odd = vector.deinterleave %both : vector<8xf32> -> vector<4xf32>
  %second = vector.shuffle %both, %odd [8, 9, 10, 11] : vector<8xf32>, vector<4xf32>
  %mask = vector.constant_mask [2, 1] : vector<3x2xi1>
  %once = affine.for %k = 14 to 15 iter_args(%old = %c0) -> index {
    %parts:2 = affine.delinearize_index %k into (3, 5) : index, index
    %whole = affine.linearize_index [%parts#0, %parts#1] by (3, 5) : index
    affine.yield %whole : index
  }
  %first = scf.while (%a = %i) : (index) -> index {
    scf.condition(%no) %a : index
  } do {
  ^body(%b: index):
    scf.yield %c0 : index
  }
  return %joined, %second, %first, %mask, %once : tensor<4xf32>, vector<4xf32>, index, vector<3x2xi1>, index
}
