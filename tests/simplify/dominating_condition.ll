; passes: simplify
; expect-not: 99
; run: @f(5) == 1
; run: @f(50) == 0
define i32 @f(i32 %x) {
  %small = icmp ult i32 %x, 10
  br i1 %small, label %inside, label %outside
inside:
  %fits = icmp slt i32 %x, 20
  br i1 %fits, label %yes, label %never
yes:
  ret i32 1
never:
  ret i32 99
outside:
  ret i32 0
}
