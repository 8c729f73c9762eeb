; passes: tailcallelim
; expect-not: call
; run: @factorial(5) == 120
define i32 @factorial(i32 %n) {
  %done = icmp eq i32 %n, 0
  br i1 %done, label %base, label %step
base:
  ret i32 1
step:
  %less = sub i32 %n, 1
  %rest = call i32 @factorial(i32 %less)
  %r = mul i32 %n, %rest
  ret i32 %r
}
