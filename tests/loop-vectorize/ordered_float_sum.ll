; The twin of float_sum.ll without `reassoc` stays scalar.
; passes: loop-vectorize
; expect-not: x float>
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
define float @sum(ptr %p, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %new, %loop ]
  %offset = shl i64 %i, 2
  %at = getelementptr i8, ptr %p, i64 %offset
  %x = load float, ptr %at
  %new = fadd float %sum, %x
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret float %new
}
