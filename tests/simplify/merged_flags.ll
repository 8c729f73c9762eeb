; The sum that stays must lose `nsw`, and so must what was concluded from it.
; passes: simplify
; run: @f(127, false) == true
define i1 @f(i8 %x, i1 %c) {
  %masked = and i8 %x, 127
  %a = add nsw i8 %masked, 1
  %wide = sext i8 %a to i16
  br i1 %c, label %first, label %second
first:
  %zero = icmp eq i16 %wide, 5
  ret i1 %zero
second:
  %b = add i8 %masked, 1
  %negative = icmp slt i8 %b, 0
  ret i1 %negative
}
