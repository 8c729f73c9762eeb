; expect: %pair = type { i8, %inner }
; expect: %inner = type <{ [2 x <2 x half>] }>
%pair = type { i8, %inner }
%inner = type <{ [2 x <2 x half>] }>

; expect: @nested = global %pair { i8 -1, %inner <{ [2 x <2 x half>] [<2 x half> splat (half 0xH3C00), <2 x half> poison] }> }
@nested = global %pair { i8 255, %inner <{ [2 x <2 x half>] [<2 x half> <half 1.0, half 0xH3C00>, <2 x half> poison] }> }
; expect: @wide = global [2 x i200] [i200 -1, i200 340282366920938463463374607431768211456]
@wide = global [2 x i200] [i200 -1, i200 u0x100000000000000000000000000000000]
; expect: @least = global i64 -9223372036854775808
@least = global i64 -9223372036854775808
; A signaling NaN and the smallest float keep their bits.
; expect: @floats = global [3 x float] [float 0x7FF0000020000000, float 0x36A0000000000000, float -2.500000e-01]
@floats = global [3 x float] [float 0x7FF0000020000000, float 0x36A0000000000000, float -0.25]
; expect: { x86_fp80 0xK3FFF8000000000000001, fp128 0xL00000000000000013FFF000000000000, bfloat 0xR3F80 }
@long = global { x86_fp80, fp128, bfloat } { x86_fp80 0xK3FFF8000000000000001, fp128 0xL00000000000000013FFF000000000000, bfloat 1.0 }
; expect: @distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr @wide to i64), i64 ptrtoint (ptr dso_local_equivalent @f to i64)) to i32)
@distance = global i32 trunc (i64 sub (i64 ptrtoint (ptr @wide to i64), i64 ptrtoint (ptr dso_local_equivalent @f to i64)) to i32)
; expect: @table = global ptr getelementptr inbounds inrange(-4, 8) ([3 x float], ptr @floats, i32 0, i32 1)
@table = global ptr getelementptr inbounds inrange(-4, 8) ([3 x float], ptr @floats, i32 0, i32 1)
; expect: @signed = global ptr ptrauth (ptr no_cfi @f, i32 1, i64 5)
@signed = global ptr ptrauth (ptr no_cfi @f, i32 1, i64 5)
; expect: @sum = global i32 5
@sum = global i32 add (i32 2, i32 3)
; expect: @label = global ptr blockaddress(@f, %1)
@label = global ptr blockaddress(@f, %7)

; expect: ret <vscale x 2 x i32> splat (i32 3)
define <vscale x 2 x i32> @f() {
  br label %7
7:
  ret <vscale x 2 x i32> splat (i32 3)
}
