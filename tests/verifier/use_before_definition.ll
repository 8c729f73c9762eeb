define void @f() {
  %x = add i8 %x, 1 ; error: does not dominate
  ret void
}
