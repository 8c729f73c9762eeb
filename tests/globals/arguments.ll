; passes: argpromotion
; expect: define internal i32 @sum(i32 %0, i32 %1)
; run: @f() == 7
@pair = global [2 x i32] [i32 3, i32 4]
define internal i32 @sum(i64 %unused, ptr %p) {
  %a = load i32, ptr %p
  %q = getelementptr i8, ptr %p, i64 4
  %b = load i32, ptr %q
  %r = add i32 %a, %b
  ret i32 %r
}
define i32 @f() {
  %r = call i32 @sum(i64 9, ptr @pair)
  ret i32 %r
}
