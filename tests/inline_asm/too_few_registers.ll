; compile: -O2
; error: inline assembly needs more registers than there are
define void @f(i32 %x, i32 %y) {
  call void asm sideeffect "", "Q,Q,~{ax},~{bx},~{cx}"(i32 %x, i32 %y)
  ret void
}
