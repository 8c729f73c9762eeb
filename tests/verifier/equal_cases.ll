define void @f() {
  switch i8 0, label %a [ i8 1, label %a i8 1, label %a ] ; error: two cases are equal
a:
  ret void
}
