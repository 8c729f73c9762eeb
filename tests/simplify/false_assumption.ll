; passes: simplify, simplifycfg
; expect-not: call void
; run: @f(true) == 1
define i32 @f(i1 %is_there) {
  br i1 %is_there, label %there, label %never
there:
  ret i32 1
never:
  call void @llvm.assume(i1 false)
  call void @complain()
  ret i32 0
}

define void @complain() {
  ret void
}
