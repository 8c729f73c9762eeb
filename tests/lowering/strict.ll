; only: native
declare i32 @fetestexcept(i32)

; The constants must not be folded in the default mode.
; run: @third(0) == 0x3FD5555540000000
; run: @third(2) == 0x3FD5555560000000
; run: @third(3) == 0x3FD5555540000000
define float @third(i32 %mode) strictfp {
  %saved = call i32 @llvm.get.fpmode.i32()
  call void @llvm.set.rounding(i32 %mode)
  %r = call float @llvm.experimental.constrained.fdiv.f32(float 1.0, float 3.0, metadata !"round.dynamic", metadata !"fpexcept.strict")
  call void @llvm.set.fpmode.i32(i32 %saved)
  ret float %r
}

; run: @mode(3) == 3
; run: @mode(0) == 0
; run: @mode(2) == 2
define i32 @mode(i32 %mode) strictfp {
  %saved = call i256 @llvm.get.fpenv.i256()
  call void @llvm.set.rounding(i32 %mode)
  %r = call i32 @llvm.get.rounding()
  call void @llvm.set.fpenv.i256(i256 %saved)
  ret i32 %r
}

; An unused result still raises its exception, and a lane past the end raises none.
; run: @division_flags(<float 1.0, float 2.0, float 4.0>) == 0
; run: @division_flags(<float 1.0, float 0.0, float 4.0>) == 4
define i32 @division_flags(<3 x float> %x) strictfp {
  call void @llvm.reset.fpenv()
  %q = call <3 x float> @llvm.experimental.constrained.fdiv.v3f32(<3 x float> splat (float 1.0), <3 x float> %x, metadata !"round.dynamic", metadata !"fpexcept.strict")
  %r = call i32 @fetestexcept(i32 5)
  ret i32 %r
}

; run: @fcmp_flags(0x7FF8000000000000) == 0
; run: @fcmp_flags(2.0) == 0
define i32 @fcmp_flags(double %x) strictfp {
  call void @llvm.reset.fpenv()
  %c = call i1 @llvm.experimental.constrained.fcmp.f64(double %x, double 1.0, metadata !"olt", metadata !"fpexcept.strict")
  %r = call i32 @fetestexcept(i32 61)
  ret i32 %r
}

; run: @fcmps_flags(0x7FF8000000000000) == 1
; run: @fcmps_flags(2.0) == 0
define i32 @fcmps_flags(double %x) strictfp {
  call void @llvm.reset.fpenv()
  %c = call i1 @llvm.experimental.constrained.fcmps.f64(double %x, double 1.0, metadata !"olt", metadata !"fpexcept.strict")
  %r = call i32 @fetestexcept(i32 61)
  ret i32 %r
}

; run: @conversion_flags(3.0) == 0
; run: @conversion_flags(1.0e19) == 0
define i32 @conversion_flags(double %x) strictfp {
  call void @llvm.reset.fpenv()
  %c = call i64 @llvm.experimental.constrained.fptoui.i64.f64(double %x, metadata !"fpexcept.strict")
  %r = call i32 @fetestexcept(i32 61)
  ret i32 %r
}
