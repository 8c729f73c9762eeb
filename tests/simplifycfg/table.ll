; passes: switch-to-table
; expect: switch.table
; expect-not: switch i32
; run: @f(1) == 700
; run: @f(3) == -1
; run: @f(5) == 9
; run: @f(-7) == -1
define i32 @f(i32 %x) {
entry:
  switch i32 %x, label %join [ i32 1, label %a  i32 2, label %b  i32 5, label %c ]
a:
  br label %join
b:
  br label %join
c:
  br label %join
join:
  %r = phi i32 [ -1, %entry ], [ 700, %a ], [ 31, %b ], [ 9, %c ]
  ret i32 %r
}
