; Both invokes feed the phis of the return and of the pad.
; passes: pgo-icall-prom
; expect: invoke i32 @double(i32 %x)
; run: @test() == 10
define i32 @through(ptr %callee, i32 %x) personality ptr @__gcc_personality_v0 {
entry:
  %result = invoke i32 %callee(i32 %x) to label %done unwind label %pad, !prof !0
pad:
  %lost = phi i32 [ %x, %entry ]
  %exception = landingpad { ptr, i32 } cleanup
  br label %done
done:
  %answer = phi i32 [ %result, %entry ], [ %lost, %pad ]
  ret i32 %answer
}

define i32 @test() {
  %result = call i32 @through(ptr @double, i32 5)
  ret i32 %result
}

define i32 @double(i32 %x) {
  %y = shl i32 %x, 1
  ret i32 %y
}

declare i32 @__gcc_personality_v0(...)

!0 = !{!"VP", i32 0, i64 1000, i64 2767365732084600296, i64 1000}

!llvm.module.flags = !{!90}
!90 = !{i32 1, !"ProfileSummary", !91}
!91 = !{!92}
!92 = !{!"DetailedSummary", !93}
!93 = !{!94, !95}
!94 = !{i32 990000, i64 100, i32 5}
!95 = !{i32 999999, i64 2, i32 9}
