; A branch on the equality of a few bytes uses the flags of their comparison.
; compile: -O2
; expect: cmp
; expect-not: set
declare i32 @memcmp(ptr, ptr, i64)
declare void @found()

define void @f(ptr %a, ptr %b) {
  %order = call i32 @memcmp(ptr %a, ptr %b, i64 8)
  %same = icmp eq i32 %order, 0
  br i1 %same, label %yes, label %no
yes:
  call void @found()
  br label %no
no:
  ret void
}
