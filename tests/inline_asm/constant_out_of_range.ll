; compile: -O0
; error: cannot meet the constraint `I`
define void @f() {
  call void asm sideeffect "shl $0, %eax", "I"(i32 32)
  ret void
}
