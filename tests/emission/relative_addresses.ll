; A table of 32-bit distances, to data and to a function in another library.
; run: @follow() == 42
; run: @call_through(-5) == 5
; only: native
@answer = internal constant i32 42
@table = internal constant [2 x i32] [
  i32 trunc (i64 sub (i64 ptrtoint (ptr @answer to i64), i64 ptrtoint (ptr @table to i64)) to i32),
  i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @abs to i64), i64 ptrtoint (ptr @table to i64)) to i32)
]
declare i32 @abs(i32)

define i32 @follow() {
  %distance = load volatile i32, ptr @table
  %address = getelementptr i8, ptr @table, i32 %distance
  %value = load volatile i32, ptr %address
  ret i32 %value
}

define i32 @call_through(i32 %x) {
  %distance = load volatile i32, ptr getelementptr (i32, ptr @table, i64 1)
  %function = getelementptr i8, ptr @table, i32 %distance
  %result = call i32 %function(i32 %x)
  ret i32 %result
}
