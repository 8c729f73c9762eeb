; 9 stands for all sizes from 9 to 15, so only 4 gets a version.
; passes: pgo-memop-opt
; expect-not: i64 9,
; expect: i8 -1, i64 4, i1 false)
; expect-not: i64 9,
; expect: declare
; run: @fill(4) == 4294967295
; run: @fill(1) == 255
define i64 @fill(i64 %size) {
  %slot = alloca i64
  store i64 0, ptr %slot
  call void @llvm.memset.p0.i64(ptr %slot, i8 -1, i64 %size, i1 false), !prof !0
  %result = load i64, ptr %slot
  ret i64 %result
}

!0 = !{!"VP", i32 1, i64 1000, i64 9, i64 500, i64 4, i64 490, i64 1, i64 10}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
