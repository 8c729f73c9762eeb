define void @f(i32 %x) {
  %y = add i64 %x, 1 ; error: expected a value of type `i64`, but this has type `i32`
  ret void
}
