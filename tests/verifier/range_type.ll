define void @f() {
  %x = load i8, ptr null, !range !{i16 0, i16 2} ; error: a bound has the wrong type
  ret void
}
