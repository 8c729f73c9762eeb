declare void @f(i32 byval(i8)) ; error: does not apply to the type
