; The loads meet above the branch, though one is not first in its block.
; passes: gvn-hoist
; expect: load
; expect: br i1
; expect-not: load
; run: @f(false, 2) == 5
@g = global i32 7
define i32 @f(i1 %c, i32 %x) {
  br i1 %c, label %a, label %b
a:
  %p = mul i32 %x, 3
  %v = load i32, ptr @g
  %r = add i32 %p, %v
  ret i32 %r
b:
  %w = load i32, ptr @g
  %s = sub i32 %w, %x
  ret i32 %s
}
