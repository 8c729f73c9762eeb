define void @f() { ; error: expected a `}` to close this `{`
  ret void
