// A tensor that is carried through a loop and a call is never copied.
// opt: --emit=loops
// expect-not: memref.copy
// prints: ( 0, 1, 2, 3 )
func.func private @set(%t: tensor<4xindex>, %i: index) -> tensor<4xindex> {
  %r = tensor.insert %i into %t[%i] : tensor<4xindex>
  return %r : tensor<4xindex>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : tensor<4xindex>
  %t = affine.for %i = 0 to 4 iter_args(%s = %e) -> tensor<4xindex> {
    %n = func.call @set(%s, %i) : (tensor<4xindex>, index) -> tensor<4xindex>
    affine.yield %n : tensor<4xindex>
  }
  %v = vector.transfer_read %t[%c0], %c0 : tensor<4xindex>, vector<4xindex>
  vector.print %v : vector<4xindex>
  return
}
// -----
// The old value and a slice of it outlive a write; each path through the blocks frees all.
// prints: ( 9, 2, 3 )
// prints: ( 1, 2, 3 )
// prints: ( 2, 3, -1 )
// prints: ( 1, 2, 3 )
// prints: ( 9, 2, 3 )
// prints: ( 2, 3, -1 )
func.func private @show(%t: tensor<?xi32>) {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %v = vector.transfer_read %t[%c0], %pad : tensor<?xi32>, vector<3xi32>
  vector.print %v : vector<3xi32>
  return
}
func.func private @both(%c: i1, %nine: i32) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %k = arith.constant dense<[1, 2, 3]> : tensor<3xi32>
  %copy = bufferization.alloc_tensor() copy(%k) : tensor<3xi32>
  %old = tensor.cast %copy : tensor<3xi32> to tensor<?xi32>
  %part = tensor.extract_slice %old[1] [%c2] [1] : tensor<?xi32> to tensor<?xi32>
  %new = tensor.insert %nine into %old[%c0] : tensor<?xi32>
  cf.cond_br %c, ^show(%new, %old : tensor<?xi32>, tensor<?xi32>), ^show(%old, %new : tensor<?xi32>, tensor<?xi32>)
^show(%a: tensor<?xi32>, %b: tensor<?xi32>):
  %p = scf.if %c -> tensor<?xi32> { scf.yield %a : tensor<?xi32> } else { scf.yield %old : tensor<?xi32> }
  call @show(%p) : (tensor<?xi32>) -> ()
  call @show(%b) : (tensor<?xi32>) -> ()
  call @show(%part) : (tensor<?xi32>) -> ()
  return
}
func.func @main() {
  %true = arith.constant true
  %false = arith.constant false
  %nine = arith.constant 9 : i32
  call @both(%true, %nine) : (i1, i32) -> ()
  call @both(%false, %nine) : (i1, i32) -> ()
  return
}
// -----
// A tile that goes back where it came from is changed in place.
// opt: --emit=loops
// expect-not: memref.copy
// prints: ( 0, 0, 2, 2 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %e = tensor.empty() : tensor<4xindex>
  %t = affine.for %i = 0 to 4 step 2 iter_args(%s = %e) -> tensor<4xindex> {
    %tile = tensor.extract_slice %s[%i] [2] [1] : tensor<4xindex> to tensor<2xindex>
    %full = linalg.fill ins(%i : index) outs(%tile : tensor<2xindex>) -> tensor<2xindex>
    %n = tensor.insert_slice %full into %s[%i] [2] [1] : tensor<2xindex> into tensor<4xindex>
    affine.yield %n : tensor<4xindex>
  }
  %v = vector.transfer_read %t[%c0], %c0 : tensor<4xindex>, vector<4xindex>
  vector.print %v : vector<4xindex>
  return
}
// -----
// The copy for a masked write stays outside the mask.
// opt: --emit=loops --passes=dce
// prints: ( 7, 2 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %t = arith.constant dense<[1, 2]> : tensor<2xindex>
  %v = arith.constant dense<7> : vector<2xindex>
  %m = vector.constant_mask [1] : vector<2xi1>
  %u = vector.mask %m { vector.transfer_write %v, %t[%c0] : vector<2xindex>, tensor<2xindex> } : vector<2xi1> -> tensor<2xindex>
  %w = vector.transfer_read %u[%c0], %c0 : tensor<2xindex>, vector<2xindex>
  vector.print %w : vector<2xindex>
  return
}
// -----
// An exposed buffer is freed exactly once, whether it is only read, freed by a callee, or returned.
// prints: 2
// prints: 2
// prints: 2
func.func private @show(%m: memref<?xi32>) {
  %c0 = arith.constant 0 : index
  %x = memref.load %m[%c0] : memref<?xi32>
  vector.print %x : i32
  return
}
func.func private @consume(%m: memref<4xi32>) {
  %any = memref.cast %m : memref<4xi32> to memref<?xi32>
  func.call @show(%any) : (memref<?xi32>) -> ()
  memref.dealloc %any : memref<?xi32>
  return
}
func.func private @expose(%t: tensor<4xi32>) -> memref<4xi32> {
  %m = bufferization.to_buffer %t : tensor<4xi32> to memref<4xi32>
  return %m : memref<4xi32>
}
func.func @main() {
  %k = arith.constant dense<2> : tensor<4xi32>
  %read = bufferization.to_buffer %k read_only : tensor<4xi32> to memref<4xi32>
  %any = memref.cast %read : memref<4xi32> to memref<?xi32>
  func.call @show(%any) : (memref<?xi32>) -> ()
  %given = bufferization.to_buffer %k : tensor<4xi32> to memref<4xi32>
  func.call @consume(%given) : (memref<4xi32>) -> ()
  %returned = func.call @expose(%k) : (tensor<4xi32>) -> memref<4xi32>
  func.call @consume(%returned) : (memref<4xi32>) -> ()
  return
}

