define i8 @f() {
  br label %b
a:
  ret i8 %x ; error: expected a value of type `i8`, but this has type `i1`
b:
  %x = xor i1 true, true
  br label %a
}
