define void @f() {
  %x = zext i8 1 to i8 ; error: invalid cast
  ret void
}
