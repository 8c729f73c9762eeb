; compile: -O2
target triple = "aarch64-unknown-linux-gnu"

; The note has the bit of the guarded control stack.
; expect: .long	3221225472
; expect: .long	4
; expect: .long	4

; expect: first_generation:
; expect: ldxr
define i32 @first_generation(ptr %p) "target-cpu"="cortex-a34" {
  %old = atomicrmw add ptr %p, i32 1 monotonic
  ret i32 %old
}

; expect: floats_without_neon:
; expect: fadd
define double @floats_without_neon(double %x) "target-features"="+fp-armv8,-neon" {
  %sum = fadd double %x, %x
  ret double %sum
}

!llvm.module.flags = !{!0}
!0 = !{i32 8, !"guarded-control-stack", i32 1}
