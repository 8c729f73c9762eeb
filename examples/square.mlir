// Squares the matrix in the file that TENSOR0 names, and saves the result under the name in TENSOR1.

#CSR = #sparse_tensor.encoding<{ map = (i, j) -> (i : dense, j : compressed), posWidth = 32, crdWidth = 32 }>
!Matrix = tensor<?x?xf64, #CSR>

func.func private @getTensorFilename(index) -> !llvm.ptr

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %file = call @getTensorFilename(%c0) : (index) -> !llvm.ptr
  %a = sparse_tensor.new %file : !llvm.ptr to !Matrix
  %size = tensor.dim %a, %c0 : !Matrix
  %columns = tensor.dim %a, %c1 : !Matrix
  %is_square = arith.cmpi eq, %size, %columns : index
  cf.assert %is_square, "the matrix is not square"
  %empty = tensor.empty(%size, %size) : !Matrix
  %square = linalg.matmul ins(%a, %a : !Matrix, !Matrix) outs(%empty : !Matrix) -> !Matrix
  %target = call @getTensorFilename(%c1) : (index) -> !llvm.ptr
  sparse_tensor.out %square, %target : !Matrix, !llvm.ptr
  return
}
