; A program may replace `operator delete` with one that frees, and that does more.
; passes: -O2
; expect: call ptr @malloc
; expect: call void @_ZdlPv
define void @f() {
  %p = call ptr @malloc(i64 4)
  call void @_ZdlPv(ptr %p) builtin
  ret void
}
declare noalias ptr @malloc(i64)
declare void @_ZdlPv(ptr) nobuiltin
