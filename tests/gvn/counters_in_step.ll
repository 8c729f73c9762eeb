; passes: newgvn
; expect: ret i32 0
; run: @f(4) == 0
define i32 @f(i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %i.next, %loop ]
  %j = phi i32 [ 0, %entry ], [ %j.next, %loop ]
  %i.next = add nsw i32 %i, 1
  %j.next = add i32 %j, 1
  %more = icmp slt i32 %i.next, %n
  br i1 %more, label %loop, label %done
done:
  %r = sub i32 %i.next, %j.next
  ret i32 %r
}
