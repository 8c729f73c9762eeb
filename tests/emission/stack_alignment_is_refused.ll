; compile: -O0
; error: a stack alignment other than 16
!llvm.module.flags = !{!0}
!0 = !{i32 1, !"override-stack-alignment", i32 64}
