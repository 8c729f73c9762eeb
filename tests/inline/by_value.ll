; The callee writes its own copy.
; passes: inline
; expect-not: @bump
; run: @f() == 11
define internal i32 @bump(ptr byval(i32) align 4 %p) {
  %v = load i32, ptr %p
  %w = add i32 %v, 1
  store i32 %w, ptr %p
  ret i32 %w
}
define i32 @f() {
  %a = alloca i32
  store i32 5, ptr %a
  %r = call i32 @bump(ptr byval(i32) align 4 %a)
  %v = load i32, ptr %a
  %s = add i32 %r, %v
  ret i32 %s
}
