; passes: interleaved-load-combine
; expect: load <8 x i32>
; expect-not: load <4 x i32>
; run: @differences() == <i32 1, i32 1, i32 1, i32 2>
@data = global [8 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 9]
define <4 x i32> @differences() {
  %low = load <4 x i32>, ptr @data, align 4
  %high = load <4 x i32>, ptr getelementptr (i8, ptr @data, i64 16), align 4
  %even = shufflevector <4 x i32> %low, <4 x i32> %high, <4 x i32> <i32 0, i32 2, i32 4, i32 6>
  %odd = shufflevector <4 x i32> %low, <4 x i32> %high, <4 x i32> <i32 1, i32 3, i32 5, i32 7>
  %result = sub <4 x i32> %odd, %even
  ret <4 x i32> %result
}
