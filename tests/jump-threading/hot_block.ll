; A hot block is copied at a size that others are not, and its branch loses the runs that went to the copy.
; passes: thread-jumps
; expect: mul i32 %x, 3
; expect: mul i32 %x, 3
; expect: !"branch_weights", i32 200, i32 200}
; run: @f(true, false, 1) == 5925
; run: @f(false, true, 1) == 5925
; run: @f(false, false, 1) == 0
define i32 @f(i1 %early, i1 %late, i32 %x) !prof !0 {
entry:
  br i1 %early, label %join, label %other, !prof !1
other:
  br label %join
join:
  %flag = phi i1 [ true, %entry ], [ %late, %other ]
  %x1 = mul i32 %x, 3
  %x2 = xor i32 %x1, 5
  %x3 = mul i32 %x2, 7
  %x4 = xor i32 %x3, 9
  %x5 = mul i32 %x4, 11
  %x6 = xor i32 %x5, 13
  %x7 = mul i32 %x6, 15
  %x8 = xor i32 %x7, 17
  br i1 %flag, label %yes, label %no, !prof !2
yes:
  ret i32 %x8
no:
  ret i32 0
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 600, i32 400}
!2 = !{!"branch_weights", i32 800, i32 200}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
