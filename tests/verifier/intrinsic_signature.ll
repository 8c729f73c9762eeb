define void @f() {
  %x = call i8 @llvm.ctpop.i8(i16 1) ; error: wrong signature
  ret void
}

declare i8 @llvm.ctpop.i8(i16)
