define void @f() {
  %x = alloca i8
} ; error: expected an instruction, found `}`
