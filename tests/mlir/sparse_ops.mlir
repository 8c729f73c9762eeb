// Insertions may come in any order, through calls, and be read without a `load`. The last one for an element counts.
// prints: 7
// prints: 0
// prints: ---- Sparse Tensor ----
// prints: nse = 3
// prints: dim = ( 3, 4 )
// prints: lvl = ( 3, 4 )
// prints: pos[1] : ( 0, 1, 1, 3 )
// prints: crd[1] : ( 3, 0, 1 )
// prints: values : ( 2, 9, 7 )
// prints: ----
!CSR = tensor<3x4xi32, #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>>
func.func private @set(%t: !CSR, %i: index, %j: index, %v: i32) -> !CSR {
  %r = tensor.insert %v into %t[%i, %j] : !CSR
  return %r : !CSR
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %two = arith.constant 2 : i32
  %seven = arith.constant 7 : i32
  %nine = arith.constant 9 : i32
  %e = tensor.empty() : !CSR
  %a = call @set(%e, %c2, %c1, %two) : (!CSR, index, index, i32) -> !CSR
  %b = call @set(%a, %c0, %c3, %two) : (!CSR, index, index, i32) -> !CSR
  %c = call @set(%b, %c2, %c1, %seven) : (!CSR, index, index, i32) -> !CSR
  %x = tensor.extract %c[%c2, %c1] : !CSR
  vector.print %x : i32
  %y = tensor.extract %c[%c1, %c1] : !CSR
  vector.print %y : i32
  %d = sparse_tensor.load %c hasInserts : !CSR
  %f = tensor.insert %nine into %d[%c2, %c0] : !CSR
  sparse_tensor.print %f : !CSR
  return
}
// -----
// `foreach` carries a tensor. A dense one is walked in the order given, and a `sparse<...>` constant by its entries.
// prints: ( 5, 6, 4 )
// prints: 1
// prints: 3
// prints: 2
// prints: 4
// prints: 8
!CSR = tensor<2x3xf32, #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>>
!Turned = tensor<3x2xf32, #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>>
func.func @main() {
  %c0 = arith.constant 0 : index
  %a = arith.constant sparse<[[0, 2], [1, 0], [1, 1]], [4.0, 5.0, 6.0]> : !CSR
  %e = tensor.empty() : !Turned
  %t = sparse_tensor.foreach in %a init(%e) : !CSR, !Turned -> !Turned do {
  ^body(%i: index, %j: index, %v: f32, %old: !Turned):
    %new = tensor.insert %v into %old[%j, %i] : !Turned
    sparse_tensor.yield %new : !Turned
  }
  %done = sparse_tensor.load %t hasInserts : !Turned
  %values = sparse_tensor.values %done : !Turned to memref<?xf32>
  %all = vector.load %values[%c0] : memref<?xf32>, vector<3xf32>
  vector.print %all : vector<3xf32>
  %d = arith.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi8>
  sparse_tensor.foreach in %d {order = affine_map<(i, j) -> (j, i)>} : tensor<2x2xi8> do {
  ^body(%i: index, %j: index, %v: i8):
    vector.print %v : i8
  }
  %s = arith.constant sparse<[[1, 0]], [8]> : tensor<2x2xi8>
  sparse_tensor.foreach in %s : tensor<2x2xi8> do {
  ^body(%i: index, %j: index, %v: i8):
    vector.print %v : i8
  }
  return
}
// -----
// The coordinates of COO alternate in one array, which `assemble`, the accessors and `disassemble` all see.
// prints: ( 2, 6, 0 )
// prints: ( 1, 2, 5, 6, 0, 0 )
// prints: ( 0, 0, 1, 2, 5, 6, 9, 9 )
// prints: 6
// prints: 3
!Loose = tensor<8x8xf64, #sparse_tensor.encoding<{
  map = (i, j) -> (i : compressed(nonunique, nonordered), j : singleton(nonordered)), posWidth = 32, crdWidth = 32 }>>
