; The product goes to the two rare blocks that need it. The load stays, since a store follows it.
; passes: pgo-sink, dce
; expect-not: mul
; expect: load
; expect-not: mul
; expect: switch
; expect: mul
; expect: mul
; run: @f(0, 5) == 42
; run: @f(1, 3) == 4
; run: @f(2, 9) == 0
@last = global i32 7

define i32 @f(i32 %way, i32 %x) !prof !0 {
entry:
  %product = mul i32 %x, 7
  %old = load i32, ptr @last
  store i32 %x, ptr @last
  switch i32 %way, label %usual [ i32 0, label %first  i32 1, label %second ], !prof !1
first:
  %sum = add i32 %product, %old
  ret i32 %sum
second:
  %quotient = udiv i32 %product, %old
  ret i32 %quotient
usual:
  ret i32 0
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 980, i32 10, i32 10}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
