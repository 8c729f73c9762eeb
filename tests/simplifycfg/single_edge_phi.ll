; A phi with one edge goes, though its block cannot be merged.
; passes: simplifycfg
; expect-not: phi
; run: @f(true, 4) == 4
@seen = global i32 0

define i32 @f(i1 %c, i32 %x) {
entry:
  br i1 %c, label %yes, label %no
yes:
  %same = phi i32 [ %x, %entry ]
  store volatile i32 %same, ptr @seen
  ret i32 %same
no:
  ret i32 0
}
