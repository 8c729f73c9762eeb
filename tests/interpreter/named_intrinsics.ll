; only: interpreter
; run: @divide(<i8 8, i8 9, i8 1, i8 1>, 3) == <i8 4, i8 poison, i8 1, i8 poison>
define <4 x i8> @divide(<4 x i8> %x, i32 %n) {
  %r = call <4 x i8> @llvm.vp.udiv.v4i8(<4 x i8> %x, <4 x i8> <i8 2, i8 0, i8 1, i8 0>, <4 x i1> <i1 1, i1 0, i1 1, i1 1>, i32 %n)
  ret <4 x i8> %r
}

; run: @sum(<i8 1, i8 2, i8 4, i8 8>) == 107
define i8 @sum(<4 x i8> %x) {
  %r = call i8 @llvm.vp.reduce.add.v4i8(i8 100, <4 x i8> %x, <4 x i1> splat (i1 1), i32 3)
  ret i8 %r
}

; run: @rearrange(<i8 1, i8 2>, <i8 3, i8 4>) == <i8 3, i8 1>
define <2 x i8> @rearrange(<2 x i8> %x, <2 x i8> %y) {
  %mixed = call <4 x i8> @llvm.vector.interleave2.v4i8(<2 x i8> %x, <2 x i8> %y)
  %reversed = call <4 x i8> @llvm.vector.reverse.v4i8(<4 x i8> %mixed)
  %r = call <2 x i8> @llvm.vector.extract.v2i8.v4i8(<4 x i8> %reversed, i64 2)
  ret <2 x i8> %r
}

; run: @gram(<i8 1, i8 2, i8 3, i8 4>) == <i8 10, i8 14, i8 14, i8 20>
define <4 x i8> @gram(<4 x i8> %m) {
  %t = call <4 x i8> @llvm.matrix.transpose.v4i8(<4 x i8> %m, i32 2, i32 2)
  %r = call <4 x i8> @llvm.matrix.multiply.v4i8.v4i8.v4i8(<4 x i8> %m, <4 x i8> %t, i32 2, i32 2, i32 2)
  ret <4 x i8> %r
}

; run: @fixed(3, -2) == -3
; run: @fixed(7, 7) == 7
define i4 @fixed(i4 %x, i4 %y) {
  %r = call i4 @llvm.smul.fix.sat.i4(i4 %x, i4 %y, i32 1)
  ret i4 %r
}

; run: @strict(1.0, 2.0) == true
define i1 @strict(double %x, double %y) strictfp {
  %half = call double @llvm.experimental.constrained.fdiv.f64(double %x, double %y, metadata !"round.dynamic", metadata !"fpexcept.strict") strictfp
  %r = call i1 @llvm.experimental.constrained.fcmps.f64(double %half, double %x, metadata !"olt", metadata !"fpexcept.strict") strictfp
  ret i1 %r
}

; run: @root(0xH4880) == 0xH4200
define half @root(half %x) {
  %r = call half @llvm.sqrt.f16(half %x)
  ret half %r
}
