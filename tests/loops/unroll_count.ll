; Each loop has as many calls as its pragma asks for, and one more for the remaining iterations.
; passes: -O2

@total = global i32 0

define void @note(i32 %i) noinline {
  %old = load i32, ptr @total
  %scaled = mul i32 %old, 3
  %new = add i32 %scaled, %i
  store i32 %new, ptr @total
  ret void
}

; expect: @four(
; expect: call void @note
; expect: call void @note
; expect: call void @note
; expect: call void @note
; expect: call void @note
; expect-not: call void @note
; run: @four(-1) == 0
; run: @four(4) == 18
; run: @four(5) == 58
; run: @four(11) == 44281
define i32 @four(i32 %n) {
entry:
  store i32 0, ptr @total
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @note(i32 %i)
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit, !llvm.loop !0
exit:
  %result = load i32, ptr @total
  ret i32 %result
}

; expect: @three(
; expect: call void @note
; expect: call void @note
; expect: call void @note
; expect: call void @note
; expect-not: call void @note
; run: @three(3) == 5
; run: @three(4) == 18
; run: @three(11) == 44281
define i32 @three(i32 %n) {
entry:
  store i32 0, ptr @total
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @note(i32 %i)
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit, !llvm.loop !1
exit:
  %result = load i32, ptr @total
  ret i32 %result
}

; expect: @once(
; expect: call void @note
; expect-not: call void @note
; run: @once(5) == 58
define i32 @once(i32 %n) {
entry:
  store i32 0, ptr @total
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  call void @note(i32 %i)
  %next = add nsw i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit, !llvm.loop !2
exit:
  %result = load i32, ptr @total
  ret i32 %result
}

!0 = distinct !{!0, !3}
!1 = distinct !{!1, !4}
!2 = distinct !{!2, !5}
!3 = !{!"llvm.loop.unroll.count", i32 4}
!4 = !{!"llvm.loop.unroll.count", i32 3}
!5 = !{!"llvm.loop.unroll.count", i32 1}
