; compile: -O2
; error: code for the type `x86_fp80`
target triple = "aarch64-unknown-linux-gnu"

define x86_fp80 @twice(x86_fp80 %x) {
  %sum = fadd x86_fp80 %x, %x
  ret x86_fp80 %sum
}
