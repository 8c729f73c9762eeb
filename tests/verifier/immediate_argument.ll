define void @f(i1 %c) {
  %x = call i8 @llvm.ctlz.i8(i8 1, i1 %c) ; error: must be a constant number
  ret void
}
