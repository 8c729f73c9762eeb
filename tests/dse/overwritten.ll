; passes: dse
; expect-not: store i32 1
; expect: store i32 2
; expect: store i32 3
declare void @may_throw() memory(none)
define void @f(ptr %p) {
  store i32 1, ptr %p
  store i32 2, ptr %p
  call void @may_throw()
  store i32 3, ptr %p
  ret void
}
