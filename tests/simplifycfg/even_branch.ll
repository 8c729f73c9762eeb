; A branch that often goes each way is worth more speculated instructions than a lopsided one.
; passes: simplifycfg
; expect: @even(
; expect: select
; expect: @lopsided(
; expect-not: select
; run: @even(true, 1) == 396
; run: @even(false, 1) == 1
define i32 @even(i1 %c, i32 %x) !prof !0 {
entry:
  br i1 %c, label %side, label %join, !prof !1
side:
  %x1 = mul i32 %x, 3
  %x2 = xor i32 %x1, 5
  %x3 = mul i32 %x2, 7
  %x4 = xor i32 %x3, 9
  %x5 = mul i32 %x4, 11
  %x6 = xor i32 %x5, 13
  br label %join
join:
  %result = phi i32 [ %x6, %side ], [ %x, %entry ]
  ret i32 %result
}

define i32 @lopsided(i1 %c, i32 %x) !prof !0 {
entry:
  br i1 %c, label %side, label %join, !prof !2
side:
  %x1 = mul i32 %x, 3
  %x2 = xor i32 %x1, 5
  %x3 = mul i32 %x2, 7
  %x4 = xor i32 %x3, 9
  %x5 = mul i32 %x4, 11
  %x6 = xor i32 %x5, 13
  br label %join
join:
  %result = phi i32 [ %x6, %side ], [ %x, %entry ]
  ret i32 %result
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 400, i32 600}
!2 = !{!"branch_weights", i32 50, i32 950}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
