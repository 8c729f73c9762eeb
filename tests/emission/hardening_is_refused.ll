; compile: -O2
; error: the attribute `zero-call-used-regs`
define void @idle() "zero-call-used-regs"="skip" {
  ret void
}
define void @f() "zero-call-used-regs"="all" {
  ret void
}
