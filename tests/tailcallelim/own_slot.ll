; The callee reads the caller's slot, so the frame must stay.
; passes: tailcallelim, mark-tail-calls
; expect-not: tail call
; run: @f(null, 1) == 1
define i32 @f(ptr %p, i32 %n) {
  %slot = alloca i32
  store i32 %n, ptr %slot
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %step
base:
  %v = load i32, ptr %p
  ret i32 %v
step:
  %r = call i32 @f(ptr %slot, i32 0)
  ret i32 %r
}
