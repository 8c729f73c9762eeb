; compile: -O2
; error: `double`, whose registers the features turn off
target triple = "aarch64-unknown-linux-gnu"

define double @f(double %x) "target-features"="-fp-armv8" {
  ret double %x
}
