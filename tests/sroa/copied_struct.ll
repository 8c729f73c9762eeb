; A struct that arrives as one integer and is copied twice ends up in registers.
; passes: sroa, simplify
; expect-not: alloca
; expect-not: call void
; run: @sum(21474836487) == 12
define i32 @sum(i64 %packed) {
  %a = alloca { i32, i32 }, align 8
  %b = alloca { i32, i32 }
  %c = alloca { i32, i32 }
  store i64 %packed, ptr %a
  call void @llvm.memcpy.p0.p0.i64(ptr %b, ptr %a, i64 8, i1 false)
  call void @llvm.memcpy.p0.p0.i64(ptr %c, ptr %b, i64 8, i1 false)
  %second = getelementptr { i32, i32 }, ptr %c, i32 0, i32 1
  %x = load i32, ptr %c
  %y = load i32, ptr %second
  %r = add i32 %x, %y
  ret i32 %r
}
