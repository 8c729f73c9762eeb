; An exception specification's list of types is an array operand of the landing pad.
; compile: -O2
; expect: .gcc_except_table
@_ZTIi = external constant ptr
declare void @work()
declare void @__cxa_call_unexpected(ptr)
declare i32 @__gxx_personality_v0(...)

define void @throws_only_int() personality ptr @__gxx_personality_v0 {
  invoke void @work() to label %done unwind label %pad
pad:
  %caught = landingpad { ptr, i32 } filter [1 x ptr] [ptr @_ZTIi]
  %exception = extractvalue { ptr, i32 } %caught, 0
  call void @__cxa_call_unexpected(ptr %exception)
  unreachable
done:
  ret void
}
