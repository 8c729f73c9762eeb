; passes: simplify
; expect: define i32 @apart
; expect: ret i32 1
; expect: define i32 @unknown
; expect: load
@a = global i32 0
@b = global i32 0
; run: @apart() == 1
; run: @unknown(@a) == 2
define i32 @apart() {
  store i32 1, ptr @a
  store i32 2, ptr @b
  %v = load i32, ptr @a
  ret i32 %v
}
define i32 @unknown(ptr %p) {
  store i32 1, ptr @a
  store i32 2, ptr %p
  %v = load i32, ptr @a
  ret i32 %v
}
