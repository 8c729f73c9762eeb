; compile: -O0
; error: in function `@f`: line 2 of the assembly, `frob %edi`: unknown instruction `frob`
define void @f(i32 %x) {
  call void asm sideeffect "nop\0Afrob $0", "{di}"(i32 %x)
  ret void
}
