; passes: jump-threading
; expect-not: br i1 %flag
; run: @f(true, 3) == 4
; run: @f(false, 3) == 6
define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %a, label %b
a:
  br label %test
b:
  br label %test
test:
  %flag = phi i1 [ true, %a ], [ false, %b ]
  %y = phi i32 [ 1, %a ], [ %x, %b ]
  %sum = add i32 %x, %y
  br i1 %flag, label %yes, label %no
yes:
  br label %no
no:
  ret i32 %sum
}
