; only: native
@buckets = global [2 x i32] zeroinitializer

; run: @reverse(<i32 1, i32 2, i32 3, i32 4>) == <i32 4, i32 3, i32 2, i32 1>
define <4 x i32> @reverse(<4 x i32> %a) {
  %r = call <4 x i32> @llvm.vector.reverse.v4i32(<4 x i32> %a)
  ret <4 x i32> %r
}

; run: @splice(<i32 1, i32 2, i32 3, i32 4>, <i32 5, i32 6, i32 7, i32 8>) == <i32 4, i32 5, i32 6, i32 7>
define <4 x i32> @splice(<4 x i32> %a, <4 x i32> %b) {
  %r = call <4 x i32> @llvm.vector.splice.right.v4i32(<4 x i32> %a, <4 x i32> %b, i32 1)
  ret <4 x i32> %r
}

; run: @interleave(<i32 1, i32 2>, <i32 3, i32 4>, <i32 5, i32 6>) == <i32 1, i32 3, i32 5, i32 2, i32 4, i32 6>
define <6 x i32> @interleave(<2 x i32> %a, <2 x i32> %b, <2 x i32> %c) {
  %r = call <6 x i32> @llvm.vector.interleave3.v6i32(<2 x i32> %a, <2 x i32> %b, <2 x i32> %c)
  ret <6 x i32> %r
}

; run: @deinterleave(<i32 1, i32 2, i32 3, i32 4>) == {<2 x i32> <i32 1, i32 3>, <2 x i32> <i32 2, i32 4>}
define {<2 x i32>, <2 x i32>} @deinterleave(<4 x i32> %a) {
  %r = call {<2 x i32>, <2 x i32>} @llvm.vector.deinterleave2.v4i32(<4 x i32> %a)
  ret {<2 x i32>, <2 x i32>} %r
}

; run: @insert(<i32 1, i32 2, i32 3, i32 4>, <i32 8, i32 9>) == <i32 1, i32 2, i32 8, i32 9>
define <4 x i32> @insert(<4 x i32> %a, <2 x i32> %b) {
  %r = call <4 x i32> @llvm.vector.insert.v4i32.v2i32(<4 x i32> %a, <2 x i32> %b, i64 2)
  ret <4 x i32> %r
}

; run: @compress(<i32 1, i32 2, i32 3, i32 4>, <i1 false, i1 true, i1 false, i1 true>, <i32 5, i32 6, i32 7, i32 8>) == <i32 2, i32 4, i32 7, i32 8>
define <4 x i32> @compress(<4 x i32> %a, <4 x i1> %m, <4 x i32> %b) {
  %r = call <4 x i32> @llvm.experimental.vector.compress.v4i32(<4 x i32> %a, <4 x i1> %m, <4 x i32> %b)
  ret <4 x i32> %r
}

; run: @active(8, 10) == <i1 true, i1 true, i1 false, i1 false>
; run: @active(-2, 1) == <i1 false, i1 false, i1 false, i1 false>
; run: @active(0, 4294967296) == <i1 true, i1 true, i1 true, i1 true>
define <4 x i1> @active(i64 %base, i64 %n) {
  %r = call <4 x i1> @llvm.get.active.lane.mask.v4i1.i64(i64 %base, i64 %n)
  ret <4 x i1> %r
}

; run: @first(<i1 false, i1 false, i1 true, i1 true>) == 2
; run: @first(<i1 false, i1 false, i1 false, i1 false>) == 4
define i32 @first(<4 x i1> %m) {
  %r = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %m, i1 false)
  ret i32 %r
}

; run: @histogram(<i32 1, i32 0, i32 1, i32 1>, <i1 true, i1 true, i1 false, i1 true>) == <i32 5, i32 10>
define <2 x i32> @histogram(<4 x i32> %i, <4 x i1> %m) {
  %p = getelementptr i32, ptr @buckets, <4 x i32> %i
  call void @llvm.experimental.vector.histogram.add.v4p0.i32(<4 x ptr> %p, i32 5, <4 x i1> %m)
  %r = load <2 x i32>, ptr @buckets
  ret <2 x i32> %r
}

; run: @scalable(<i32 1, i32 2, i32 3, i32 4>) == <i32 0, i32 2, i32 6, i32 12>
define <4 x i32> @scalable(<4 x i32> %a) {
  %s = call <vscale x 4 x i32> @llvm.vector.insert.nxv4i32.v4i32(<vscale x 4 x i32> poison, <4 x i32> %a, i64 0)
  %i = call <vscale x 4 x i32> @llvm.stepvector.nxv4i32()
  %p = mul <vscale x 4 x i32> %s, %i
  %r = call <4 x i32> @llvm.vector.extract.v4i32.nxv4i32(<vscale x 4 x i32> %p, i64 0)
  ret <4 x i32> %r
}
