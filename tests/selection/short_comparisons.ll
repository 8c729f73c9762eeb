; compile: -O2
; expect-not: memcmp
; run: @is_same(0) == 1
; run: @is_same(1) == 0
; run: @is_before(1) == 1
; run: @is_before(0) == 0
@text = global [12 x i8] c"abcdefghijkl"
@word = constant [7 x i8] c"abcdefg"
declare i32 @memcmp(ptr, ptr, i64)

define i32 @is_same(i64 %start) {
  %at = getelementptr i8, ptr @text, i64 %start
  %order = call i32 @memcmp(ptr %at, ptr @word, i64 7)
  %same = icmp eq i32 %order, 0
  %result = zext i1 %same to i32
  ret i32 %result
}

define i32 @is_before(i64 %start) {
  %at = getelementptr i8, ptr @text, i64 %start
  %order = call i32 @memcmp(ptr @word, ptr %at, i64 4)
  %result = lshr i32 %order, 31
  ret i32 %result
}