// -----
// A buffer that leaves its block, by a branch, a result or a loop, is still freed.
// prints: 7
// prints: 9
// prints: 3
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c10 = arith.constant 10 : index
  %c7 = arith.constant 7 : index
  %own = memref.alloc() : memref<2xindex>
  %yes = call @is_small(%c7) : (index) -> i1
  %chosen = scf.if %yes -> memref<2xindex> {
    %t = tensor.splat %c7 : tensor<2xindex>
    %m = bufferization.to_buffer %t : tensor<2xindex> to memref<2xindex>
    scf.yield %m : memref<2xindex>
  } else {
    scf.yield %own : memref<2xindex>
  }
  %seven = memref.load %chosen[%c1] : memref<2xindex>
  vector.print %seven : index
  %last = scf.for %i = %c0 to %c10 step %c1 iter_args(%old = %own) -> memref<2xindex> {
    %t = tensor.splat %i : tensor<2xindex>
    %m = bufferization.to_buffer %t : tensor<2xindex> to memref<2xindex>
    scf.yield %m : memref<2xindex>
  }
  %nine = memref.load %last[%c0] : memref<2xindex>
  vector.print %nine : index
  %three = arith.constant dense<3> : tensor<2xindex>
  %far = bufferization.to_buffer %three : tensor<2xindex> to memref<2xindex>
  cf.cond_br %yes, ^use, ^end
^use:
  %x = memref.load %far[%c0] : memref<2xindex>
  vector.print %x : index
  cf.br ^end
^end:
  memref.dealloc %own : memref<2xindex>
  return
}
func.func @is_small(%n: index) -> i1 {
  %c8 = arith.constant 8 : index
  %small = arith.cmpi ult, %n, %c8 : index
  return %small : i1
}

