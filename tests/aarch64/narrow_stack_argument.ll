; compile: -O2
target triple = "aarch64-unknown-linux-gnu"

; LLVM stores only the byte, though the argument is `zeroext`.
; expect: uxtb
define i32 @ninth(i64, i64, i64, i64, i64, i64, i64, i64, i8 zeroext %byte) {
  %r = zext i8 %byte to i32
  ret i32 %r
}
