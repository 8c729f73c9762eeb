; passes: break-crit-edges
; expect: %result = phi
; expect-not: %entry ]
; expect: ret
; run: @pick(true) == 2
; run: @pick(false) == 1
define i32 @pick(i1 %c) {
entry:
  br i1 %c, label %side, label %join
side:
  br label %join
join:
  %result = phi i32 [ 1, %entry ], [ 2, %side ]
  ret i32 %result
}
