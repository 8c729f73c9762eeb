; passes: -O0
; expect-not: load
; expect: ret i1 false
define i1 @f() noinline optnone {
  %far = getelementptr i8, ptr null, i64 123456
  %byte = load i8, ptr %far
  %known = call i1 @llvm.is.constant.i8(i8 %byte)
  ret i1 %known
}
