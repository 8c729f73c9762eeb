; passes: sink
; expect: used:
; expect: mul
; run: @f(true, 3) == 9
define i32 @f(i1 %c, i32 %x) {
  %square = mul i32 %x, %x
  br i1 %c, label %used, label %unused
used:
  ret i32 %square
unused:
  ret i32 0
}
