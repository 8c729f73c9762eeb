; passes: sroa
; expect-not: alloca
; run: @smaller(3, 9) == 3
; run: @smaller(9, 4) == 4
define i32 @smaller(i32 %x, i32 %y) {
  %a = alloca i32
  %b = alloca i32
  store i32 %x, ptr %a
  store i32 %y, ptr %b
  %less = icmp slt i32 %x, %y
  %p = select i1 %less, ptr %a, ptr %b
  %v = load i32, ptr %p
  ret i32 %v
}
