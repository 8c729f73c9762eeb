; compile: -O2
; expect: adc
; expect: sbb
; run: @plus_below(5, 1, 2) == 6
; run: @plus_below(5, 2, 2) == 5
; run: @plus_nonzero(5, 0) == 5
; run: @plus_nonzero(5, -1) == 6
define i64 @plus_below(i64 %x, i32 %a, i32 %b) {
  %below = icmp ult i32 %a, %b
  %one = zext i1 %below to i64
  %sum = add i64 %x, %one
  ret i64 %sum
}

define i32 @plus_nonzero(i32 %x, i8 %a) {
  %nonzero = icmp ne i8 %a, 0
  %one = zext i1 %nonzero to i32
  %sum = add i32 %one, %x
  ret i32 %sum
}
