; The exit's test needs the sum, so the code after the loop takes that and computes no copy of it.
; compile: -O1
; expect: inc
; expect-not: inc
; expect-not: 1(%
; run: @f(3, 9) == 9
; run: @f(9, 9) == 0
@seen = global i64 0

define i64 @f(i64 %from, i64 %to) {
entry:
  %any = icmp ult i64 %from, %to
  br i1 %any, label %loop, label %done
loop:
  %i = phi i64 [ %from, %entry ], [ %next, %loop ]
  store volatile i64 %i, ptr @seen
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, %to
  br i1 %again, label %loop, label %done
done:
  %end = phi i64 [ 0, %entry ], [ %next, %loop ]
  ret i64 %end
}
