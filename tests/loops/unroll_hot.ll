; Fifty calls are too many, unless the loop is hot.
; passes: loop-unroll, simplifycfg, simplify
; expect: @hot(
; expect: @note(i32 49)
; expect: @unknown(
; expect: @note(i32 %i)
define void @hot() !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @note(i32 %i)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 50
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret void
}

define void @unknown() {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @note(i32 %i)
  %next = add i32 %i, 1
  %again = icmp ult i32 %next, 50
  br i1 %again, label %loop, label %done
done:
  ret void
}

declare void @note(i32)

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 49000, i32 1000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
