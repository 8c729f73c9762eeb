; In a block that cannot be reached, an instruction may even use itself.
; expect: %x = add i8 %x, 1
define void @f() {
  ret void
dead:
  %x = add i8 %x, 1
  br label %dead
}
