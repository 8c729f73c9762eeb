; passes: licm

; expect: define i32 @used_after
; expect-not: mul
; expect: exit:
; expect: mul i32 %i, %k
; expect: xor
; run: @used_after(5, 3) == 13
define i32 @used_after(i32 %n, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %product = mul i32 %i, %k
  %flipped = xor i32 %product, 1
  %next = add i32 %i, 1
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  %last = phi i32 [ %flipped, %loop ]
  ret i32 %last
}

@cell = global i32 0

; The loop writes after the load, so the load stays.
; expect: define i32 @overwritten
; expect: load i32
; expect: exit:
; run: @overwritten(@cell, 5) == 4
define i32 @overwritten(ptr %p, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  %old = load i32, ptr %p
  %next = add i32 %i, 1
  store volatile i32 %next, ptr %p
  %again = icmp slt i32 %next, %n
  br i1 %again, label %loop, label %exit
exit:
  %last = phi i32 [ %old, %loop ]
  ret i32 %last
}
