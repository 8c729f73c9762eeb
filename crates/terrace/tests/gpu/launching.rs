//! `terrace run --gpu`, on the stand-in driver.

use super::*;

const PROGRAM: &str = r#"
#CSR = #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>
#COO = #sparse_tensor.encoding<{map = (i, j) -> (i : compressed(nonunique), j : singleton)}>
#same = affine_map<(i, j) -> (i, j)>
func.func @show(%t: tensor<40xf32>) {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %v = vector.transfer_read %t[%c0], %zero : tensor<40xf32>, vector<40xf32>
  vector.print %v : vector<40xf32>
  return
}
func.func @main() {
  %zero = arith.constant 0.0 : f32
  %c7 = arith.constant 7 : index
  %x = arith.constant dense<0.5> : tensor<40xf32>
  %blank = tensor.empty() : tensor<40x40xf32>
  %a = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%blank : tensor<40x40xf32>) {
  ^bb0(%old: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %product = arith.muli %i, %j : index
    %rest = arith.remui %product, %c7 : index
    %int = arith.index_cast %rest : index to i32
    %float = arith.sitofp %int : i32 to f32
    linalg.yield %float : f32
  } -> tensor<40x40xf32>
  %square = linalg.matmul ins(%a, %a : tensor<40x40xf32>, tensor<40x40xf32>) outs(%a : tensor<40x40xf32>) -> tensor<40x40xf32>
  %dense = linalg.matvec ins(%square, %x : tensor<40x40xf32>, tensor<40xf32>) outs(%x : tensor<40xf32>) -> tensor<40xf32>
  call @show(%dense) : (tensor<40xf32>) -> ()
  %rows = sparse_tensor.convert %a : tensor<40x40xf32> to tensor<40x40xf32, #CSR>
  %by_rows = linalg.matvec ins(%rows, %dense : tensor<40x40xf32, #CSR>, tensor<40xf32>) outs(%x : tensor<40xf32>) -> tensor<40xf32>
  call @show(%by_rows) : (tensor<40xf32>) -> ()
  %list = sparse_tensor.convert %a : tensor<40x40xf32> to tensor<40x40xf32, #COO>
  %by_entries = linalg.matvec ins(%list, %x : tensor<40x40xf32, #COO>, tensor<40xf32>) outs(%x : tensor<40xf32>) -> tensor<40xf32>
  %logs = linalg.log ins(%by_entries : tensor<40xf32>) outs(%x : tensor<40xf32>) -> tensor<40xf32>
  call @show(%logs) : (tensor<40xf32>) -> ()

  %slot = memref.alloca() : memref<8xindex>
  %odd = memref.subview %slot[1][4][2] : memref<8xindex> to memref<4xindex, strided<[2], offset: 1>>
  scf.forall (%i) = (0) to (8) step (2) {
    %half = affine.apply affine_map<(i) -> (i floordiv 2)>(%i)
    memref.store %i, %slot[%i] : memref<8xindex>
    memref.store %c7, %odd[%half] : memref<4xindex, strided<[2], offset: 1>>
  }
  %c0 = arith.constant 0 : index
  %all = vector.load %slot[%c0] : memref<8xindex>, vector<8xindex>
  vector.print %all : vector<8xindex>
  return
}"#;

#[test]
fn gives_what_the_cpu_gives() {
    let expected = shell("a.mlir", PROGRAM, "\"$T\" run a.mlir");
    // Neither the entries of a list, which may share a row, nor the logarithms go to the GPU.
    for level in ["-O0", "-O2"] {
        let script = format!("{STAND_IN}; \"$T\" run a.mlir --gpu {level}; wc -l < launches");
        assert_eq!(shell("a.mlir", PROGRAM, &script), format!("{expected}5\n"));
    }
    assert_eq!(shell("a.mlir", PROGRAM, "\"$T\" opt a.mlir --emit=ptx").matches(".entry").count(), 5);
}

#[test]
fn says_so_if_there_is_no_gpu() {
    let script = "echo 'int cuInit(int flags) { return 100; }' | cc -shared -xc - -o libcuda.so.1; ! LD_LIBRARY_PATH=. \"$T\" run a.mlir --gpu";
    assert!(shell("a.mlir", PROGRAM, script).contains("there is no GPU to run on"));
}
