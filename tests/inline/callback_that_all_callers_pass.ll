; passes: -O2
; expect-not: call i32 @triple
; run: @twice(2) == 15
define internal i32 @apply(ptr %callback, i32 %x) noinline {
  %y = call i32 %callback(i32 %x)
  ret i32 %y
}

define internal i32 @triple(i32 %x) {
  %y = mul i32 %x, 3
  ret i32 %y
}

define i32 @twice(i32 %x) {
  %first = call i32 @apply(ptr @triple, i32 %x)
  %next = add i32 %x, 1
  %second = call i32 @apply(ptr @triple, i32 %next)
  %sum = add i32 %first, %second
  ret i32 %sum
}
