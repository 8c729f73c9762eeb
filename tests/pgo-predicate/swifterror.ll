; No select may have a `swifterror` pointer.
; passes: pgo-predicate
; expect-not: select
define i32 @swift(ptr swifterror %p, i1 %take) !prof !0 {
entry:
  br i1 %take, label %side, label %join, !prof !1
side:
  store ptr null, ptr %p
  br label %join
join:
  %result = phi i32 [ 1, %side ], [ -1, %entry ]
  %twice = add i32 %result, %result
  ret i32 %twice
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 450, i32 550}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
