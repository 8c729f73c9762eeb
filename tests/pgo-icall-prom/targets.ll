; The common callee gets a direct call. One of another type does not, however common.
; passes: pgo-icall-prom
; expect: icmp eq ptr %callee, @double
; expect: call i32 @double(i32 %x)
; expect-not: @wide(
; expect: define i32 @test
; run: @test(true) == 10
; run: @test(false) == -5
define i32 @through(ptr %callee, i32 %x) {
  %result = call i32 %callee(i32 %x), !prof !0
  ret i32 %result
}

define i32 @test(i1 %doubles) {
  %callee = select i1 %doubles, ptr @double, ptr @negate
  %result = call i32 @through(ptr %callee, i32 5)
  ret i32 %result
}

define i32 @double(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}

define i32 @negate(i32 %x) {
  %y = sub i32 0, %x
  ret i32 %y
}

define i64 @wide(i64 %x) {
  ret i64 %x
}

!0 = !{!"VP", i32 0, i64 1000, i64 -1132045529856270665, i64 500, i64 2767365732084600296, i64 490, i64 -4076287070191087315, i64 10}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
