; A choice of floats that cannot be predicted takes no branch.
; compile: -O2
; expect: cmov
; run: @choose(1, 2, 1.5, -0.0) == 1.5
; run: @choose(2, 1, 1.5, -0.0) == -0.0
define double @choose(i64 %a, i64 %b, double %x, double %y) {
  %is_less = icmp ult i64 %a, %b
  %chosen = select i1 %is_less, double %x, double %y, !unpredictable !0
  ret double %chosen
}
!0 = !{}
