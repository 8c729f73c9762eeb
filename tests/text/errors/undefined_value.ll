define void @f() {
  %x = add i32 %y, 1 ; error: `%y` is not defined
  ret void
}
