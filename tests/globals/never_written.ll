; passes: -O2
; expect-not: @limit
; expect: ret i32 7
@limit = internal global i32 7
define i32 @f() {
  %v = load i32, ptr @limit
  ret i32 %v
}
