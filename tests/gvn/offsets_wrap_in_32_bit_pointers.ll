; Offsets that differ by 2^32 reach the same bytes.
; passes: -O2
; expect: @through_two_steps
; expect-not: ret i32 1
; expect: @across_the_sign
; expect-not: ret i8 1
target triple = "wasm32-unknown-wasi"

define i32 @through_two_steps(ptr %p) {
  %before = getelementptr i8, ptr %p, i32 -4
  %around = getelementptr i32, ptr %p, i32 1073741823
  store i32 1, ptr %before
  store i32 2, ptr %around
  %seen = load i32, ptr %before
  ret i32 %seen
}

define i8 @across_the_sign(ptr %p) {
  %high = getelementptr i8, ptr %p, i32 2147483646
  %low = getelementptr i8, ptr %p, i32 -2147483648
  store i8 1, ptr %low
  store i32 0, ptr %high, align 1
  %seen = load i8, ptr %low
  ret i8 %seen
}
