define void @f() {
  %x = load i32 ptr null ; error: expected `,`, found `ptr`
  ret void
}
