define void @f() {
  call void asm "", "r"() ; error: must match its results
  ret void
}
