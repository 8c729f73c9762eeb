; Denormal operands and results are left to the processor, which may flush them.
; passes: simplify
; expect: fcmp oeq float 0x36A0000000000000
; expect: fmul float 0x3810000000000000
; expect: ret float 3.0
define i1 @operand() "denormal-fp-math"="preserve-sign,preserve-sign" {
  %zero = fcmp oeq float 0x36A0000000000000, 0.0
  ret i1 %zero
}
define float @result() "denormal-fp-math"="preserve-sign,preserve-sign" {
  %half = fmul float 0x3810000000000000, 0.5
  ret float %half
}
define float @normal() "denormal-fp-math"="preserve-sign,preserve-sign" {
  %sum = fadd float 1.0, 2.0
  ret float %sum
}
