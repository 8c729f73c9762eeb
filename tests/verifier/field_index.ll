define void @f() {
  %p = getelementptr { i8 }, ptr null, i32 0, i32 1 ; error: names a field
  ret void
}
