; The load and the store share one select of the base. An offset that would misalign the decoy stays in the select.
; passes: pgo-predicate
; expect: @even(
; expect: alloca i64, align 4
; expect-not: br i1
; expect: select i1 %take, ptr %p, ptr
; expect-not: select i1 %take, ptr
; expect: @misaligned_base(
; expect: , ptr %at
; expect: @uneven(
; expect: br i1
; expect: @volatile(
; expect: br i1
; run: @even(@pair, true) == 16
; run: @even(null, false) == -2
; run: @even(@pair, false) == -2
; run: @even(@pair, true) == 18
; run: @misaligned_base(null, true) == 0
@pair = global [2 x i32] [i32 0, i32 7]

define i32 @even(ptr %p, i1 %take) !prof !0 {
entry:
  br i1 %take, label %side, label %join, !prof !1
side:
  %field = getelementptr i8, ptr %p, i64 4
  %old = load i32, ptr %field
  %new = add nsw i32 %old, 1
  store i32 %new, ptr %field
  br label %join
join:
  %result = phi i32 [ %new, %side ], [ -1, %entry ]
  %twice = add i32 %result, %result
  ret i32 %twice
}

define i32 @misaligned_base(ptr %p, i1 %skip) !prof !0 {
entry:
  br i1 %skip, label %join, label %side, !prof !1
side:
  %at = getelementptr i8, ptr %p, i64 3
  store <4 x i32> zeroinitializer, ptr %at, align 16
  br label %join
join:
  ret i32 0
}

define i32 @uneven(ptr %p, i1 %take) !prof !0 {
entry:
  br i1 %take, label %side, label %join, !prof !2
side:
  %field = getelementptr i8, ptr %p, i64 4
  %old = load i32, ptr %field
  %new = add nsw i32 %old, 1
  store i32 %new, ptr %field
  br label %join
join:
  %result = phi i32 [ %new, %side ], [ -1, %entry ]
  %twice = add i32 %result, %result
  ret i32 %twice
}

define i32 @volatile(ptr %p, i1 %take) !prof !0 {
entry:
  br i1 %take, label %side, label %join, !prof !1
side:
  %field = getelementptr i8, ptr %p, i64 4
  %old = load volatile i32, ptr %field
  %new = add nsw i32 %old, 1
  store i32 %new, ptr %field
  br label %join
join:
  %result = phi i32 [ %new, %side ], [ -1, %entry ]
  %twice = add i32 %result, %result
  ret i32 %twice
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 450, i32 550}
!2 = !{!"branch_weights", i32 980, i32 20}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
