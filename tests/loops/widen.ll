; The first counter cannot wrap. The second does, so it stays narrow.
; passes: indvars, dce
; expect: phi i64 [ -2,
; expect: phi i16 [ 32767,
; run: @exact(1) == -3
; run: @wraps() == -1
define i64 @exact(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ -2, %entry ], [ %next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %wide = sext i32 %i to i64
  %sum = add i64 %total, %wide
  %next = add nsw i32 %i, 1
  %go = icmp slt i32 %next, %n
  br i1 %go, label %loop, label %done
done:
  ret i64 %sum
}
define i64 @wraps() {
entry:
  br label %loop
loop:
  %i = phi i16 [ 32767, %entry ], [ %next, %loop ]
  %total = phi i64 [ 0, %entry ], [ %sum, %loop ]
  %wide = sext i16 %i to i64
  %sum = add i64 %total, %wide
  %next = add i16 %i, 1
  %go = icmp ne i16 %next, -32767
  br i1 %go, label %loop, label %done
done:
  ret i64 %sum
}
