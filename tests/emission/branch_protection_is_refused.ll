; compile: -O0
; error: the module flag `cf-protection-branch`
define void @f() {
  ret void
}
!llvm.module.flags = !{!0}
!0 = !{i32 8, !"cf-protection-branch", i32 1}
