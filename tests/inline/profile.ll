; A hot call takes in a callee that is too large for an ordinary one.
; passes: inline
; expect: @hot(
; expect-not: @large(
; expect: @warm(
; expect: call i32 @large(
define i32 @hot(i32 %x) {
  %y = call i32 @large(i32 %x), !prof !0
  ret i32 %y
}

define i32 @warm(i32 %x) {
  %y = call i32 @large(i32 %x), !prof !1
  ret i32 %y
}

define i32 @large(i32 %v0) {
  %v1 = call i32 @step(i32 %v0)
  %v2 = call i32 @step(i32 %v1)
  %v3 = call i32 @step(i32 %v2)
  %v4 = call i32 @step(i32 %v3)
  %v5 = call i32 @step(i32 %v4)
  %v6 = call i32 @step(i32 %v5)
  %v7 = call i32 @step(i32 %v6)
  %v8 = call i32 @step(i32 %v7)
  %v9 = call i32 @step(i32 %v8)
  %v10 = call i32 @step(i32 %v9)
  %v11 = call i32 @step(i32 %v10)
  %v12 = call i32 @step(i32 %v11)
  ret i32 %v12
}

declare i32 @step(i32)

!0 = !{!"branch_weights", i32 5000}
!1 = !{!"branch_weights", i32 50}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
