; compile: -O2
; error: the feature `+tpidr-el1`
target triple = "aarch64-unknown-linux-gnu"

define ptr @f() "target-features"="+tpidr-el1" {
  %p = call ptr @llvm.thread.pointer.p0()
  ret ptr %p
}
