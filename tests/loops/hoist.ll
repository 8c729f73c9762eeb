; The product leaves the loop and the total lives in a register, but the guarded division stays.
; passes: licm
; expect: mul
; expect: loop:
; expect-not: store
; expect: udiv
; expect-not: store
; expect: br i1 %go
; expect: store
; run: @f(3, 0) == 27
@total = global i32 0
define i32 @f(i32 %n, i32 %d) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %latch ]
  %square = mul i32 %n, %n
  %old = load i32, ptr @total
  %new = add i32 %old, %square
  store i32 %new, ptr @total
  %safe = icmp ne i32 %d, 0
  br i1 %safe, label %divide, label %latch
divide:
  %q = udiv i32 %n, %d
  br label %latch
latch:
  %step = phi i32 [ 1, %loop ], [ %q, %divide ]
  %next = add i32 %i, %step
  %go = icmp slt i32 %next, %n
  br i1 %go, label %loop, label %done
done:
  ret i32 %new
}
