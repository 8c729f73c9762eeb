; run: @packs(<i1 true, i1 false, i1 true, i1 true, i1 false, i1 false, i1 false, i1 false>) == 13
define i8 @packs(<8 x i1> %bits) {
  %byte = bitcast <8 x i1> %bits to i8
  ret i8 %byte
}

; run: @halves(u0x0000000200000001) == <i32 2, i32 7, i32 poison, i32 1>
define <4 x i32> @halves(i64 %x) {
  %pair = bitcast i64 %x to <2 x i32>
  %mixed = shufflevector <2 x i32> %pair, <2 x i32> splat (i32 7), <4 x i32> <i32 1, i32 2, i32 poison, i32 0>
  ret <4 x i32> %mixed
}

; run: @sums(<float 1.0, float 2.5>) == 4.0
define float @sums(<2 x float> %lanes) {
  %sum = call float @llvm.vector.reduce.fadd.v2f32(float 0.5, <2 x float> %lanes)
  ret float %sum
}

; run: @carries(<i8 200, i8 1>) == <i8 1, i8 0>
define <2 x i8> @carries(<2 x i8> %x) {
  %pair = call { <2 x i8>, <2 x i1> } @llvm.uadd.with.overflow.v2i8(<2 x i8> %x, <2 x i8> %x)
  %flags = extractvalue { <2 x i8>, <2 x i1> } %pair, 1
  %wide = zext <2 x i1> %flags to <2 x i8>
  ret <2 x i8> %wide
}

@one = global i32 11

; A lane that is off touches no memory.
; run: @masked(<i1 true, i1 false>) == <i32 11, i32 -1>
; run: @masked(<i1 true, i1 true>) is undefined: at offset 4
define <2 x i32> @masked(<2 x i1> %mask) {
  %lanes = call <2 x i32> @llvm.masked.load.v2i32.p0(ptr @one, <2 x i1> %mask, <2 x i32> splat (i32 -1))
  ret <2 x i32> %lanes
}

; run: @splits(24.0) == { double 0.75, i32 5 }
define { double, i32 } @splits(double %x) {
  %parts = call { double, i32 } @llvm.frexp.f64.i32(double %x)
  ret { double, i32 } %parts
}

@counter = global i32 1

; run: @wraps_around(2) == 1
; run: @wraps_around(2) == 2
; run: @wraps_around(2) == 0
define i32 @wraps_around(i32 %limit) {
  %old = atomicrmw uinc_wrap ptr @counter, i32 %limit seq_cst
  ret i32 %old
}

; run: @exchanges(0) == { i32 1, i1 false }
; run: @exchanges(1) == { i32 1, i1 true }
; run: @exchanges(1) == { i32 9, i1 false }
define { i32, i1 } @exchanges(i32 %expected) {
  %result = cmpxchg ptr @counter, i32 %expected, i32 9 seq_cst seq_cst
  ret { i32, i1 } %result
}