// -----
// The arrays of a sparse tensor keep it alive until their last use, and no longer.
// prints: 5
#Sparse = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
func.func @main() {
  %c1 = arith.constant 1 : index
  %dense = arith.constant dense<[0, 4, 0, 5]> : tensor<4xi32>
  %sparse = sparse_tensor.convert %dense : tensor<4xi32> to tensor<4xi32, #Sparse>
  %values = sparse_tensor.values %sparse : tensor<4xi32, #Sparse> to memref<?xi32>
  %fixed = memref.cast %values : memref<?xi32> to memref<2xi32>
  %x = memref.load %fixed[%c1] : memref<2xi32>
  vector.print %x : i32
  return
}
// -----
// A memref with a layout of its own gets a copy in that layout.
// prints: 5
func.func @main() {
  %c1 = arith.constant 1 : index
  %c = arith.constant dense<[[1., 2., 3.], [4., 5., 6.]]> : tensor<2x3xf32>
  %b = bufferization.to_buffer %c : tensor<2x3xf32> to memref<2x3xf32, strided<[?, 2], offset: 1>>
  %v = memref.load %b[%c1, %c1] : memref<2x3xf32, strided<[?, 2], offset: 1>>
  vector.print %v : f32
  return
}
// -----
// The buffer of a call's result may leave its block.
// prints: 4
func.func private @make(%i: index) -> tensor<4xindex> {
  %t = tensor.splat %i : tensor<4xindex>
  return %t : tensor<4xindex>
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %first = memref.alloca() : memref<4xindex>
  %last = affine.for %i = 0 to 5 iter_args(%m = %first) -> memref<4xindex> {
    %t = func.call @make(%i) : (index) -> tensor<4xindex>
    %b = bufferization.to_buffer %t : tensor<4xindex> to memref<4xindex>
    affine.yield %b : memref<4xindex>
  }
  %v = memref.load %last[%c0] : memref<4xindex>
  vector.print %v : index
  return
}
// -----
// Neither a read-only buffer, a size, nor a second level of calls costs a copy.
// opt: --emit=loops
// expect-not: memref.copy
// prints: ( 6, 3, 3 )
func.func private @put(%t: tensor<?xindex>, %i: index, %x: index) -> (tensor<?xindex>, index) {
  %c0 = arith.constant 0 : index
  %u = tensor.insert %x into %t[%i] : tensor<?xindex>
  %size = tensor.dim %t, %c0 : tensor<?xindex>
  return %u, %size : tensor<?xindex>, index
}
func.func private @double(%t: tensor<?xindex>, %i: index) -> (tensor<?xindex>, index) {
  %b = bufferization.to_buffer %t read_only : tensor<?xindex> to memref<?xindex>
  %x = memref.load %b[%i] : memref<?xindex>
  %y = arith.addi %x, %x : index
  %r:2 = call @put(%t, %i, %y) : (tensor<?xindex>, index, index) -> (tensor<?xindex>, index)
  return %r#0, %r#1 : tensor<?xindex>, index
}
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %t = tensor.splat %c3[%c3] : tensor<?xindex>
  %r:2 = call @double(%t, %c1) : (tensor<?xindex>, index) -> (tensor<?xindex>, index)
  %v = vector.transfer_read %r#0[%c1], %r#1 : tensor<?xindex>, vector<3xindex>
  vector.print %v : vector<3xindex>
  return
}
// -----
// A part that moves within its tensor is the only copy, and a read-only buffer keeps its values.
// opt: --emit=loops
// expect: memref<2xindex>
// prints: ( 2, 0, 1 )
// prints: ( 0, 0, 1 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %t = tensor.from_elements %c0, %c1, %c2 : tensor<3xindex>
  %part = tensor.extract_slice %t[0][2][1] : tensor<3xindex> to tensor<2xindex>
  %u = tensor.insert_slice %part into %t[1][2][1] : tensor<2xindex> into tensor<3xindex>
  %b = bufferization.to_buffer %u read_only : tensor<3xindex> to memref<3xindex>
  %w = tensor.insert %c2 into %u[%c0] : tensor<3xindex>
  %new = vector.transfer_read %w[%c0], %c0 : tensor<3xindex>, vector<3xindex>
  %old = vector.load %b[%c0] : memref<3xindex>, vector<3xindex>
  vector.print %new : vector<3xindex>
  vector.print %old : vector<3xindex>
  return
}
// -----
// `materialize_in_destination` reaches the memref behind its destination.
// prints: 1
// prints: ( 0, 1, 1 )
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i32
  %ones = arith.constant dense<1> : tensor<2xi32>
  %m = memref.alloca() : memref<3xi32>
  linalg.fill ins(%zero : i32) outs(%m : memref<3xi32>)
  %t = bufferization.to_tensor %m restrict writable : memref<3xi32> to tensor<3xi32>
  %s = tensor.extract_slice %t[1][2][1] : tensor<3xi32> to tensor<2xi32>
  %g = bufferization.materialize_in_destination %ones in %s : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
  %w = tensor.extract %g[%c0] : tensor<2xi32>
  %v = vector.load %m[%c0] : memref<3xi32>, vector<3xi32>
  vector.print %w : i32
  vector.print %v : vector<3xi32>
  return
}
