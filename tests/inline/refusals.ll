; passes: inline
; expect: call i32 @barred
; expect: call i32 @replaceable
; expect: call i32 @needs_avx
define i32 @barred() noinline {
  ret i32 1
}
define weak i32 @replaceable() {
  ret i32 2
}
define i32 @needs_avx() "target-features"="+avx" {
  ret i32 3
}
define void @f() {
  call i32 @barred()
  call i32 @replaceable()
  call i32 @needs_avx()
  ret void
}
