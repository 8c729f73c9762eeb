; passes: dse
; expect-not: store i32 1
; expect: store i32 2
; expect-not: store i32 3
; run: @f() == 2
define i32 @f() {
  %array = alloca [3 x i32]
  %middle = getelementptr i32, ptr %array, i64 1
  %last = getelementptr i32, ptr %array, i64 2
  store i32 1, ptr %array
  store i32 2, ptr %middle
  store i32 3, ptr %last
  %v = load i32, ptr %middle
  ret i32 %v
}
