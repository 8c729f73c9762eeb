; The three zero stores join, and the part that is then overwritten is cut off again.
; passes: memcpyopt, dse
; expect: i8 0, i64 16
; run: @f() == 0
@g = global [3 x i64] [i64 1, i64 1, i64 1]
define i64 @f() {
  store i64 0, ptr getelementptr (i8, ptr @g, i64 8)
  store ptr null, ptr @g
  store double 0.0, ptr getelementptr (i8, ptr @g, i64 16)
  store i64 5, ptr getelementptr (i8, ptr @g, i64 16)
  %v = load i64, ptr @g
  ret i64 %v
}
