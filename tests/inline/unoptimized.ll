; passes: -O0
; expect-not: @forced
; expect-not: call void @missing
; run: @f(4) == 5
declare void @missing()
define internal i32 @forced(i32 %x) alwaysinline {
  %known = call i1 @llvm.is.constant.i32(i32 %x)
  br i1 %known, label %never, label %go
never:
  call void @missing()
  unreachable
go:
  %r = add i32 %x, 1
  ret i32 %r
}
define i32 @f(i32 %x) noinline optnone {
  %r = call i32 @forced(i32 %x)
  ret i32 %r
}
