; Where `x < y`, `y <= x` is false. Where it is not, that may still be false, for a NaN.
; passes: simplify
; expect: ret i1 false
; expect: fcmp
; run: @f(0x7FF8000000000000, 1.0) == false
define i1 @f(double %x, double %y) {
  %less = fcmp olt double %x, %y
  br i1 %less, label %yes, label %no
yes:
  %a = fcmp ole double %y, %x
  ret i1 %a
no:
  %b = fcmp ole double %y, %x
  ret i1 %b
}
