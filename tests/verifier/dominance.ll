define i8 @f(i1 %c) {
  br i1 %c, label %a, label %b
a:
  %x = add i8 1, 1
  br label %b
b:
  ret i8 %x ; error: does not dominate
}