!COO = tensor<8x8xf64, #sparse_tensor.encoding<{
  map = (i, j) -> (i : compressed(nonunique), j : singleton), posWidth = 32, crdWidth = 32 }>>
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant -1 : i32
  %pos = arith.constant dense<[0, 3]> : tensor<2xi32>
  %crd = arith.constant dense<[[1, 2], [5, 6], [0, 0], [7, 7]]> : tensor<4x2xi32>
  %val = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf64>
  %t = sparse_tensor.assemble (%pos, %crd), %val : (tensor<2xi32>, tensor<4x2xi32>), tensor<4xf64> to !Loose
  %columns = sparse_tensor.coordinates %t {level = 1 : index} : !Loose to memref<?xi32, strided<[?], offset: ?>>
  %x = vector.transfer_read %columns[%c0], %pad : memref<?xi32, strided<[?], offset: ?>>, vector<3xi32>
  vector.print %x : vector<3xi32>
  %both = sparse_tensor.coordinates_buffer %t : !Loose to memref<?xi32>
  %y = vector.transfer_read %both[%c0], %pad : memref<?xi32>, vector<6xi32>
  vector.print %y : vector<6xi32>
  %sorted = sparse_tensor.reorder_coo quick_sort %t : !Loose to !COO
  %nines = arith.constant dense<9> : tensor<4x2xi32>
  %p, %c, %v, %np, %nc, %nv = sparse_tensor.disassemble %sorted : !COO
      out_lvls(%pos, %nines : tensor<2xi32>, tensor<4x2xi32>) out_vals(%val : tensor<4xf64>)
      -> (tensor<2xi32>, tensor<4x2xi32>), tensor<4xf64>, (index, i32), tensor<i64>
  %flat = tensor.collapse_shape %c [[0, 1]] : tensor<4x2xi32> into tensor<8xi32>
  %z = vector.transfer_read %flat[%c0], %pad : tensor<8xi32>, vector<8xi32>
  vector.print %z : vector<8xi32>
  vector.print %nc : i32
  %count = tensor.extract %nv[] : tensor<i64>
  vector.print %count : i64
  return
}
// -----
// A structured level has exactly two entries in each block, with zeros where there are fewer.
// prints: ---- Sparse Tensor ----
// prints: nse = 8
// prints: dim = ( 2, 8 )
// prints: lvl = ( 2, 2, 4 )
// prints: crd[2] : ( 2, 3, 0, 3, 0, 1, 0, 2 )
// prints: values : ( 1, 2, 0, 3, 0, 0, 4, 5 )
// prints: ----
// prints: ( 35, 55 )
!Two = tensor<2x8xi32, #sparse_tensor.encoding<{
  map = (i, j) -> (i : dense, j floordiv 4 : dense, j mod 4 : structured[2, 4]), crdWidth = 8 }>>
