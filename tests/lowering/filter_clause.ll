; compile: -O0
; expect: call
declare void @work()
declare i32 @personality(...)

define void @guarded() personality ptr @personality {
  invoke void @work() to label %done unwind label %pad
done:
  ret void
pad:
  %caught = landingpad { ptr, i32 } filter [0 x ptr] zeroinitializer
  unreachable
}
