; passes: -O2
; expect: define i32 @scratch
; expect-not: @malloc
; expect: define ptr @returned
; expect: @malloc
; run: @scratch() == 3
define i32 @scratch() {
  %p = call ptr @malloc(i64 4)
  store i32 3, ptr %p
  %v = load i32, ptr %p
  call void @free(ptr %p)
  ret i32 %v
}
define ptr @returned() {
  %p = call ptr @malloc(i64 4)
  ret ptr %p
}
declare noalias ptr @malloc(i64)
declare void @free(ptr)
