; passes: sroa
; expect: alloca i32
; run: @f() == 5
define void @set(ptr %p) {
  store i32 5, ptr %p
  ret void
}
define i32 @f() {
  %a = alloca i32
  store i32 1, ptr %a
  call void @set(ptr %a)
  %v = load i32, ptr %a
  ret i32 %v
}
