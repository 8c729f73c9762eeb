; The callee's pad takes on the caller's clause, and its `resume` continues in the caller's handler.
; passes: inline
; expect: define i32 @f
; expect: cleanup
; expect: catch ptr null
; expect-not: resume
declare void @work()
declare void @tidy()
declare i32 @__gxx_personality_v0(...)
define internal void @guarded() personality ptr @__gxx_personality_v0 {
  invoke void @work() to label %done unwind label %pad
done:
  ret void
pad:
  %e = landingpad { ptr, i32 } cleanup
  call void @tidy()
  resume { ptr, i32 } %e
}
define i32 @f() personality ptr @__gxx_personality_v0 {
entry:
  invoke void @guarded() to label %done unwind label %pad
done:
  ret i32 0
pad:
  %code = phi i32 [ 1, %entry ]
  %e = landingpad { ptr, i32 } catch ptr null
  ret i32 %code
}
