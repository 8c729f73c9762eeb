; only: native

; run: @smul_fix(24, -40) == -60
define i8 @smul_fix(i8 %a, i8 %b) {
  %r = call i8 @llvm.smul.fix.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

; run: @umul_fix_sat(24, 40) == 60
; run: @umul_fix_sat(100, 100) == -1
define i8 @umul_fix_sat(i8 %a, i8 %b) {
  %r = call i8 @llvm.umul.fix.sat.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

; run: @smul_fix_sat(100, -100) == -128
define i8 @smul_fix_sat(i8 %a, i8 %b) {
  %r = call i8 @llvm.smul.fix.sat.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

; run: @udiv_fix(60, 40) == 24
define i8 @udiv_fix(i8 %a, i8 %b) {
  %r = call i8 @llvm.udiv.fix.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

; run: @sdiv_fix_sat(-60, 40) == -24
; run: @sdiv_fix_sat(-128, -1) == 127
define i8 @sdiv_fix_sat(i8 %a, i8 %b) {
  %r = call i8 @llvm.sdiv.fix.sat.i8(i8 %a, i8 %b, i32 4)
  ret i8 %r
}

; run: @clmul(7, 6) == 18
define i8 @clmul(i8 %a, i8 %b) {
  %r = call i8 @llvm.clmul.i8(i8 %a, i8 %b)
  ret i8 %r
}
