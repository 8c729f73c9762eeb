; Rust's `libm` has this beside the FMA3 form, and chooses as it runs.
; compile: -O2
; expect: vfmaddsd
; expect: %xmm2, %xmm1, %xmm0, %xmm0
define double @fma(double %x, double %y, double %z) {
  %result = call double asm inteldialect "vfmaddsd $0, $0, $2, $3", "={xmm0},0,{xmm1},{xmm2}"(double %x, double %y, double %z)
  ret double %result
}
