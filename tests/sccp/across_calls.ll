; passes: ipsccp
; expect: ret i32 42
; expect: ret i32 42
; run: @f() == 42
define internal i32 @twice(i32 %x) {
  %r = add i32 %x, %x
  ret i32 %r
}
define i32 @f() {
  %r = call i32 @twice(i32 21)
  ret i32 %r
}