func.func @main() {
  %c0 = arith.constant 0 : index
  %pad = arith.constant 0 : i32
  %d = arith.constant dense<[[0, 0, 1, 2, 0, 0, 0, 3], [0, 0, 0, 0, 4, 0, 5, 0]]> : tensor<2x8xi32>
  %a = sparse_tensor.convert %d : tensor<2x8xi32> to !Two
  sparse_tensor.print %a : !Two
  %x = arith.constant dense<[1, 2, 3, 4, 5, 6, 7, 8]> : tensor<8xi32>
  %zero = arith.constant dense<0> : tensor<2xi32>
  %y = linalg.matvec ins(%a, %x : !Two, tensor<8xi32>) outs(%zero : tensor<2xi32>) -> tensor<2xi32>
  %v = vector.transfer_read %y[%c0], %pad : tensor<2xi32>, vector<2xi32>
  vector.print %v : vector<2xi32>
  return
}
// -----
// Each batch has its own positions, and as much room as the fullest.
// prints: ---- Sparse Tensor ----
// prints: nse = 3
// prints: dim = ( 2, 2, 3 )
// prints: lvl = ( 2, 2, 3 )
// prints: pos[2] : ( ( 0, 0, 1 )( 0, 2, 3 ) )
// prints: crd[2] : ( ( 2, 0, 0 )( 0, 1, 1 ) )
// prints: values : ( ( 1, 0, 0 )( 2, 3, 4 ) )
// prints: ----
// prints: 4
!Batched = tensor<2x2x3xi32, #sparse_tensor.encoding<{ map = (b, i, j) -> (b : batch, i : dense, j : compressed) }>>
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %d = arith.constant dense<[[[0, 0, 0], [0, 0, 1]], [[2, 3, 0], [0, 4, 0]]]> : tensor<2x2x3xi32>
  %a = sparse_tensor.convert %d : tensor<2x2x3xi32> to !Batched
  sparse_tensor.print %a : !Batched
  %values = sparse_tensor.values %a : !Batched to memref<?x?xi32>
  %last = memref.load %values[%c1, %c2] : memref<?x?xi32>
  vector.print %last : i32
  return
}
// -----
// Slices, taken and put back, and padding that is not zero.
// prints: 1
// prints: 2
// prints: ( ( 2, 0 ), ( 0, 6 ) )
// prints: ( ( 2, 0, 0, 3, 9 ), ( 0, 6, 4, 0, 9 ), ( 5, 0, 6, 0, 9 ), ( 9, 9, 9, 9, 9 ) )
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Slice = tensor<2x2xi32, #sparse_tensor.encoding<{
  map = (i : #sparse_tensor<slice(?, 2, ?)>, j : #sparse_tensor<slice(?, 2, ?)>) -> (i : dense, j : compressed) }>>
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %nine = arith.constant 9 : i32
  %a = arith.constant dense<[[1, 2, 0, 3], [0, 0, 4, 0], [5, 0, 6, 0]]> : tensor<3x4xi32, #CSR>
  %s = tensor.extract_slice %a[%c0, %c1] [2, 2] [%c2, %c1] : tensor<3x4xi32, #CSR> to !Slice
  %offset = sparse_tensor.slice.offset %s at 1 : !Slice
  vector.print %offset : index
  %stride = sparse_tensor.slice.stride %s at 0 : !Slice
  vector.print %stride : index
  %d = sparse_tensor.convert %s : !Slice to tensor<2x2xi32>
  %v = vector.transfer_read %d[%c0, %c0], %nine : tensor<2x2xi32>, vector<2x2xi32>
  vector.print %v : vector<2x2xi32>
  %b = tensor.insert_slice %s into %a[0, 0] [2, 2] [1, 1] : !Slice into tensor<3x4xi32, #CSR>
  %p = tensor.pad %b low[0, 0] high[1, 1] {
  ^body(%i: index, %j: index):
    tensor.yield %nine : i32
  } : tensor<3x4xi32, #CSR> to tensor<4x5xi32, #CSR>
  %e = sparse_tensor.convert %p : tensor<4x5xi32, #CSR> to tensor<4x5xi32>
  %w = vector.transfer_read %e[%c0, %c0], %nine : tensor<4x5xi32>, vector<4x5xi32>
  vector.print %w : vector<4x5xi32>
  return
}
// -----
// Blocks seen as levels, and coordinates translated to them.
// prints: 2
// prints: 7
// prints: 1
// prints: 1
#BSR = #sparse_tensor.encoding<{
  map = (i, j) -> (i floordiv 2 : dense, j floordiv 2 : compressed, i mod 2 : dense, j mod 2 : dense) }>
