; passes: simplify
; expect: ret i8 %x
; expect: lshr
; run: @kept(31, 3) == 31
; run: @lossy(255, 3) == 31
define i8 @kept(i8 %x, i8 %n) {
  %up = shl nuw i8 %x, %n
  %down = lshr i8 %up, %n
  ret i8 %down
}
define i8 @lossy(i8 %x, i8 %n) {
  %up = shl i8 %x, %n
  %down = lshr i8 %up, %n
  ret i8 %down
}
