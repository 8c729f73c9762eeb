; A hot comparison gets its own copy of the branch on its result.
; passes: thread-jumps, simplify, simplifycfg
; expect: br i1 %less,
; run: @f(true, 1, false) == 7
; run: @f(true, 9, true) == 3
; run: @f(false, 9, true) == 7
@seen = global i32 0

define i32 @f(i1 %compares, i32 %x, i1 %given) !prof !0 {
entry:
  br i1 %compares, label %compare, label %join, !prof !1
compare:
  store volatile i32 %x, ptr @seen
  %less = icmp slt i32 %x, 5
  br label %join
join:
  %flag = phi i1 [ %less, %compare ], [ %given, %entry ]
  br i1 %flag, label %yes, label %no, !prof !2
yes:
  store volatile i32 7, ptr @seen
  ret i32 7
no:
  ret i32 3
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 900, i32 100}
!2 = !{!"branch_weights", i32 500, i32 500}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
