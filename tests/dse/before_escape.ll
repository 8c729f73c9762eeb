; A call cannot read a slot whose address is yet to be given away, unless control comes back to it.
; passes: dse
; run: @straight() == 2
; run: @repeated() == 11
; expect: define i32 @straight
; expect-not: store i32 1,
; expect: define i32 @repeated
; expect: store i32 1,
@seen = global ptr @initial
@initial = global i32 10
define i32 @peek() {
  %p = load ptr, ptr @seen
  %v = load i32, ptr %p
  ret i32 %v
}
define i32 @straight() {
  %slot = alloca i32
  store i32 1, ptr %slot
  %early = call i32 @peek()
  store i32 2, ptr %slot
  store ptr %slot, ptr @seen
  %late = call i32 @peek()
  store ptr @initial, ptr @seen
  ret i32 %late
}
define i32 @repeated() {
entry:
  %slot = alloca i32
  br label %loop
loop:
  %again = phi i1 [ true, %entry ], [ false, %latch ]
  %sum = phi i32 [ 0, %entry ], [ %next, %latch ]
  store i32 1, ptr %slot
  %v = call i32 @peek()
  store i32 2, ptr %slot
  %next = add i32 %sum, %v
  br label %latch
latch:
  store ptr %slot, ptr @seen
  br i1 %again, label %loop, label %done
done:
  %last = call i32 @peek()
  store ptr @initial, ptr @seen
  ret i32 %next
}
