; The triple implies a layout. A slot gets the alignment that it prefers, and an access the one that it requires.
target triple = "aarch64-unknown-linux-gnu"

; expect: alloca i8, align 4
; expect: alloca { i8 }, align 8
; expect: alloca [2 x i16], align 4
; expect: load i8, ptr %byte, align 1
; expect: store i128 0, ptr %p, align 16
define void @f(ptr %p) {
  %byte = alloca i8
  %record = alloca { i8 }
  %array = alloca [2 x i16]
  %value = load i8, ptr %byte
  store i128 0, ptr %p
  ret void
}
