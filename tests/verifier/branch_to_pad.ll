declare i32 @personality(...)

define void @f() personality ptr @personality {
  br label %pad ; error: only unwinding may lead to a pad
pad:
  %e = landingpad i8 cleanup
  ret void
}
