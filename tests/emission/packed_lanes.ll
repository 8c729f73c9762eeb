; Lanes of odd widths follow each other bit by bit.
; run: @read() == 2257
; only: native
@lanes = global <4 x i3> <i3 1, i3 2, i3 3, i3 4>, align 2

define i16 @read() {
  %bits = load volatile i16, ptr @lanes
  ret i16 %bits
}
