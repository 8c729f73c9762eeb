; passes: function-attrs
; expect: define i32 @get(ptr readonly captures(none) %p)
; expect: define linkonce_odr i32 @inexact(ptr %p)
; expect: memory(argmem: read)
define i32 @get(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
define linkonce_odr i32 @inexact(ptr %p) {
  %v = load i32, ptr %p
  ret i32 %v
}
