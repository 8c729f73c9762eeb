; Arrays that may overlap are checked first, and bytes are averaged in 16 bits, not 32.
; passes: loop-vectorize
; expect: ptrtoint
; expect: lshr <
; expect: x i16>
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
define void @halve(ptr %out, ptr %in, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %from = getelementptr i8, ptr %in, i64 %i
  %to = getelementptr i8, ptr %out, i64 %i
  %x = load i8, ptr %from
  %wide = zext i8 %x to i32
  %raised = add i32 %wide, 1
  %half = lshr i32 %raised, 1
  %y = trunc i32 %half to i8
  store i8 %y, ptr %to
  %next = add nuw nsw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %exit
exit:
  ret void
}
