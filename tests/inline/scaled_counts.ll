; The call makes a quarter of the callee's runs, so its copy gets a quarter of the counts.
; passes: inline
; expect: !"branch_weights", i32 200, i32 50}
define i32 @caller(i1 %c) {
  %result = call i32 @callee(i1 %c), !prof !1
  ret i32 %result
}

define i32 @callee(i1 %c) !prof !0 {
  br i1 %c, label %yes, label %no, !prof !2
yes:
  ret i32 1
no:
  ret i32 2
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 250}
!2 = !{!"branch_weights", i32 800, i32 200}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
