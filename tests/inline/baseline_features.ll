; Every x86-64 processor has SSE2, whether or not the caller says so.
; passes: inline
; expect-not: call
define i32 @needs_sse2() "target-cpu"="x86-64" "target-features"="+sse,+sse2" {
  ret i32 3
}
define i32 @f() "target-cpu"="x86-64" {
  %r = call i32 @needs_sse2()
  ret i32 %r
}
