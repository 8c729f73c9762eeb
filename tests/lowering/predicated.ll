; only: native
@table = global [8 x i32] [i32 10, i32 11, i32 12, i32 13, i32 14, i32 15, i32 16, i32 17]

; run: @divide(<i32 9, i32 9, i32 9, i32 9>, <i32 3, i32 0, i32 2, i32 0>, <i1 true, i1 false, i1 true, i1 true>, 3) == <i32 3, i32 9, i32 4, i32 9>
define <4 x i32> @divide(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m, i32 %n) {
  %q = call <4 x i32> @llvm.vp.udiv.v4i32(<4 x i32> %a, <4 x i32> %b, <4 x i1> %m, i32 %n)
  %r = call <4 x i32> @llvm.vp.merge.v4i32(<4 x i1> %m, <4 x i32> %q, <4 x i32> %a, i32 %n)
  ret <4 x i32> %r
}

; run: @sum(100, <i32 1, i32 2, i32 3, i32 4>, <i1 true, i1 false, i1 true, i1 true>, 3) == 104
define i32 @sum(i32 %s, <4 x i32> %a, <4 x i1> %m, i32 %n) {
  %r = call i32 @llvm.vp.reduce.add.v4i32(i32 %s, <4 x i32> %a, <4 x i1> %m, i32 %n)
  ret i32 %r
}

; run: @least(100, <i32 1, i32 2, i32 3, i32 4>, <i1 false, i1 true, i1 true, i1 true>, 4) == 2
; run: @least(100, <i32 1, i32 2, i32 3, i32 4>, <i1 true, i1 true, i1 true, i1 true>, 0) == 100
define i32 @least(i32 %s, <4 x i32> %a, <4 x i1> %m, i32 %n) {
  %r = call i32 @llvm.vp.reduce.smin.v4i32(i32 %s, <4 x i32> %a, <4 x i1> %m, i32 %n)
  ret i32 %r
}

; run: @strided(3) == <i32 10, i32 14, i32 12, i32 10>
define <4 x i32> @strided(i32 %n) {
  %v = call <4 x i32> @llvm.experimental.vp.strided.load.v4i32.p0.i64(ptr @table, i64 8, <4 x i1> splat (i1 true), i32 4)
  %end = getelementptr i32, ptr @table, i64 3
  call void @llvm.experimental.vp.strided.store.v4i32.p0.i32(<4 x i32> %v, ptr %end, i32 -4, <4 x i1> splat (i1 true), i32 %n)
  %r = call <4 x i32> @llvm.vp.load.v4i32.p0(ptr @table, <4 x i1> splat (i1 true), i32 4)
  ret <4 x i32> %r
}

; run: @compare(<i32 1, i32 2, i32 3, i32 4>, <i32 2, i32 2, i32 2, i32 2>) == <i1 false, i1 false, i1 true, i1 true>
define <4 x i1> @compare(<4 x i32> %a, <4 x i32> %b) {
  %s = call <4 x i32> @llvm.vp.smax.v4i32(<4 x i32> %a, <4 x i32> %b, <4 x i1> splat (i1 true), i32 4)
  %r = call <4 x i1> @llvm.vp.icmp.v4i32(<4 x i32> %s, <4 x i32> %b, metadata !"ugt", <4 x i1> splat (i1 true), i32 4)
  ret <4 x i1> %r
}

; run: @reverse(<i32 1, i32 2, i32 3, i32 4>, 3) == <i32 3, i32 2>
define <2 x i32> @reverse(<4 x i32> %a, i32 %n) {
  %v = call <4 x i32> @llvm.experimental.vp.reverse.v4i32(<4 x i32> %a, <4 x i1> splat (i1 true), i32 %n)
  %r = call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %v, i64 0)
  ret <2 x i32> %r
}

; run: @splice(<i32 1, i32 2, i32 3, i32 4>, <i32 5, i32 6, i32 7, i32 8>, 3) == <i32 3, i32 5, i32 6, i32 7>
define <4 x i32> @splice(<4 x i32> %a, <4 x i32> %b, i32 %n) {
  %r = call <4 x i32> @llvm.experimental.vp.splice.v4i32(<4 x i32> %a, <4 x i32> %b, i32 -1, <4 x i1> splat (i1 true), i32 %n, i32 4)
  ret <4 x i32> %r
}
