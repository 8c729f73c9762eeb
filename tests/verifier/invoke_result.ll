declare i32 @personality(...)
declare i32 @g()

define i32 @f() personality ptr @personality {
  %x = invoke i32 @g() to label %next unwind label %pad
pad:
  %e = landingpad i8 cleanup
  br label %next
next:
  ret i32 %x ; error: does not dominate
}
