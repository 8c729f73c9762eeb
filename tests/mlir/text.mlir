// expect: affine_map<(d0, d1)[s0] -> ((d0 - d1) floordiv 2 + s0 mod 3)>
// expect: "other.op"() <{
// expect: dense<[(1.0, -2.5e-7), (0x7FC00000, 3.0)]>
// expect: loc(callsite("f"("a.py":1:2) at unknown))
// expect: blob: "0x0400000001000000"
#map = affine_map<(i, j)[n] -> ((i - j) floordiv 2 + n mod 3)>
%0:2 = "other.op"() <{map = #map}> ({
^entry(%a: !other.type<[1, "x>"]>):
  "other.end"(%a) : (!other.type<[1, "x>"]>) -> ()
}) {a = dense<[(1.0, -2.5e-7), (0x7FC00000, 3.0)]> : tensor<2xcomplex<f32>>, b = dense_resource<blob> : tensor<1xi32>,
    c = sparse<[[0, 1]], [7]> : tensor<2x2xi8>, "d e" = array<i1: true>} : () -> (vector<2x[4]xf8E4M3FN>, i1) loc(#place)
#place = loc(callsite("f"("a.py":1:2) at unknown))
{-# dialect_resources: { builtin: { blob: "0x0400000001000000" } } #-}
// -----
// expect: (d0 floordiv 2 : dense, d1 : compressed(nonunique), d0 mod 2 : singleton), crdWidth = 32
#blocks = #sparse_tensor.encoding<{ map = (i, j) -> (i floordiv 2 : dense, j : compressed(nonunique), i mod 2 : singleton), crdWidth = 32 }>
func.func @f(%t: tensor<4x?xf64, #blocks>) -> memref<?xi32> {
  %c = sparse_tensor.coordinates %t {level = 1 : index} : tensor<4x?xf64, #blocks> to memref<?xi32>
  return %c : memref<?xi32>
}
