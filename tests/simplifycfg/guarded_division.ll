; passes: simplifycfg
; expect: br i1
; run: @f(0) == 0
define i32 @f(i32 %x) {
entry:
  %zero = icmp eq i32 %x, 0
  br i1 %zero, label %join, label %divide
divide:
  %q = udiv i32 100, %x
  br label %join
join:
  %r = phi i32 [ 0, %entry ], [ %q, %divide ]
  ret i32 %r
}
