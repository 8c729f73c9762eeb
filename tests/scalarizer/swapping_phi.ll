; passes: scalarizer
; expect-not: phi <
; expect-not: shufflevector
; run: @fibonacci(10) == 89
define i32 @fibonacci(i32 %n) {
entry:
  br label %loop
loop:
  %pair = phi <2 x i32> [ <i32 0, i32 1>, %entry ], [ %next, %loop ]
  %left = phi i32 [ %n, %entry ], [ %fewer, %loop ]
  %swapped = shufflevector <2 x i32> %pair, <2 x i32> poison, <2 x i32> <i32 1, i32 0>
  %upper = and <2 x i32> %pair, <i32 0, i32 -1>
  %next = add <2 x i32> %swapped, %upper
  %fewer = add i32 %left, -1
  %more = icmp ne i32 %fewer, 0
  br i1 %more, label %loop, label %exit
exit:
  %result = extractelement <2 x i32> %next, i32 1
  ret i32 %result
}
