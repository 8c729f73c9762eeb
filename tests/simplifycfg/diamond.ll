; passes: simplifycfg
; expect: select
; expect-not: br
; run: @f(true, 4) == 5
; run: @f(false, 4) == 8
define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %a, label %b
a:
  %p = add i32 %x, 1
  br label %join
b:
  %q = shl i32 %x, 1
  br label %join
join:
  %r = phi i32 [ %p, %a ], [ %q, %b ]
  ret i32 %r
}
