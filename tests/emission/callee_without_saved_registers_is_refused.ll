; compile: -O0
; error: no_callee_saved_registers
declare void @clobbers() "no_callee_saved_registers"

define i64 @f(i64 %a) {
  call void @clobbers()
  ret i64 %a
}
