; The function runs once, so its loop is hot only if all of its iterations count.
; passes: pgo-sink, dce
; expect: rare:
; expect: mul
define i32 @f(ptr %flag, i32 %x) !prof !0 {
entry:
  br label %loop
loop:
  %product = mul i32 %x, 7
  %stop = load volatile i1, ptr %flag
  br i1 %stop, label %rare, label %loop, !prof !1
rare:
  ret i32 %product
}

!0 = !{!"function_entry_count", i64 1}
!1 = !{!"branch_weights", i32 1, i32 1000000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 50000, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
