; A loop gets no more lanes than it usually has iterations, and the new loop has weights.
; passes: loop-vectorize
; expect: @short(
; expect-not: <16 x i8>
; expect: store <8 x i8>
; expect: !prof
; expect: @long(
; expect: store <64 x i8>
define void @short(ptr %bytes, i64 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i8, ptr %bytes, i64 %i
  %old = load i8, ptr %at
  %new = xor i8 %old, 5
  store i8 %new, ptr %at
  %next = add nuw i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done, !prof !1
done:
  ret void
}

define void @long(ptr %bytes, i64 %n) !prof !0 {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %at = getelementptr inbounds i8, ptr %bytes, i64 %i
  %old = load i8, ptr %at
  %new = xor i8 %old, 5
  store i8 %new, ptr %at
  %next = add nuw i64 %i, 1
  %again = icmp ne i64 %next, %n
  br i1 %again, label %loop, label %done, !prof !2
done:
  ret void
}

!0 = !{!"function_entry_count", i64 1000}
!1 = !{!"branch_weights", i32 9000, i32 1000}
!2 = !{!"branch_weights", i32 900000, i32 1000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
