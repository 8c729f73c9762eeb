; passes: gvn
; expect: join:
; expect-not: load
; run: @f(true) == 3
; run: @f(false) == 3
@g = global i32 1
define i32 @f(i1 %c) {
  br i1 %c, label %set, label %skip
set:
  store i32 3, ptr @g
  br label %join
skip:
  br label %join
join:
  %v = load i32, ptr @g
  ret i32 %v
}