!Levels = tensor<?x?x2x2xi32, #sparse_tensor.encoding<{ map = (a, b, c, d) -> (a : dense, b : compressed, c : dense, d : dense) }>>
func.func @main() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %d = arith.constant dense<[[0, 0, 0, 0], [0, 0, 0, 7]]> : tensor<2x4xi32>
  %a = sparse_tensor.convert %d : tensor<2x4xi32> to tensor<?x?xi32, #BSR>
  %l = sparse_tensor.reinterpret_map %a : tensor<?x?xi32, #BSR> to !Levels
  %size = tensor.dim %l, %c1 : !Levels
  vector.print %size : index
  %at:4 = sparse_tensor.crd_translate dim_to_lvl [%c1, %c3] as #BSR : index, index, index, index
  %v = tensor.extract %l[%at#0, %at#1, %at#2, %at#3] : !Levels
  vector.print %v : i32
  vector.print %at#1 : index
  vector.print %at#3 : index
  return
}
// -----
// `sort` is stable, and takes keys as unsigned. `push_back` doubles a buffer.
// prints: ( 9, 1, 30, 2, 4, 10, 2, 4, 40, -1, 4, 20 )
// prints: ( 3, 1, 4, 2, 5, 5, 5 )
// prints: 8
func.func @main() {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %five = arith.constant 5.0 : f32
  %rows = arith.constant dense<[2, 4, 10, -1, 4, 20, 9, 1, 30, 2, 4, 40]> : vector<12xi32>
  %numbers = arith.constant dense<[1.0, 2.0, 3.0, 4.0]> : vector<4xf32>
  %xy = memref.alloca() : memref<12xi32>
  %ys = memref.alloc(%c4) : memref<?xf32>
  vector.store %rows, %xy[%c0] : memref<12xi32>, vector<12xi32>
  vector.store %numbers, %ys[%c0] : memref<?xf32>, vector<4xf32>
  sparse_tensor.sort quick_sort %c4, %xy jointly %ys {perm_map = affine_map<(i, j) -> (j, i)>, ny = 1 : index}
      : memref<12xi32> jointly memref<?xf32>
  %x = vector.load %xy[%c0] : memref<12xi32>, vector<12xi32>
  vector.print %x : vector<12xi32>
  %longer, %size = sparse_tensor.push_back %c4, %ys, %five, %c3 : index, memref<?xf32>, f32, index
  %y = vector.load %longer[%c0] : memref<?xf32>, vector<7xf32>
  vector.print %y : vector<7xf32>
  %capacity = memref.dim %longer, %c0 : memref<?xf32>
  vector.print %capacity : index
  memref.dealloc %longer : memref<?xf32>
  return
}
// -----
// A row goes through the program's own workspace. A storage specifier keeps its numbers.
// prints: ( ( 0, 0, 0 ), ( 4, 0, 4 ) )
// prints: 2
#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed) }>
!Specifier = !sparse_tensor.storage_specifier<#CSR>
func.func private @size(%s: !Specifier) -> index {
  %size = sparse_tensor.storage_specifier.get %s crd_mem_sz at 1 : !Specifier
  return %size : index
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %four = arith.constant 4.0 : f64
  %e = tensor.empty() : tensor<2x3xf64, #CSR>
  %values, %filled, %added, %none = sparse_tensor.expand %e : tensor<2x3xf64, #CSR> to memref<?xf64>, memref<?xi1>, memref<?xindex>
  memref.store %four, %values[%c2] : memref<?xf64>
  memref.store %four, %values[%c0] : memref<?xf64>
  memref.store %c2, %added[%c0] : memref<?xindex>
  memref.store %c0, %added[%c1] : memref<?xindex>
  %t = sparse_tensor.compress %values, %filled, %added, %c2 into %e[%c1]
      : memref<?xf64>, memref<?xi1>, memref<?xindex>, tensor<2x3xf64, #CSR>
  %d = sparse_tensor.convert %t : tensor<2x3xf64, #CSR> to tensor<2x3xf64>
  %v = vector.transfer_read %d[%c0, %c0], %four : tensor<2x3xf64>, vector<2x3xf64>
  vector.print %v : vector<2x3xf64>
  %blank = sparse_tensor.storage_specifier.init : !Specifier
  %one = sparse_tensor.storage_specifier.set %blank crd_mem_sz at 1 with %c2 : !Specifier
  %two = sparse_tensor.storage_specifier.set %one pos_mem_sz at 1 with %c1 : !Specifier
  %size = call @size(%two) : (!Specifier) -> index
  vector.print %size : index
  return
}
// -----
// `iterate` walks the rows of COO, and `coiterate` runs the first case that fits.
// prints: 3
// prints: 4
// prints: 1
// prints: 22
#COO = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed(nonunique), j : singleton(soa)) }>
#List = #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>
!Space = !sparse_tensor.iter_space<#List, lvls = 0>
func.func @main() {
  %zero = arith.constant 0 : i32
  %m = arith.constant dense<[[1, 0, 2], [0, 0, 0], [0, 4, 0]]> : tensor<3x3xi32, #COO>
  %rows = sparse_tensor.extract_iteration_space %m lvls = 0 : tensor<3x3xi32, #COO> -> !sparse_tensor.iter_space<#COO, lvls = 0>
  sparse_tensor.iterate %row in %rows : !sparse_tensor.iter_space<#COO, lvls = 0> {
    %columns = sparse_tensor.extract_iteration_space %m at %row lvls = 1
        : tensor<3x3xi32, #COO>, !sparse_tensor.iterator<#COO, lvls = 0> -> !sparse_tensor.iter_space<#COO, lvls = 1>
    %sum = sparse_tensor.iterate %it in %columns iter_args(%total = %zero) : !sparse_tensor.iter_space<#COO, lvls = 1> -> i32 {
      %v = sparse_tensor.extract_value %m at %it : tensor<3x3xi32, #COO>, !sparse_tensor.iterator<#COO, lvls = 1>
      %next = arith.addi %total, %v : i32
      sparse_tensor.yield %next : i32
    }
    vector.print %sum : i32
  }
  %a = arith.constant dense<[0, 1, 2, 0]> : tensor<4xi32, #List>
  %b = arith.constant dense<[5, 0, 20, 7]> : tensor<4xi32, #List>
  %x = sparse_tensor.extract_iteration_space %a lvls = 0 : tensor<4xi32, #List> -> !Space
  %y = sparse_tensor.extract_iteration_space %b lvls = 0 : tensor<4xi32, #List> -> !Space
  sparse_tensor.coiterate (%x, %y) at(%i) : (!Space, !Space)
  case %p, %q {
    %u = sparse_tensor.extract_value %a at %p : tensor<4xi32, #List>, !sparse_tensor.iterator<#List, lvls = 0>
    %v = sparse_tensor.extract_value %b at %q : tensor<4xi32, #List>, !sparse_tensor.iterator<#List, lvls = 0>
    %w = arith.addi %u, %v : i32
    vector.print %w : i32
    sparse_tensor.yield
  }
  case %p, _ {
    vector.print %i : index
    sparse_tensor.yield
  }
  return
}
// -----
// Time and memory follow the entries, not the sizes.
// prints: ---- Sparse Tensor ----
// prints: nse = 2
// prints: dim = ( 4000000000000, 4000000000000 )
// prints: lvl = ( 4000000000000, 4000000000000 )
// prints: pos[0] : ( 0, 2 )
// prints: crd[0] : ( 7, 3999999999999 )
// prints: pos[1] : ( 0, 1, 2 )
// prints: crd[1] : ( 3999999999999, 7 )
// prints: values : ( 3, 3 )
// prints: ----
#DCSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : compressed, j : compressed) }>
func.func @main() {
  %size = arith.constant 4000000000000 : index
  %far = arith.constant 3999999999999 : index
  %near = arith.constant 7 : index
  %one = arith.constant 1.0 : f32
  %two = arith.constant 2.0 : f32
  %e = tensor.empty(%size, %size) : tensor<?x?xf32, #DCSR>
  %a = tensor.insert %one into %e[%far, %near] : tensor<?x?xf32, #DCSR>
  %b = tensor.insert %two into %a[%near, %far] : tensor<?x?xf32, #DCSR>
  %t = linalg.transpose ins(%b : tensor<?x?xf32, #DCSR>) outs(%e : tensor<?x?xf32, #DCSR>) permutation = [1, 0]
  %s = arith.addf %b, %t : tensor<?x?xf32, #DCSR>
  sparse_tensor.print %s : tensor<?x?xf32, #DCSR>
  return
}
// -----
// A function of the program cannot stand in for one of C that sparse code needs.
// opt: --emit=loops
func.func private @exit(f32) // error: has the name of C's `exit`
func.func @empty() -> tensor<4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>> {
  %e = tensor.empty() : tensor<4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
  return %e : tensor<4xf32, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
}
// -----
// Filling with zero visits nothing. The runner's `shuffle` gives each index once, and `rtrand` keeps to its bound.
// prints: 50
!Vector = tensor<1000000000000xi64, #sparse_tensor.encoding<{ map = (i) -> (i : compressed) }>>
func.func private @rtsrand(index) -> !llvm.ptr
func.func private @rtrand(!llvm.ptr, index) -> index
func.func private @rtdrand(!llvm.ptr)
func.func private @shuffle(memref<50xindex>, !llvm.ptr) attributes {llvm.emit_c_interface}
func.func @main() {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0 : i64
  %e = tensor.empty() : !Vector
  %blank = linalg.fill ins(%zero : i64) outs(%e : !Vector) -> !Vector
  %places = memref.alloca() : memref<50xindex>
  %random = call @rtsrand(%c0) : (index) -> !llvm.ptr
  call @shuffle(%places, %random) : (memref<50xindex>, !llvm.ptr) -> ()
  %t = affine.for %i = 0 to 50 iter_args(%old = %blank) -> !Vector {
    %place = memref.load %places[%i] : memref<50xindex>
    %nothing = func.call @rtrand(%random, %c0) : (!llvm.ptr, index) -> index
    %same = arith.addi %place, %nothing : index
    %new = tensor.insert %zero into %old[%same] : !Vector
    affine.yield %new : !Vector
  }
  call @rtdrand(%random) : (!llvm.ptr) -> ()
  %count = sparse_tensor.number_of_entries %t : !Vector
  vector.print %count : index
  return
}
// -----
// A slice that goes back into its tensor, and arrays that outlive their round.
// prints: ( 1, 9, 5 )
#S = #sparse_tensor.encoding<{map = (i) -> (i : compressed)}>
func.func @main() {
  %c0 = arith.constant 0 : index
  %d = arith.constant dense<[1., 0., 3., 0., 5.]> : tensor<5xf32>
  %none = memref.alloca(%c0) : memref<?xf32>
  %last = affine.for %i = 0 to 3 iter_args(%m = %none) -> memref<?xf32> {
    %w = sparse_tensor.convert %d : tensor<5xf32> to tensor<5xf32, #S>
    %t = tensor.extract_slice %w[1][3][1] : tensor<5xf32, #S> to tensor<3xf32, #S>
    %e = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%t : tensor<3xf32, #S>) {
    ^bb0(%b: f32):
      %x = arith.mulf %b, %b : f32
      linalg.yield %x : f32
    } -> tensor<3xf32, #S>
    %r = tensor.insert_slice %e into %w[1][3][1] : tensor<3xf32, #S> into tensor<5xf32, #S>
    %values = sparse_tensor.values %r : tensor<5xf32, #S> to memref<?xf32>
    affine.yield %values : memref<?xf32>
  }
  %v = vector.load %last[%c0] : memref<?xf32>, vector<3xf32>
  vector.print %v : vector<3xf32>
  return
}
